"""A Hugging Face model on this machine: a chat model, a plain causal one, or a seq2seq one."""

import hashlib
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from caifeng import CaifengError
from caifeng.models.inference.decoding import Decoding
from caifeng.models.llm.options import SLOT, LlmOptions
from caifeng.models.llm.prompts import CONTINUATION, Answer, filled, instruction, seed_of

CONFIG = "config.json"
LOADED = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}
BLOCKS, BLOCK = 256, 4096


def folder_digest(folder: Path) -> str:
    """Of files up to 1 MB in full, and of evenly spread blocks of larger ones, so `status` stays quick."""
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.glob("[!.]*") if path.suffix in LOADED and path.is_file()):
        size = path.stat().st_size
        digest.update(f"{path.name} {size}".encode(errors="replace"))
        with path.open("rb", buffering=0) as file:
            for start in range(0, size, max(BLOCK, size // BLOCKS)):
                file.seek(start)
                digest.update(file.read(BLOCK))
    return digest.hexdigest()


class HuggingFace:
    """For one thread at a time. Sentences go in one by one, since a batch's padding would sway them."""

    def __init__(self, source: Path | str, options: LlmOptions, how: Decoding) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise CaifengError(f"{source} needs PyTorch. In the checkout: pip install '.[train]'")
        self._source, self._options, self._how = source, options, how
        self._model, self._tokenizer = _load(source)
        self._seq2seq = self._model.config.is_encoder_decoder
        self._chat = bool(self._tokenizer.chat_template) and not self._seq2seq
        usual = SLOT if self._seq2seq else instruction(how) if self._chat else CONTINUATION
        self._prompt = options.prompt or usual
        self._ends = self._end_tokens()

    def ask(self, sentence: str) -> list[Answer]:
        import torch

        prompt = torch.tensor([self._encode(filled(self._prompt, sentence))], device=self._model.device)
        with torch.random.fork_rng([prompt.device] if prompt.is_cuda else []):
            torch.manual_seed(seed_of(sentence, self._how))
            written = self._model.generate(
                prompt, attention_mask=torch.ones_like(prompt), **self._decoding(prompt.shape[1])
            )
        return [
            self._answer(tokens) for tokens in written[:, 1 if self._seq2seq else prompt.shape[1] :].tolist()
        ]

    def _encode(self, prompt: str) -> list[int]:
        if self._chat:
            prompt = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        return list(self._tokenizer.encode(prompt, add_special_tokens=not self._chat))

    def _decoding(self, prompt_size: int) -> dict[str, Any]:
        how, most = self._how, self._options.max_tokens
        if places := getattr(self._model.config, "max_position_embeddings", None):
            if prompt_size >= places:
                raise CaifengError(f"{self._source} reads only {places} tokens. Set a shorter prompt.")
            most = min(most, places - (1 if self._seq2seq else prompt_size))
        sampling = {"temperature": float(how.temperature), "top_k": how.top_k, "top_p": how.top_p}
        pad = self._tokenizer.pad_token_id
        return {
            "max_new_tokens": most,
            "num_return_sequences": how.candidates,
            "do_sample": how.method == "sample",
            "eos_token_id": self._ends or None,
            "pad_token_id": next(iter(self._ends), None) if pad is None else pad,
            **(sampling | {"num_beams": 1} if how.method == "sample" else {"num_beams": how.candidates}),
        }

    def _end_tokens(self) -> list[int]:
        tokenizer, own = self._tokenizer, self._model.generation_config.eos_token_id
        ends = [*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id, tokenizer.sep_token_id]
        if not (self._chat or self._seq2seq):  # it would go on to invent more examples
            pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
            ends += [token for token, piece in enumerate(pieces) if "\n" in piece]
        return [token for token in dict.fromkeys(ends) if token is not None]

    def _answer(self, tokens: list[int]) -> Answer:
        end = next((at + 1 for at, token in enumerate(tokens) if token in self._ends), None)
        text = self._tokenizer.decode(tokens[:end], skip_special_tokens=True)
        return Answer(text, None if end else "unfinished")


def _load(source: Path | str) -> tuple[Any, Any]:
    import torch
    import transformers
    from safetensors import SafetensorError

    name, _, revision = source.partition("@") if isinstance(source, str) else (str(source), "", "")
    where = {"revision": revision or "main", "trust_remote_code": False}
    gpu = torch.cuda.is_available()
    transformers.logging.set_verbosity_error()
    try:
        config = transformers.AutoConfig.from_pretrained(name, **where)
        seq2seq = config.is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
        model, loaded = kind.from_pretrained(
            name,
            dtype="auto" if gpu else torch.float32,
            attn_implementation="eager",  # a config may name a kernel to download and run
            weights_only=True,
            output_loading_info=True,
            **where,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **where)
    except (
        OSError,
        ValueError,
        ImportError,
        RuntimeError,
        EOFError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(". ") or "a file is cut short"
        if "trust_remote_code" in str(error):
            raise CaifengError(
                f"{source} needs its own code, which caifeng never runs. Serve it, and set server."
            ) from None
        raise CaifengError(f"{source} cannot be loaded: {cause}. Check model or model_name.") from None
    # Missing weights would be filled in at random, and a masked model loads as a causal one.
    if loaded["missing_keys"] or any(name.endswith("MaskedLM") for name in config.architectures or []):
        raise CaifengError(f"{source} was not trained to write text. Name a chat, causal or seq2seq model.")
    model.generation_config.forced_eos_token_id = None  # it would make a cut-off answer look finished
    return model.to("cuda" if gpu else "cpu"), tokenizer
