"""The cleaned rows that the quality classifier learns from, and the labels that go with them."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from caifeng.filters.clean import Clean
from caifeng.filters.length import Length
from training.scorer.sets import DATA, read_set

LABELS = Path(__file__).with_name("labels.csv.xz")
SETS = ("comments", "sayings", "highlights", "forum-train", "weibo-train", "cped", "kdconv")
TEST_SITES = ["zhihu", "ptt"]  # no step of training sees them
CHARS = 4, 60


def digest(text: str) -> int:
    """Tells the pieces of a row apart, and shows whether cleaning still gives the labelled text."""
    return zlib.crc32(text.encode()) & 0xFFFF


def cleaned(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that `clean` keeps, with long highlights cut into pieces."""
    done = Clean().apply(pa.array(rows.text.tolist()), np.array(rows.set == "highlights"), Length().max_chars)
    pieces = rows.iloc[done.rows].assign(text=done.texts.to_pylist())
    return pieces[np.asarray(done.verdicts.kept) & pieces.text.str.len().between(*CHARS)]


def read_rows(data: Path = DATA, labels: Path = LABELS) -> pd.DataFrame:
    """Every distinct cleaned row, with its `label` and how it was drawn. `dev` keeps it out of training."""
    rows = pd.concat(cleaned(read_set(name, data)) for name in SETS)
    rows["digest"] = rows.text.map(digest)
    rows = rows.merge(pd.read_csv(labels), how="left", on=["set", "row", "digest"])
    rows = rows.sort_values("label", kind="stable").drop_duplicates("text").sort_index()
    rows["dev"] = (rows.draw == "random") & (rows.row % 12 == 0)
    return rows.reset_index(drop=True)
