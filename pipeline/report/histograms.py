"""Count lengths and scores into bins, a part at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.pipeline.engine.plan import Plan
from caifeng.pipeline.report.reading import counts, kept_paths, rejected_paths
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


def lengths(plan: Plan, sentences: pa.Array, total: int) -> Histogram | None:
    """The rows that `length` dropped, and a sample of the sentences scaled up to their `total`."""
    length = plan.settings.length
    if length.unit == "words":
        sentences = sentences[:: len(sentences) // WORDS_SAMPLE + 1]
    sizes = length.measure(sentences).to_numpy()
    dropped = counts(rejected_paths(plan, "length"), "detail")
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


def toxicity(plan: Plan) -> Histogram | None:
    return _scores(kept_paths(plan, "toxicity"), rejected_paths(plan, "toxicity"), "toxicity", 0, 1)


def pair_scores(kept: list[Path], dropped: list[Path]) -> Histogram | None:
    ends = [end for some in _columns([*kept, *dropped], "score") for end in (some.min(), some.max())]
    low, high = np.floor(min(ends, default=0)), np.floor(max(ends, default=0)) + 1
    return _scores(kept, dropped, "score", float(low), float(high + (high - low) % 2))  # for round ticks


def _scores(kept: list[Path], dropped: list[Path], name: str, low: float, high: float) -> Histogram | None:
    step = (high - low) / SCORE_BINS
    bins = np.zeros((2, SCORE_BINS), np.int64)
    for row, paths in zip(bins, (kept, dropped), strict=True):
        for scores in _columns(paths, name):
            row += np.bincount(((scores - low) / step).astype(int).clip(0, SCORE_BINS - 1), None, SCORE_BINS)
    return Histogram(low, step, bins[0].tolist(), bins[1].tolist()) if bins.any() else None


def _columns(paths: list[Path], name: str) -> Iterable[np.ndarray]:
    columns = (read_part(path, [name])[name].to_numpy() for path in paths)
    return filter(len, (values[np.isfinite(values)] for values in columns))
