"""The sentences, the real pairs, and the tables of contexts and labels that the bundled model learns from."""

import csv
import hashlib
from pathlib import Path

import pandas as pd

from caifeng.models.framing import Framing
from caifeng.pipeline import curate
from caifeng.pipeline.dialogue.preparing import real_task
from caifeng.pipeline.readers import read_pairs
from training.quality.corpus import cleaned
from training.scorer.sets import read_set, some

CONTEXTS = Path(__file__).with_name("contexts.tsv.xz")  # key, context, and label: ordinary, written or good
LABELS = Path(__file__).parents[1] / "judge" / "labels.tsv.xz"  # round, key, context, and code
KINDS = {"comments": "comment", "sayings": "saying", "highlights": "highlight"}
TEST, DEV = "0", "2"  # how the keys of held-out sentences begin. DEV's calibrate the judge
REAL = {("forum-train",): 40_000, ("weibo-train", "kdconv", "cped"): 30_000}
REAL_CHARS = 4, 24


def key(text):
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def read_sentences(data):
    """Every distinct cleaned sentence, with its `key`, its `kind`, and whether it is `curated` by default."""
    rows = pd.concat(cleaned(read_set(name, data)) for name in KINDS).drop_duplicates("text")
    rows = rows.assign(key=rows.text.map(key), kind=rows.set.map(KINDS)).reset_index(drop=True)
    return rows.assign(curated=rows.text.isin(curate(rows[["text", "kind"]]).kept.text))


def read_real(data):
    """A sample of the short real pairs, cleaned, as `context` and `text`."""
    frames = []
    for names, count in REAL.items():
        table = read_pairs([data / "dialogue" / f"{name}.parquet" for name in names])
        rows = pd.DataFrame(zip(*real_task(table, Framing()).pairs, strict=True), columns=["context", "text"])
        short = rows.context.str.len().between(*REAL_CHARS) & rows.text.str.len().between(*REAL_CHARS)
        frames.append(some(rows[short], count))
    return pd.concat(frames).sample(frac=1, random_state=0)


def read_table(path):
    return pd.read_csv(
        path, sep="\t", dtype={"key": str, "context": str}, quoting=csv.QUOTE_NONE, na_filter=False
    )


def write_table(rows, path):
    rows.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONE)


def joined(path, sentences):
    """The rows of a table, each with its sentence, if cleaning still gives that very text."""
    return read_table(path).merge(sentences[["key", "text", "curated"]])


def is_dev(rows):
    return rows.key.str.startswith(DEV)


def learnt(rows):
    return rows[~rows.key.str.startswith((TEST, DEV))]
