"""The dedup stage. A dropped row has its kept twin's text as the `detail`, and its id as `twin`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Evidence, Input, Setup, Stage
from caifeng.pipeline.storage.signatures import Code
from caifeng.pipeline.storage.verdicts import Reviewed
from caifeng.pipeline.threads import in_order

COMPARED = ["id", "text", "likes"]


def _judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged]:
    with setup.progress.task("dedup: comparing", None):
        twins = _twins(parts, setup)

    def judged(place: int) -> Judged:
        ids, texts = twins[place]
        found = Judged.of(parts[place].read(), Verdicts.from_masks(texts, duplicate=ids.is_valid()))
        return found._replace(rejected=found.rejected.append_column("twin", ids.drop_null()))

    return in_order(judged, range(len(parts)), setup.settings.workers)


def _twins(parts: Sequence[Input], setup: Setup) -> list[tuple[pa.Array, pa.Array]]:
    """For each part, the id and the text of each row's twin, or nulls."""
    tables = list(
        in_order(lambda part: part.read(COMPARED), [*setup.settled, *parts], setup.settings.workers)
    )
    sizes = [len(table) for table in tables[len(setup.settled) :]]
    rows = pa.concat_tables(tables)
    settled = len(rows) - sum(sizes)
    order = np.arange(len(rows))
    order[settled:] = settled + _precedence(rows[settled:], parts, sizes)
    unchecked = settled
    if setup.reviewed.accepted:
        # A rescued duplicate is no row's twin, whenever it came. Comparing afresh finds which ones they are.
        earlier = [len(table) for table in tables[: len(setup.settled)]]
        order[:settled], unchecked = _precedence(rows[:settled], setup.settled, earlier), 0
    ids, texts = (rows[name].cast(pa.large_string()).combine_chunks() for name in ("id", "text"))
    del tables, rows
    found = setup.settings.dedup.twins(texts.take(order), unchecked)
    if setup.reviewed.accepted:
        _keep_accepted(found, texts.take(order), setup.reviewed)
    twins = np.empty_like(found)
    twins[order] = np.where(found < 0, -1, order[found])
    by_part = np.split(twins[settled:], np.cumsum(sizes)[:-1])
    places = (pa.array(own, mask=own < 0) for own in by_part)
    return [(ids.take(own).cast(pa.string()), texts.take(own).cast(pa.string())) for own in places]


def _keep_accepted(twins: np.ndarray, texts: pa.Array, reviewed: Reviewed) -> None:
    """The first row of each sentence that was accepted in review stays, and is the twin of its copies."""
    places, first = np.flatnonzero(reviewed.accepts(texts)), dict[str, int]()
    for place, text in zip(places.tolist(), texts.take(places).to_pylist(), strict=True):
        twin = first.setdefault(reviewed.sentences[text].text, place)
        twins[place] = -1 if twin == place else twin


def _precedence(rows: pa.Table, parts: Sequence[Input], sizes: list[int]) -> np.ndarray:
    """The order in which rows are taken: by batch, most liked first, then as they arrived."""
    order, start = np.arange(len(rows)), 0
    for _, group in itertools.groupby(zip(parts, sizes, strict=True), lambda sized: sized[0].batch):
        stop = start + sum(size for _, size in group)
        by_likes = pc.array_sort_indices(column(rows[start:stop], "likes"), order="descending")
        order[start:stop] = start + by_likes.to_numpy()
        start = stop
    return order


def _explain(row: dict[str, Any], setup: Setup) -> Evidence:
    if not row["reason"]:
        compared = sum(len(part.read(["id"])) for part in setup.settled)
        return Evidence(f"no twin among {compared:,} sentences" if compared else "no project to compare with")
    homes = (part.read(["id", "origin"]).filter(pc.field("id") == row["twin"]) for part in setup.settled)
    origin = next((home["origin"][0].as_py() for home in homes if len(home)), None)
    where = f"{row['twin']} ({origin})" if origin else row["twin"]
    same = origin is not None and row["detail"] == row["text"]
    summary = f"it is in the project as {where}" if same else f"its twin is {where}: {row['detail']}"
    twin = {"id": row["twin"], "text": row["detail"], "origin": origin, "same": same}
    return Evidence(summary, {"twin": twin}, kept_already=same)


DEDUP = Stage(
    name="dedup",
    judge=_judge,
    code=Code(("filters.dedup", "pipeline.stages.dedup"), ("datasketch",)),
    needs_all=True,
    cumulative=True,
    explain=_explain,
    detail_label="twin",
)
