"""The likes stage."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Evidence, Setup, Stage, by_source, part_by_part
from caifeng.pipeline.storage.signatures import Code


def _judge(rows: pa.Table, setup: Setup) -> Judged:
    counts, kinds = column(rows, "likes"), column(rows, "kind")
    unknown = pc.and_(counts.is_null(), pc.equal(kinds, "comment")).true_count
    verdicts = by_source(rows, setup.settings, lambda settings: settings.likes.judge(counts, kinds))
    return Judged.of(rows, verdicts, unknown_likes=unknown)


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    if row["kind"] != "comment":
        return Evidence(f"a {row['kind']} needs no likes")
    if row["likes"] is None:
        return Evidence("likes unknown")
    return Evidence(f"{row['likes']:,} likes; needs more than {setup.settings.likes.more_than:,}")


LIKES = Stage(
    name="likes",
    judge=part_by_part(_judge),
    code=Code(("filters.likes", "pipeline.stages.likes")),
    explain=_explain,
    detail_label="likes",
)
