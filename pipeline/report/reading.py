"""Read no more of a plan's parts than the page needs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.pipeline.engine.plan import Part, Plan
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import IMPORT, value_counts
from caifeng.pipeline.storage.layout import RAW
from caifeng.pipeline.storage.parts import read_part


def done(plan: Plan, stage: str) -> list[Part]:
    return [part for part in plan.parts if plan.is_done(stage, part)]


def kept_paths(plan: Plan, stage: str) -> list[Path]:
    """None for a stage that is skipped."""
    return [plan.path(stage, part) for part in done(plan, stage)] if stage in [RAW, *plan.stages] else []


def rejected_paths(plan: Plan, stage: str) -> list[Path]:
    if stage == IMPORT:
        return [plan.store.folder(batch) / name for batch in plan.batches for name in batch.broken]
    parts = done(plan, stage) if stage in plan.stages else []
    return [plan.rejected[stage].path(part.stem(stage)) for part in parts]


def read_coded(path: Path, name: str) -> pa.DictionaryArray:
    """A column of few distinct strings, without spelling each one out."""
    with pq.ParquetFile(path, read_dictionary=[name]) as file:
        return column(file.read([name], use_threads=False), name)


def counts(paths: Sequence[Path], name: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for path in paths:
        total.update(value_counts(read_coded(path, name)))
    return total


def read_rows(path: Path, columns: Sequence[str], places: Sequence[int]) -> list[dict[str, Any]]:
    """Decode the file only as far as the last of `places`."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
        head = next(file.iter_batches(max(places) + 1, columns=columns, use_threads=False))
    return list(head.take(pa.array(places)).to_pylist())


def sample(path: Path, name: str, share: float, random: np.random.Generator) -> pa.Array:
    """About this share of a column, in order."""
    values = column(read_part(path, [name]), name)
    return values if share >= 1 else values.take(np.flatnonzero(random.random(len(values)) < share))
