"""The scripts that build the bundled model, run from end to end on a few rows."""

import importlib.util
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pandas as pd
import pytest

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.vocabulary import Direction

pytest.importorskip("torch")


def script(name):
    path = Path(__file__).parents[2] / f"training/dialogue/{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def work(tmp_path, sentences):
    """What corpus.py makes of twelve sentences: four in dialogues, and eight in the corpus."""
    corpus, data = script("corpus"), tmp_path / "data"
    for folder in ("dialogue", "corpus"):
        (data / folder).mkdir(parents=True)
    pairs = pd.DataFrame(permutations(sentences[:4], 2), columns=["context", "response"]).assign(thread="a")
    for name in ("forum-train", "weibo-train", "kdconv", "cped"):
        pairs.to_parquet(data / f"dialogue/{name}.parquet")
    rows = pd.DataFrame({"text": sentences[4:], "likes": 99, "site": [corpus.BARRED_SITES[0], *"abcdefg"]})
    for name in corpus.KINDS:
        rows.to_parquet(data / f"corpus/{name}.parquet")
    labelled = [
        (corpus.key(text), context, label)
        for text in rows.text
        for context, label in [
            ("你最近怎么样", "written"),
            ("你怎么看这件事", "good"),
            ("显卡又涨价了", "bad"),
        ]
    ]
    corpus.CONTEXTS, corpus.REHEARSED = tmp_path / "contexts.tsv", 10
    corpus.TEST, corpus.DEV = (corpus.key(sentences[5]),), (corpus.key(sentences[6]),)
    pd.DataFrame(labelled, columns=["key", "context", "label"]).to_csv(corpus.CONTEXTS, sep="\t", index=False)
    corpus.main(data, tmp_path / "work")
    return tmp_path / "work"


def test_barred_and_held_out_sentences_are_not_learnt_from(work, sentences):
    for name, column in {"written": "response", "judged": "response", "prose": "text"}.items():
        assert set(pd.read_parquet(work / f"{name}.parquet")[column]) == set(sentences[7:])
    assert pd.read_parquet(work / "test.parquet").text.tolist() == [sentences[5]]


def test_tuning_makes_a_written_context_likelier(work, sentences):
    tune = script("tune")
    tune.HELD_OUT = 2
    recipe = replace(tune.RECIPE, steps=2, step_tokens=400)
    tune.tune(work, Path("bundled"), work / "tuned", recipe, tune.Tuning(judged_rows=4, contrast_rows=4))
    tuned = ModelFolder.open(work / "tuned")
    before, after = (
        DialogueModel(one).score(Direction.BACKWARD, sentences[7:], ["你最近怎么样"] * 5).mean()
        for one in (ModelFolder.open(), tuned)
    )
    assert after > before
    assert tuned.history[-1]["reached"]["steps"] == 2
