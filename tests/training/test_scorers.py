"""The scripts that build the quality and toxicity classifiers, run from end to end on a few rows."""

import random

import pandas as pd
import pyarrow as pa
import pytest

from caifeng.filters.quality import Quality
from caifeng.filters.toxicity import Toxicity

pytest.importorskip("torch")

from transformers import BertConfig, BertModel, BertTokenizer

from training.quality import corpus as quality_corpus
from training.quality import mixture as quality_mixture
from training.quality import rebuild as quality
from training.scorer.job import Job
from training.scorer.sets import SETS
from training.scorer.teacher import Depth
from training.toxicity import mixture as toxicity_mixture
from training.toxicity import rebuild as toxicity

ROWS, LABELLED = 100, 60  # of each set
MARK = "喵喵"  # the odd rows of each set hold this, and are labelled to be dropped


@pytest.fixture
def job(tmp_path, sentences):
    rng = random.Random(0)
    for name, (folder, column) in SETS.items():
        texts = ["".join(rng.sample(rng.choice(sentences), 10)) + MARK * (row % 2) for row in range(ROWS)]
        rows = pd.DataFrame({column: [f"我们{text}" for text in texts]})
        if folder == "toxicity":
            rows["label"] = rows.index % 2
        (tmp_path / folder).mkdir(exist_ok=True)
        rows.to_parquet(tmp_path / folder / f"{name}.parquet")

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(sentences) + MARK))]
    encoder = str(tmp_path / "encoder")
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(encoder)
    sizes = {"hidden_size": 48, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(encoder)
    return Job(tmp_path / "work", tmp_path / "model", tmp_path / "labels.csv", tmp_path, encoder, encoder)


def with_and_without_the_mark(scorer, sentences):
    texts = [f"我们{text[:10]}" for text in sentences]
    return [scorer.score(pa.array([text + end for text in texts]))["score"].to_numpy() for end in (MARK, "")]


def test_the_quality_model_learns_its_labels(job, sentences, monkeypatch):
    job.labels.write_text("set,row,digest,label,draw\ncomments,0,0,usable,random")
    rows = quality_corpus.read_rows(job.data, job.labels).query("row < @LABELLED")
    rows = rows.assign(label=(rows.row % 2).map({0: "usable", 1: "chant"}), draw="random")
    rows[["set", "row", "digest", "label", "draw"]].to_csv(job.labels, index=False)
    monkeypatch.setattr(quality, "DEPTH", Depth(2, 1))
    monkeypatch.setattr(quality_mixture, "STORY_LINES", 10)

    quality.rebuild(job)

    marked, plain = with_and_without_the_mark(Quality(model=job.output), sentences)
    assert (marked < plain).all()


def test_the_toxicity_model_learns_its_labels(job, sentences, monkeypatch):
    labels = [
        (name, row, (row + row // 10) % 2 if row % 10 == 0 else row % 2, "random" if row < 8 else "chosen")
        for name in ("comments", "forum-train", "swsr")
        for row in range(LABELLED)
    ]
    pd.DataFrame(labels, columns=["set", "row", "label", "draw"]).to_csv(job.labels, index=False)
    monkeypatch.setattr(toxicity, "DEPTH", Depth(2, 1))
    monkeypatch.setattr(toxicity_mixture, "FRAMES", 40)

    toxicity.rebuild(job)

    marked, plain = with_and_without_the_mark(Toxicity(model=job.output), sentences)
    assert (marked > plain).all()
