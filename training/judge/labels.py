"""The labelled pairs that the judge learns from, joined with their sentences."""

import csv
from pathlib import Path

import pandas as pd

from caifeng.pipeline import curate
from training.dialogue import corpus
from training.quality.corpus import TEST_SITES, cleaned
from training.scorer.sets import read_set

LABELS = Path(__file__).with_name("labels.tsv.xz")
COLUMNS = ["round", "sheet", "key", "context", "code"]  # the key is a hash of the sentence
CODES = ["y", "d", "n", "f"]  # of RULE.md
TEST = "0"  # how the keys of test sentences begin
DEV_ONE_IN = 6  # of the labelled sentences. They calibrate the scores, and the encoder never sees them


def read_sentences(data):
    """Every distinct cleaned sentence. Those marked `test` are for the final measurement alone."""
    rows = pd.concat(cleaned(read_set(name, data)) for name in corpus.KINDS).drop_duplicates("text")
    keys = rows.text.map(corpus.key)
    return rows.assign(key=keys, test=rows.site.isin(TEST_SITES) | keys.str.startswith(TEST))


def curated(sentences):
    """Those that the default settings keep, each with its `kind`."""
    rows = sentences.assign(kind=sentences.set.map(corpus.KINDS)).reset_index(drop=True)
    return rows[rows.text.isin(curate(rows[["text", "kind"]]).kept.text)]


def read_table(path):
    return pd.read_csv(
        path, sep="\t", dtype={"key": str, "context": str}, quoting=csv.QUOTE_NONE, na_filter=False
    )


def write_table(rows, path):
    rows.sort_values(["round", "key"]).to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONE)


def joined(path, sentences):
    """The rows of a table of contexts, each with its sentence, if cleaning still gives that very text."""
    return read_table(path).merge(sentences.loc[~sentences.test, ["key", "text"]])


def is_dev(rows):
    return rows.key.map(lambda key: int(key[-3:], 16) % DEV_ONE_IN == 0).to_numpy(bool)
