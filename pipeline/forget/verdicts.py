"""Which verdicts outlast a `forget`."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from caifeng.pipeline.storage.tombstones import Tombstones
from caifeng.pipeline.storage.verdicts import Verdict


def remaining_verdicts(
    verdicts: list[Verdict], tombstones: Tombstones, batches: Collection[int], gone: set[str], left: set[str]
) -> list[Verdict]:
    """A verdict goes with its raw row, unless a row that is `left` has the very same text."""
    holds_forgotten = np.any(
        [
            tombstones.find(pa.array([getattr(one, name) for one in verdicts], pa.string()))
            for name in ("raw", "text", "context", "offered")
        ],
        axis=0,
    )
    return [
        one
        for one, forgotten in zip(verdicts, holds_forgotten, strict=True)
        if not forgotten and (one.raw in left or not (one.raw in gone or one.batch in batches))
    ]
