"""Estimates with 95% bootstrap intervals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

RESAMPLES = 1000
PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value, and what it came to in each resample of the rows.

    Equally many rows are always resampled alike. So for two systems on the same rows, `a - b` is the
    paired difference and `a / b` the paired ratio, each with its own interval.
    """

    value: float
    resampled: np.ndarray = field(repr=False)

    @classmethod
    def of_sums(cls, rows: np.ndarray, statistic: Callable[[np.ndarray], float]) -> "Estimate":
        """A statistic of the sum of `rows`."""
        rows = rows.astype(np.float64)
        resampled = [statistic(times @ rows) for times in _draws(len(rows))]
        return cls(float(statistic(rows.sum(0))), np.array(resampled))

    @classmethod
    def of_mean(cls, values: np.ndarray) -> "Estimate":
        """The mean of those values that are not NaN. There must be one."""
        rows = np.column_stack([np.nan_to_num(values), ~np.isnan(values)])
        return cls.of_sums(rows, lambda sums: sums[0] / sums[1] if sums[1] else np.nan)

    @classmethod
    def of_influence(cls, value: float, without_each: np.ndarray) -> "Estimate":
        """For a statistic that repeated rows would bias, such as a count of distinct things.

        What is resampled is each row's influence: how far the statistic moves when that row is left out.
        """
        return cls.of_sums(without_each.mean() - without_each, lambda shift: value + float(shift))

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.nanpercentile(self.resampled, PERCENTILES)
        return float(low), float(high)

    def as_dict(self) -> dict[str, float]:
        return dict(zip(("value", "low", "high"), (self.value, *self.interval), strict=True))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value / other.value, self.resampled / other.resampled)


def as_dicts(estimates: Mapping[str, Estimate]) -> dict[str, dict[str, float]]:
    return {name: estimate.as_dict() for name, estimate in estimates.items()}


def _draws(size: int) -> Iterator[np.ndarray]:
    """How many times each row is drawn, in each resample."""
    random = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield np.bincount(random.integers(size, size=size), minlength=size).astype(np.float64)
