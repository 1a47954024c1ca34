"""Measure the bundled quality filter on two sites that no step of its training saw, and its speed.

    python benchmarks/quality.py DATA FOLDER

FOLDER gets blind.txt, a seeded sample of the sentences that reach the stage. Label it by
training/quality/RULE.md into FOLDER/codes.txt, as lines of `number code`, and run the command again.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sheets import ask_for_codes, drawn_once, shuffled

from caifeng.filters.quality import Quality
from caifeng.pipeline import curate

SITES, EACH = ["zhihu", "ptt"], 1000
THRESHOLDS = [0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


def drawn(comments: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for site in SITES:
        kept = curate(comments.loc[comments.site == site, ["text"]], skip=["quality", "backtranslate"]).kept
        parts.append(kept[["text"]].sample(EACH, random_state=0).assign(site=site))
    return shuffled(pd.concat(parts))


def accuracy(sheet: pd.DataFrame) -> None:
    quality = Quality()
    sheet = sheet.assign(score=quality.score(pa.array(sheet.text.tolist()))["score"].to_numpy())
    for name, rows in [("both", sheet), *sheet.groupby("site")]:
        usable = rows.code == "u"
        print(f"{name}: {usable.mean():.1%} of {len(rows):,} are usable")
        for threshold in sorted({*THRESHOLDS, quality.threshold}):
            kept = rows.score >= threshold
            precision, recall = usable[kept].mean(), kept[usable].mean()
            print(f"  at {threshold}: {kept.mean():.1%} kept, {precision=:.1%}, {recall=:.1%}")


def speed(comments: pd.Series) -> None:
    texts, quality = pa.array(comments[comments.str.len().between(10, 30)].tolist()), Quality()
    quality.judge(texts[:10])
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(quality.judge, [texts[: len(texts) // 2], texts[len(texts) // 2 :]]))
        seconds.append(time.perf_counter() - start)
    print(f"{len(texts) / np.median(seconds):,.0f} rows a second on two threads, median of 5 runs")


def main(data: Path, folder: Path) -> None:
    comments = pd.read_parquet(data / "corpus" / "comments.parquet")
    sheet = drawn_once(folder, lambda: drawn(comments))
    if (codes := ask_for_codes(folder, sheet.text)) is not None:
        accuracy(sheet.assign(code=codes))
    speed(comments.text)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
