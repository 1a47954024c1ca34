"""A Hugging Face model on this machine: a chat model, a plain causal one, or a seq2seq one."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from caifeng import CaifengError
from caifeng.extras import require
from caifeng.models.inference.decoding import Decoding
from caifeng.models.llm.options import SLOT, LlmOptions
from caifeng.models.llm.prompts import CONTINUATION, Answer, filled, instruction, seed_of

CONFIG = "config.json"
LOADED = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}
BLOCKS, BLOCK = 256, 4096
SENTENCES_A_CALL = 64  # enough for `ask` to find prompts of equal length
MOST_ROWS = 48  # candidates that are written at once


def folder_digest(folder: Path) -> str:
    """Hash the model's files. Of one over 1 MB only evenly spread blocks are read, so `status` is quick."""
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
    """Writes in batches, for one thread at a time.

    A batch holds prompts of equal length, and each candidate is sampled from a seed of its own. So neither
    padding nor the other sentences of a batch sway an answer.
    """

    def __init__(self, source: Path | str, options: LlmOptions, how: Decoding) -> None:
        require("train", str(source), "torch", "transformers")
        self._source, self._options, self._how = source, options, how
        self._model, self._tokenizer = _load(source)
        self._seq2seq = self._model.config.is_encoder_decoder
        self._chat = bool(self._tokenizer.chat_template) and not self._seq2seq
        usual = SLOT if self._seq2seq else instruction(how) if self._chat else CONTINUATION
        self._prompt = options.prompt or usual
        self._ends = self._end_tokens()

    def ask(self, sentences: Sequence[str]) -> list[list[Answer]]:
        prompts = {sentence: self._encode(filled(self._prompt, sentence)) for sentence in sentences}
        by_length = defaultdict(list)
        for sentence, prompt in prompts.items():
            by_length[len(prompt)].append(sentence)
        size = max(1, MOST_ROWS // self._how.candidates)
        answers: dict[str, list[Answer]] = {}
        for group in by_length.values():
            for start in range(0, len(group), size):
                answers |= self._write(
                    {sentence: prompts[sentence] for sentence in group[start : start + size]}
                )
        return [answers[sentence] for sentence in sentences]

    def close(self) -> None:
        """Nothing runs in the background."""

    def _write(self, prompts: dict[str, list[int]]) -> dict[str, list[Answer]]:
        import torch

        from caifeng.models.llm.sampling import seeded_sampling

        how, count = self._how, self._how.candidates
        tokens = torch.tensor(list(prompts.values()), device=self._model.device)  # (sentence, time)
        search: dict[str, Any] = {"num_beams": count, "num_return_sequences": count}
        if how.method == "sample":
            tokens = tokens.repeat_interleave(count, dim=0)
            seeds = [seed_of(sentence, how, number) for sentence in prompts for number in range(count)]
            search = {
                "num_beams": 1,
                "num_return_sequences": 1,
                "logits_processor": seeded_sampling(seeds, how),
            }
        written = self._model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=False,
            **search,
            **self._stopping(tokens.shape[1]),
        )
        answers = list(map(self._answer, written[:, 1 if self._seq2seq else tokens.shape[1] :].tolist()))
        return {sentence: answers[at * count : (at + 1) * count] for at, sentence in enumerate(prompts)}

    def _encode(self, prompt: str) -> list[int]:
        if self._chat:
            prompt = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": prompt}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        return list(self._tokenizer.encode(prompt, add_special_tokens=not self._chat))

    def _stopping(self, prompt_size: int) -> dict[str, Any]:
        most = self._options.max_tokens
        if places := getattr(self._model.config, "max_position_embeddings", None):
            if prompt_size >= places:
                raise CaifengError(f"{self._source} reads only {places} tokens. Set a shorter prompt.")
            most = min(most, places - (1 if self._seq2seq else prompt_size))
        pad = self._tokenizer.pad_token_id
        return {
            "max_new_tokens": most,
            "eos_token_id": self._ends or None,
            "pad_token_id": next(iter(self._ends), None) if pad is None else pad,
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
