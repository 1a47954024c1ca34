"""From a column of texts to a table of scores, and from a score to how it is shown."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

SLICE = 8192  # rows at a time, so that the working arrays stay in the processor's cache


def in_slices(score: Callable[[pa.Array], pa.Table], texts: pa.Array) -> pa.Table:
    """Apply `score` to a few thousand rows at a time. It gets an empty text in place of a null."""
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    starts = range(0, max(len(texts), 1), SLICE)
    return pa.concat_tables(score(texts[at : at + SLICE].fill_null("")) for at in starts).combine_chunks()


def probability(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def shown(scores: np.ndarray) -> pa.Array:
    """Scores from 0 to 1 as text, with two decimals."""
    return pa.array([f"{n / 100:.2f}" for n in range(101)]).take(np.rint(scores * 100).astype(np.int32))
