"""Batches that need no padding."""

import math

import numpy as np


def batches(sizes: np.ndarray, most: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Row numbers in shuffled batches of up to about `most` places. Rows of a batch have the same size."""
    groups = []
    for size in np.unique(sizes[sizes > 0]):
        rows = rng.permutation(np.flatnonzero(sizes == size))
        groups += np.array_split(rows, math.ceil(len(rows) * size / most))
    return [groups[at] for at in rng.permutation(len(groups))]
