"""Count lengths and scores into bins, a part at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.report.reading import counts, rejected_paths
from caifeng.pipeline.stages.length import LENGTH
from caifeng.pipeline.storage.parts import read_part

MOST_BINS = 60
SCORE_BINS = 20
WORDS_SAMPLE = 2_000  # cutting into words is slow


class Histogram(NamedTuple):
    """Bin `i` starts at `start + i * step`."""

    start: float
    step: float
    kept: list[int]
    dropped: list[int]
    beyond: int = 0  # rows past the last bin, whose one tall bar would flatten the rest

    @property
    def totals(self) -> list[int]:
        return [kept + dropped for kept, dropped in zip(self.kept, self.dropped, strict=True)]

    @property
    def is_lopsided(self) -> bool:
        """Whether one bin is so tall that the others show only on a log scale."""
        return max(self.totals) > sum(self.totals) / 3


def lengths(plan: Plan, sentences: pa.Array, total: int) -> Histogram | None:
    """The rows that `length` dropped, and a sample of the sentences scaled up to their `total`."""
    length = plan.settings.length
    if length.unit == "words":
        sentences = sentences[:: len(sentences) // WORDS_SAMPLE + 1]
    sizes = length.measure(sentences).to_numpy()
    dropped = counts(rejected_paths(plan, LENGTH.name), "detail")
    if not (len(sizes) or dropped):
        return None
    longest = max(int(sizes.max(initial=0)), *map(int, dropped), 1)
    end = min(longest, 2 * length.max or MOST_BINS)
    step = -(-end // MOST_BINS) or 1
    last = end // step

    def binned(values: np.ndarray, weights: np.ndarray) -> list[int]:
        return list(map(round, np.bincount(np.minimum(values // step, last + 1), weights, last + 2).tolist()))

    *kept, kept_beyond = binned(sizes, np.full(len(sizes), total / max(len(sizes), 1)))
    *gone, gone_beyond = binned(np.fromiter(map(int, dropped), int), np.fromiter(dropped.values(), float))
    return Histogram(0, step, kept, gone, kept_beyond + gone_beyond)


def scores(kept: list[Path], dropped: list[Path], name: str) -> Histogram | None:
    """Of a column of probabilities."""
    bins = np.zeros((2, SCORE_BINS), np.int64)
    for row, paths in zip(bins, (kept, dropped), strict=True):
        for values in _columns(paths, name):
            row += np.bincount((values * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1), None, SCORE_BINS)
    return Histogram(0, 1 / SCORE_BINS, bins[0].tolist(), bins[1].tolist()) if bins.any() else None


def _columns(paths: list[Path], name: str) -> Iterable[np.ndarray]:
    columns = (read_part(path, [name])[name].to_numpy() for path in paths)
    return filter(len, (values[np.isfinite(values)] for values in columns))
