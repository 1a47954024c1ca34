import hashlib
import json
import os
import random
import shutil
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

from caifeng.filters.toxicity.filter import FORMAT
from caifeng.pipeline import Project
from caifeng.pipeline.storage.folders import replace_folder, restore_folders

LOOSE = ["toxicity", "quality", "backtranslate"]


def numbered(start, stop):
    return [
        "".join(chr(0x4E00 + n) for n in random.Random(row).sample(range(400), 12))
        for row in range(start, stop)
    ]


def project_with(root, text):
    root.mkdir(exist_ok=True)
    (root / "caifeng.toml").write_text(text, "utf-8")
    return Project(root)


def test_shards_are_even_shuffled_and_listed_with_checksums(tmp_path, write_rows):
    project = project_with(tmp_path / "p", "[export]\nshard_rows = 40")
    project.run([write_rows("a.parquet", numbered(0, 100))], skip=["clean", *LOOSE])
    folder = project.root / "export"
    manifest = json.loads((folder / "manifest.json").read_bytes())
    assert [entry["rows"] for entry in manifest["files"]] == [34, 33, 33]
    for entry in manifest["files"]:
        assert hashlib.sha256((folder / entry["path"]).read_bytes()).hexdigest() == entry["sha256"]
        assert pq.read_metadata(folder / entry["path"]).row_group(0).column(1).compression == "ZSTD"
    texts = list(pd.read_parquet(folder / "sentences").text)
    assert texts != numbered(0, 100)
    assert sorted(texts) == sorted(numbered(0, 100))
    assert manifest["settings"]["length"] == {"min": 10, "max": 30, "unit": "chars"}


def test_the_manifest_names_a_classifier_without_its_path(tmp_path, write_rows, sentences):
    Project(tmp_path / "p").import_files([write_rows("a.parquet", sentences)])
    (tmp_path / "p/inside").mkdir()
    shutil.copy(FORMAT.bundled, tmp_path / "p/inside/own")
    project = project_with(tmp_path / "p", "[toxicity]\nmodel = 'inside/own'")
    project.update(["backtranslate"])
    manifest = json.loads((project.root / "export/manifest.json").read_bytes())
    assert manifest["settings"]["toxicity"]["model"] == "own"


def test_growth_never_moves_a_row_between_splits(tmp_path, write_rows):
    project = project_with(tmp_path / "p", "[export]\nvalid = 0.1\ntest = 0.2")

    def splits(name, texts):
        project.run([write_rows(name, texts)], skip=["clean", *LOOSE])
        shards = project.root.glob("export/sentences/*")
        return {text: path.name.split("-")[0] for path in shards for text in pd.read_parquet(path).text}

    before, after = splits("a.parquet", numbered(0, 300)), splits("b.parquet", numbered(300, 2000))
    assert before.items() < after.items()
    shares = pd.Series(after).value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "valid": 0.1, "test": 0.2}, abs=0.03)


def test_names_and_numbers_stay_out_even_without_clean(tmp_path, write_rows, exported):
    Project(tmp_path / "p").run(
        [write_rows("a.parquet", ["@远行的鱼 请打13800138000找我"])], skip=["clean", *LOOSE]
    )
    [row] = exported(tmp_path / "p")
    assert "找我" in row["text"]
    assert "远行的鱼" not in row["text"]
    assert "13800138000" not in row["text"]


def test_every_form_loads_in_datasets(tmp_path, write_rows, sentences, any_context):
    project = project_with(
        tmp_path / "p",
        "[export]\nvalid = 0.4\njsonl = true\n[licences]\n'a|b.parquet' = 'CC BY 4.0'\n" + any_context,
    )
    project.run([write_rows("a|b.parquet", sentences)])
    folder = project.root / "export"
    script = (
        "import datasets, json, sys\n"
        "sets = {n: datasets.load_dataset(sys.argv[1], n) for n in ('sentences', 'pairs', 'messages')}\n"
        "print(json.dumps({n: {s: list(d[s]) for s in d} for n, d in sets.items()}, default=str))"
    )
    offline = os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"}
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script, folder], env=offline))

    assert sorted(row["text"] for rows in loaded["sentences"].values() for row in rows) == sorted(sentences)
    assert list(loaded["pairs"]) == ["train", "validation"]
    pair = loaded["pairs"]["train"][0]
    chat = [{"role": "user", "content": pair["context"]}, {"role": "assistant", "content": pair["response"]}]
    assert loaded["messages"]["train"][0] == {"id": pair["id"], "messages": chat}
    for name, key in (("pairs", "context"), ("messages", "messages"), ("sentences", "text")):
        lines = next(folder.glob(f"jsonl/{name}/train-*.jsonl")).read_text("utf-8").splitlines()
        assert [json.loads(line)[key] for line in lines] == [row[key] for row in loaded[name]["train"]]
    assert r"| a\|b.parquet | 12 | CC BY 4.0 |" in (folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    for name in ("new", "old"):
        (tmp_path / name / f"{name}.txt").mkdir(parents=True)
    replace_folder(tmp_path / "new", tmp_path / "old")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "old", tmp_path / "old/new.txt"]


def test_a_folder_parked_by_a_killed_replacement_comes_back(tmp_path):
    (tmp_path / ".export.caifeng-old").mkdir()
    restore_folders(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "export"]
