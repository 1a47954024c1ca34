"""What a filter decides about a column of texts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Verdicts:
    """One entry for each row. A null reason keeps the row; a detail is the evidence for a reason."""

    reasons: pa.Array
    details: pa.Array | None = None

    @classmethod
    def from_masks(cls, details: pa.Array | None = None, /, **masks: pa.Array | np.ndarray) -> Self:
        """Give each row the name of the first mask that holds for it. Masks have no nulls."""
        chosen = np.select([np.asarray(mask) for mask in masks.values()], range(len(masks)), -1)
        return cls(pa.array(masks, pa.string()).take(pa.array(chosen, mask=chosen < 0)), details)

    @property
    def kept(self) -> pa.Array:
        return self.reasons.is_null()
