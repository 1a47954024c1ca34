"""The length stage."""

from typing import Any

import pyarrow as pa

from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Evidence, Setup, Stage, by_source, part_by_part
from caifeng.pipeline.storage.signatures import Code


def _judge(rows: pa.Table, setup: Setup) -> Judged:
    texts = column(rows, "text")
    return Judged.of(rows, by_source(rows, setup.settings, lambda settings: settings.length.judge(texts)))


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    length = setup.settings.length
    size = length.measure(pa.array([row["text"]]))[0].as_py()
    return Evidence(f"{size} {length.unit}; needs {length.min} to {length.max}", {"length": size})


LENGTH = Stage(
    name="length",
    judge=part_by_part(_judge),
    code=Code(("filters.length", "filters.words", "pipeline.stages.length"), ("jieba",)),
    explain=_explain,
    detail_label="length",
)
