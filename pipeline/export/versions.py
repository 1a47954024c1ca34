"""Which kept rows are earlier versions of a crawled item that has since been edited."""

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.engine.plan import Part, Plan
from caifeng.pipeline.stages.dedup import DEDUP
from caifeng.pipeline.storage.layout import RAW

ITEM = ["source", "item"]


def outdated_ids(plan: Plan) -> pa.Array:
    """The ids of earlier versions. One stays if a present row was dropped as its duplicate."""
    crawled = [part for part in plan.parts if part.batch.crawled]
    if len({part.batch.number for part in crawled}) < 2:
        return pa.array([], pa.string())
    deduplicated = DEDUP.name in plan.stages
    stage = plan.before(DEDUP.name) if deduplicated else plan.last_curation
    rows = pa.concat_tables(plan.read(stage, part, ["id", *ITEM, "collected_at"]) for part in crawled)
    latest = rows.group_by(ITEM).aggregate([("collected_at", "max")])
    old = rows.join(latest, ITEM).filter(pc.field("collected_at") < pc.field("collected_at_max"))
    if len(old):
        old = old.join(_shared_keys(plan, crawled), ITEM, join_type="left anti")
    ids = old["id"].combine_chunks()
    if not (deduplicated and len(ids)):
        return ids
    dropped = pa.concat_tables(plan.read_rejected(DEDUP.name, part, ["id", "twin"]) for part in plan.parts)
    twins = dropped.filter(~pc.field("id").isin(ids))["twin"]
    return ids.filter(pc.invert(pc.is_in(ids, twins.combine_chunks())))


def _shared_keys(plan: Plan, crawled: list[Part]) -> pa.Table:
    """Those that several texts have in one batch. Such a key does not name one item."""
    tables = []
    for part in crawled:
        rows = plan.read(RAW, part, [*ITEM, "text"])
        tables.append(rows.append_column("batch", pa.repeat(part.batch.number, len(rows))))
    counts = pa.concat_tables(tables).group_by([*ITEM, "batch"]).aggregate([("text", "count_distinct")])
    return counts.filter(pc.field("text_count_distinct") > 1).select(ITEM)
