"""How far raters agree, beyond chance. `counts` is (item, mark): how many raters gave each mark.

Items with fewer than two marks are left out. The result is None if no two of the remaining marks differ.
"""

import numpy as np


def krippendorff_alpha(counts: np.ndarray) -> float | None:
    """For ordered marks: a near miss counts for less than a far one."""
    counts = _shared(counts)
    totals = counts.sum(0)
    if np.count_nonzero(totals) < 2:
        return None
    ranks = totals.cumsum() - totals / 2
    distances = (ranks[:, None] - ranks) ** 2
    observed = (((counts @ distances) * counts).sum(1) / (counts.sum(1) - 1)).sum()
    return float(1 - observed * (totals.sum() - 1) / (totals @ distances @ totals))


def fleiss_kappa(counts: np.ndarray) -> float | None:
    """Only equal marks agree."""
    counts = _shared(counts)
    totals, raters = counts.sum(0), counts.sum(1)
    if np.count_nonzero(totals) < 2:
        return None
    observed = ((counts * (counts - 1)).sum(1) / (raters * (raters - 1))).mean()
    chance = ((totals / totals.sum()) ** 2).sum()
    return float((observed - chance) / (1 - chance))


def _shared(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts[counts.sum(1) > 1], np.float64)
