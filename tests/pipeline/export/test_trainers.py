import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from caifeng.pipeline import Project
from caifeng.pipeline.readers import read_pairs

SYSTEM = "你是我的老朋友"
TEMPLATE = "{% for turn in messages %}{{ turn.role }}:{{ turn.content }};{% endfor %}"


@pytest.fixture(scope="module")
def export(tmp_path_factory, sentences, any_context):
    """With a system prompt, a kept column, and several shards to a split."""
    root = tmp_path_factory.mktemp("trainers")
    pd.DataFrame({"text": sentences, "day": pd.Timestamp("2020-01-02")}).to_parquet(root / "a.parquet")
    settings = f"[export]\nsystem = '{SYSTEM}'\nvalid = 0.4\nshard_rows = 2\njsonl = true\n"
    (root / "caifeng.toml").write_text(any_context + settings, "utf-8")
    run = Project(root).run([root / "a.parquet"], {"keep_columns": ["day"]}, ["toxicity", "quality"])
    assert not run.failures
    return root / "export"


def pairs_of(export, split):
    return pq.read_table(sorted(export.glob(f"pairs/{split}-*"))).to_pylist()


def chat(pair):
    turns = {"system": SYSTEM, "user": pair["context"], "assistant": pair["response"]}
    return [{"role": role, "content": content} for role, content in turns.items()]


def lines_of(export, pattern):
    return [
        json.loads(line) for path in sorted(export.glob(pattern)) for line in path.read_bytes().splitlines()
    ]


def test_json_lines_hold_messages_and_nothing_else(export):
    expected = [{"messages": chat(pair)} for pair in pairs_of(export, "train")]
    assert lines_of(export, "jsonl/messages/train-*") == expected != []


@pytest.mark.parametrize("folder", ["pairs", "messages"])
def test_caifeng_reads_its_own_pairs_back(export, folder):
    pairs = read_pairs(sorted(export.glob(f"{folder}/train-*")))
    expected = [(pair["context"], pair["response"]) for pair in pairs_of(export, "train")]
    assert list(zip(pairs["context"].to_pylist(), pairs["response"].to_pylist(), strict=True)) == expected


def test_a_kept_column_is_in_the_json_lines_too(export):
    assert {row["day"][:19] for row in lines_of(export, "jsonl/pairs/*")} == {"2020-01-02T00:00:00"}


def test_each_data_set_of_llama_factory_is_a_folder_of_one_split(export):
    info = json.loads((export / "dataset_info.json").read_bytes())
    assert list(info) == ["caifeng", "caifeng_valid"]
    for entry, split in zip(info.values(), ["train", "valid"], strict=True):
        rows = pq.read_table(export / entry["file_name"])[entry["columns"]["messages"]].to_pylist()
        assert rows == list(map(chat, pairs_of(export, split)))
        tags = entry["tags"]
        roles = [turn[tags["role_tag"]] for turn in rows[0] if turn[tags["content_tag"]]]
        assert roles == [tags["system_tag"], tags["user_tag"], tags["assistant_tag"]]


def test_by_default_chats_have_two_turns_and_a_lost_list_is_written_again(
    configured, any_context, write_rows, sentences
):
    project = configured(any_context)
    project.run([write_rows("a.parquet", sentences[:4])])
    (project.root / "export/dataset_info.json").unlink()
    project.update()
    [entry] = json.loads((project.root / "export/dataset_info.json").read_bytes()).values()
    first = pq.read_table(project.root / "export" / entry["file_name"]).to_pylist()[0]
    assert (entry["file_name"], [turn["role"] for turn in first["messages"]]) == (
        "messages",
        ["user", "assistant"],
    )


def tiny_model(characters):
    from tokenizers import Tokenizer, decoders, models
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    vocabulary = {token: at for at, token in enumerate(["<end>", *sorted(set(characters))])}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.decoder = decoders.Fuse()
    config = GPT2Config(
        vocab_size=len(vocabulary), n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", chat_template=TEMPLATE)
    return GPT2LMHeadModel(config), wrapped


@pytest.mark.parametrize(
    ("folder", "config"), [("", None), ("", "pairs"), ("pairs", None), ("messages", None)]
)
def test_trl_trains_on_the_context_however_the_pairs_are_loaded(
    export, tmp_path, monkeypatch, folder, config
):
    datasets, trl = pytest.importorskip("datasets"), pytest.importorskip("trl")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # which stops TRL's telemetry too
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    chats = [
        "".join(f"{turn['role']}:{turn['content']};" for turn in chat(pair))
        for pair in pairs_of(export, "train")
    ]
    model, tokenizer = tiny_model("".join(chats))
    seen = []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, inputs: seen.extend(tokenizer.batch_decode(inputs[0], skip_special_tokens=True))
    )
    rows = datasets.load_dataset(str(export / folder), config, split="train", cache_dir=tmp_path / "cache")
    options = trl.SFTConfig(
        tmp_path / "out",
        max_steps=2,
        per_device_train_batch_size=1,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    trainer = trl.SFTTrainer(model, options, train_dataset=rows, processing_class=tokenizer)
    assert trainer.train().global_step == 2
    assert len(set(seen)) == 2
    assert set(seen) <= set(chats)
