"""The sets of real text that the scorers learn from."""

from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parents[3] / "shared" / "data"
SETS = {  # the folder and the text column
    "cold-train": ("toxicity", "text"),
    "cold-dev": ("toxicity", "text"),
    "swsr": ("toxicity", "text"),
    "comments": ("corpus", "text"),
    "sayings": ("corpus", "text"),
    "highlights": ("corpus", "text"),
    "forum-train": ("dialogue", "response"),
    "weibo-train": ("dialogue", "response"),
    "cped": ("dialogue", "utterance"),
    "kdconv": ("dialogue", "text"),
}
BARRED_SITES = ["weibo-checked", "gushiwen-mingju"]  # their terms keep them out of shipped weights


def read_set(name: str, data: Path = DATA) -> pd.DataFrame:
    """The rows that are not barred. `row` counts from 0 in the file, and `given` is the set's own label."""
    folder, column = SETS[name]
    rows = pd.read_parquet(data / folder / f"{name}.parquet")
    own = {"site": rows.get("site", name), "given": rows.get("label", float("nan"))}
    rows = pd.DataFrame({"set": name, "row": rows.index, "text": rows[column].fillna(""), **own})
    return rows[~rows.site.isin(BARRED_SITES)]


def some(rows: pd.DataFrame, count: int, weights: pd.Series | None = None) -> pd.DataFrame:
    """A seeded sample of at most `count` rows, each drawn in proportion to its weight."""
    waits = np.random.default_rng(0).exponential(size=len(rows))
    return rows.iloc[np.argsort(waits if weights is None else waits / weights.to_numpy())[:count]]


def site_weights(rows: pd.DataFrame) -> pd.Series:
    """Weights for `some`, so that the largest site does not take all."""
    return rows.site.map(rows.site.value_counts()) ** -0.5
