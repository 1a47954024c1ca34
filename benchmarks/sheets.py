"""Samples that are labelled blind: a folder gets blind.txt, and the labels come back in codes.txt."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd


def shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows in a seeded order, numbered from 1."""
    return rows.sample(frac=1, random_state=0).set_axis(range(1, len(rows) + 1))


def drawn_once(folder: Path, draw: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The folder keeps its sample, since any change to a stage would draw other rows."""
    sample = folder / "sample.parquet"
    if not sample.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draw().to_parquet(sample, index=True)
    return pd.read_parquet(sample)


def ask_for_codes(folder: Path, lines: pd.Series) -> pd.Series | None:
    """Write the numbered lines to label, and give their codes if those are there."""
    (folder / "blind.txt").write_text("".join(f"{n} {line}\n" for n, line in lines.items()), "utf-8")
    codes = folder / "codes.txt"
    return pd.read_csv(codes, sep=" ", names=["number", "code"], index_col=0).code if codes.exists() else None
