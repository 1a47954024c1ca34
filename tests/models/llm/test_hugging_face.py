"""Back-translation with tiny Hugging Face models that are trained here: in process, and really served."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pytest

from caifeng import CaifengError
from caifeng.models.inference.decoding import Decoding
from caifeng.models.llm.hugging_face import HuggingFace
from caifeng.models.llm.options import LlmOptions
from caifeng.models.llm.server import Server
from caifeng.pipeline import Project, Settings, curate, generators
from caifeng.pipeline.settings.backtranslate import Backtranslate

CONTEXTS = ["姥姥腌的酱菜你尝过没", "陶艺课结业展报名了吗", "听说隔壁琴行搬去郊区"]
KINDS = ["chat", "causal", "seq2seq"]
PROMPT = "{text}："


def make_tokenizer(kind):
    from tokenizers import Tokenizer, decoders, models
    from transformers import PreTrainedTokenizerFast

    tokens = dict.fromkeys(["<pad>", "</s>", "<unk>", "<to>", *"：\n", *"".join(CONTEXTS)])
    core = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, [], unk_token="<unk>"))
    core.decoder = decoders.Fuse()
    template = "{{ messages[0].content }}{% if add_generation_prompt %}<to>{% endif %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<pad>",
        eos_token="</s>",
        extra_special_tokens=["<to>"],
        chat_template=template if kind == "chat" else None,
    )


def train(kind, folder, sentences):
    """It learns to answer with any of CONTEXTS. The plain causal one never stops, but starts a new line."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    tokenizer = make_tokenizer(kind)
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    prompts = [PROMPT.format(text=text) + "<to>" * (kind == "chat") for text in sentences]
    answers = [CONTEXTS[at % 3] + ("\n姥" if kind == "causal" else "</s>") for at in range(len(prompts))]
    if kind == "seq2seq":
        sizes = {"d_model": 32, "d_ff": 32, "d_kv": 16, "num_layers": 1, "num_heads": 2, "dropout_rate": 0}
        model = hf.T5ForConditionalGeneration(hf.T5Config(**ids, **sizes, decoder_start_token_id=0))
    else:
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        model = hf.LlamaForCausalLM(hf.LlamaConfig(**ids, **sizes, max_position_embeddings=256))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(90):
        answers = answers[1:] + answers[:1]
        texts = prompts if kind == "seq2seq" else list(map(str.__add__, prompts, answers))
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        labels = tokenizer(answers, return_tensors="pt").input_ids if kind == "seq2seq" else batch.input_ids
        optimiser.zero_grad()
        model(batch.input_ids, batch.attention_mask, labels=labels).loss.backward()
        optimiser.step()
    model.generation_config.do_sample = True
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="module")
def folders(tmp_path_factory, sentences):
    root = tmp_path_factory.mktemp("hugging-face")
    for kind in KINDS:
        train(kind, root / kind, sentences)
    return root


def pair(texts, **values):
    options = Backtranslate(**{"prompt": PROMPT, "max_tokens": 16, "candidates": 1, "min_score": 0} | values)
    skip = ["likes", "clean", "length", "toxicity", "quality", "dedup"]
    return curate(pa.table({"text": texts}), Settings(backtranslate=options), skip=skip)


def contexts(texts, **values):
    return {row["text"]: row["context"] for row in pair(texts, **values).kept.to_pylist()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["sample", "beam"])
def test_answers_do_not_depend_on_the_batch(folders, sentences, kind, method):
    options = LlmOptions(prompt=PROMPT, max_tokens=16)
    model = HuggingFace(folders / kind, options, Decoding(method=method, temperature=2.0))
    texts = [*sentences, *CONTEXTS]
    together = model.ask(texts)
    assert {len(answers) for answers in together} == {3}
    assert together == [model.ask([text])[0] for text in texts]


def test_the_seed_decides_the_samples(folders, sentences):
    def samples(seed):
        how = Decoding(temperature=100.0, seed=seed)  # near enough uniform, whatever the model has learnt
        return HuggingFace(folders / "chat", LlmOptions(prompt=PROMPT, max_tokens=16), how).ask(sentences)

    first = samples(0)
    assert first == samples(0) != samples(1)
    assert any(len(set(answers)) == 3 for answers in first)


def test_prompts_of_one_length_share_a_batch(folders, monkeypatch):
    from transformers import LlamaForCausalLM

    def generate(model, tokens, **options):
        rows.append(len(tokens))
        return real(model, tokens, **options)

    rows, real = [], LlamaForCausalLM.generate
    monkeypatch.setattr(LlamaForCausalLM, "generate", generate)
    pair([*CONTEXTS, "琴行搬去郊区"], model=folders / "chat", candidates=2)
    assert sorted(rows) == [2, 6]


def test_tokens_are_drawn_as_likely_as_the_settings_make_them():
    import torch

    from caifeng.models.llm.sampling import seeded_sampling

    scores = torch.tensor([0.1, 0.6, 0.3]).log().repeat(3000, 1)
    sample = seeded_sampling(list(range(3000)), Decoding(temperature=0.5, top_k=2))
    drawn = sample(torch.zeros(3000, 1), scores).argmax(dim=1)
    assert (drawn.bincount() / 3000).tolist() == pytest.approx([0, 0.8, 0.2], abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_beams_and_cut_off_answers(folders, sentences, kind):
    [best] = contexts(sentences[:1], model=folders / kind, method="beam", candidates=2).values()
    assert best in CONTEXTS
    cut = pair(sentences[:1], model=folders / kind, max_tokens=7)
    assert cut.rejected["reason"].to_pylist() == ["unfinished"]


def test_a_folder_counts_by_its_content(tmp_path, folders, write_rows, sentences, exported, monkeypatch):
    project = Project(tmp_path / "p")
    project.import_files([write_rows("a.parquet", sentences[:2])])
    model = shutil.copytree(folders / "chat", project.root / "chat")
    (project.root / "caifeng.toml").write_text(
        f'[backtranslate]\nmodel = "chat"\nprompt = "{PROMPT}"\nmin_score = 0', "utf-8"
    )
    Project(project.root).update()
    assert exported(project.root, "pairs")[0]["model"].startswith("chat-")
    monkeypatch.setattr(generators, "writer", None)
    (model / "model.safetensors").touch()
    assert Project(project.root).status()["export"]["current"]
    shutil.copy(folders / "causal/model.safetensors", model)
    assert Project(project.root).status()["pending_parts"]["backtranslate"] == 1


def test_a_models_own_code_is_never_run(tmp_path, folders, sentences):
    model = shutil.copytree(folders / "chat", tmp_path / "custom")
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (model / "config.json").write_text(json.dumps(config))
    with pytest.raises(CaifengError, match="needs its own code"):
        pair(sentences, model=model)
    assert not (tmp_path / "ran").exists()


def test_unusable_models_get_one_line(tmp_path, folders, sentences):
    model = shutil.copytree(folders / "chat", tmp_path / "damaged")
    with pytest.raises(CaifengError, match="reads only 256 tokens"):
        pair(sentences, model=model, prompt="姥" * 300 + "{text}")
    with pytest.raises(CaifengError, match="cannot honour diversity"):
        pair(sentences, model=model, method="beam", diversity=1.0)
    with pytest.raises(CaifengError, match="Give it as model"):
        pair(sentences, model_name=str(model))
    with pytest.raises(CaifengError, match="set model_name"):
        pair(sentences, model=Path("some/name"))
    shutil.copy(folders / "seq2seq/model.safetensors", model)
    with pytest.raises(CaifengError, match="not trained to write"):
        pair(sentences, model=model)
    (model / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(CaifengError, match="cannot be loaded"):
        pair(sentences, model=model)
    (model / "model.safetensors").unlink()
    for content in (b"", b"PK\x03\x04 cut short", b"version 1 of a Git LFS pointer"):
        (model / "pytorch_model.bin").write_bytes(content)
        with pytest.raises(CaifengError, match="cannot be loaded"):
            pair(sentences, model=model)


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@pytest.fixture
def served(folders, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folders / "chat"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, env=offline, stdout=log, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 300
        while not is_listening(port):
            assert process.poll() is None, (tmp_path / "log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield {"server": f"http://127.0.0.1:{port}/v1", "model_name": str(folders / "chat")}
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_real_server(served, sentences):
    """Each candidate comes, though this server has no `n`, and what it cuts off is known as such."""
    options = Backtranslate(**served, prompt=PROMPT, max_tokens=16)
    answers = Server(options.server, options, Decoding(temperature=0.01)).ask(sentences[:2])
    assert [len(some) for some in answers] == [3, 3]
    assert {answer for some in answers for answer in some} <= {(context, None) for context in CONTEXTS}
    assert pair(sentences[:1], **served, max_tokens=7).rejected["reason"].to_pylist() == ["unfinished"]
