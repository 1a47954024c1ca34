"""Which kept rows are earlier versions of a crawled item that has since been edited."""

import pyarrow as pa
import pyarrow.compute as pc

from caifeng.pipeline.engine.plan import RAW, Part, Plan

ITEM = ["source", "item"]


def outdated_ids(plan: Plan) -> pa.Array:
    """An old row is spared if a present one was dropped as its duplicate, since it stands for that one."""
    crawled = [part for part in plan.parts if part.batch.crawled]
    if len({part.batch.number for part in crawled}) < 2:
        return pa.array([], pa.string())
    deduplicated = "dedup" in plan.stages
    stage = plan.before("dedup") if deduplicated else plan.last_curation
    rows = pa.concat_tables(plan.read(stage, part, ["id", *ITEM, "collected_at"]) for part in crawled)
    latest = rows.group_by(ITEM).aggregate([("collected_at", "max")])
    old = rows.join(latest, ITEM).filter(pc.field("collected_at") < pc.field("collected_at_max"))
    if len(old):
        old = old.join(_shared_keys(plan, crawled), ITEM, join_type="left anti")
    ids = old["id"].combine_chunks()
    if not (deduplicated and len(ids)):
        return ids
    dropped = pa.concat_tables(plan.read_rejected("dedup", part, ["id", "detail"]) for part in plan.parts)
    details = dropped.filter(~pc.field("id").isin(ids))["detail"]  # the twin's id, then its text
    twins = pc.list_element(pc.split_pattern(details, " ", max_splits=1), 0)
    return ids.filter(pc.invert(pc.is_in(ids, twins.combine_chunks())))


def _shared_keys(plan: Plan, crawled: list[Part]) -> pa.Table:
    """Those that several texts have in one batch. Such a key does not name one item."""
    tables = []
    for part in crawled:
        rows = plan.read(RAW, part, [*ITEM, "text"])
        tables.append(rows.append_column("batch", pa.repeat(part.batch.number, len(rows))))
    counts = pa.concat_tables(tables).group_by([*ITEM, "batch"]).aggregate([("text", "count_distinct")])
    return counts.filter(pc.field("text_count_distinct") > 1).select(ITEM)
