"""The curation stages: each applies a filter to a table of rows. None knows of files."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean.cleaner import Cleaned
from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.schema import ROW, SCORED, conform, make_table
from caifeng.pipeline.stages.funnel import Judged

if TYPE_CHECKING:
    from caifeng.pipeline.settings import Settings

STAGES = ("likes", "clean", "length", "toxicity", "dedup", "backtranslate")
ONLY_DROP = ("likes", "length")  # these neither change nor add a column


def listed(values: Iterable[Any]) -> list[Any]:
    """One string or path, given where several may be, is not its characters."""
    return [values] if isinstance(values, str | PathLike) else list(values)


def without(skip: Iterable[str]) -> list[str]:
    skipped = set(listed(skip))
    if unknown := sorted(skipped - set(STAGES)):
        raise CaifengError(f"there is no stage {unknown[0]!r}. The stages are {', '.join(STAGES)}.")
    return [stage for stage in STAGES if stage not in skipped]


def column(rows: pa.Table, name: str) -> pa.Array:
    chunks = rows[name]
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def likes(rows: pa.Table, settings: "Settings") -> Judged:
    counts, kinds = column(rows, "likes"), column(rows, "kind")
    unknown = pc.and_(counts.is_null(), pc.equal(kinds, "comment")).true_count
    return Judged.of(rows, settings.likes.judge(counts, kinds), unknown_likes=unknown)


def clean(rows: pa.Table, settings: "Settings") -> Judged:
    return next(clean_together([rows], settings))


def clean_together(parts: Sequence[pa.Table], settings: "Settings") -> Iterator[Judged]:
    """Arrow compiles each pattern anew at every call, so several parts share one."""
    rows = pa.concat_tables(part.select(["text", "kind"]) for part in parts)
    highlights = np.asarray(pc.equal(rows["kind"], "highlight"))
    cleaned = settings.clean.apply(rows["text"], highlights, settings.length.max_chars)
    starts = itertools.accumulate(map(len, parts), initial=0)
    for part, (start, stop) in zip(parts, itertools.pairwise(starts), strict=True):
        yield _cleaned(part, cleaned.of_rows(start, stop))


def _cleaned(rows: pa.Table, cleaned: Cleaned) -> Judged:
    """A rejected row keeps the text that it came with, unless it is a piece of a longer one."""
    pieces = len(cleaned.rows) - len(rows)
    split = np.zeros(len(rows), bool)
    if pieces:
        sizes = np.bincount(cleaned.rows)
        split = sizes[cleaned.rows] > 1
        places = np.arange(len(cleaned.rows)) - (sizes.cumsum() - sizes)[cleaned.rows] + 1
        rows = rows.take(cleaned.rows)
        suffixes = pa.array(places, mask=~split).cast(pa.string())
        rows = conform(
            rows, ROW, id=pc.binary_join_element_wise(rows["id"], suffixes, "-", null_handling="skip")
        )
    judged = Judged.of(conform(rows, ROW, text=cleaned.texts), cleaned.verdicts, pieces=pieces)
    aside, dropped = judged.rejected, np.asarray(cleaned.verdicts.reasons.is_valid())
    texts = pc.if_else(split[dropped], aside["text"], rows["text"].filter(dropped))
    return judged._replace(rejected=conform(aside, aside.schema, text=texts))


def length(rows: pa.Table, settings: "Settings") -> Judged:
    return Judged.of(rows, settings.length.judge(column(rows, "text")))


def toxicity(rows: pa.Table, settings: "Settings", scores: pa.Table | None = None) -> Judged:
    if scores is None:
        scores = settings.toxicity.score(column(rows, "text"))
    return Judged.of(conform(rows, SCORED, toxicity=scores["score"]), settings.toxicity.decide(scores))


# These judge each row on its own, so a part needs nothing but itself.
BY_PART: dict[str, Callable[[pa.Table, "Settings"], Judged]] = {
    stage.__name__: stage for stage in (likes, clean, length, toxicity)
}
DEDUP_COLUMNS = ["id", "text", "likes"]


def warm_up(wanted: Iterable[str], settings: "Settings") -> None:
    """Have these stages load their kernels and tables, by giving them a row."""
    for stage in wanted:
        if stage in BY_PART:
            BY_PART[stage](make_table(ROW, 1, text="采风", kind="comment"), settings)


def dedup(
    batches: Sequence[Sequence[pa.Table]], settings: "Settings", settled: Sequence[pa.Table] = ()
) -> Iterator[Verdicts]:
    """Verdicts for each part of each batch, against the `settled` rows that earlier batches kept.

    Rows are taken by batch, most liked first, then in order of arrival.
    """
    parts = list(itertools.chain(*batches))
    if not parts:
        return
    rows = pa.concat_tables(part.select(DEDUP_COLUMNS) for part in [*settled, *parts])
    start = first = sum(map(len, settled))
    order = np.arange(len(rows))
    for size in (sum(map(len, batch)) for batch in batches):
        by_likes = pc.array_sort_indices(column(rows[start : start + size], "likes"), order="descending")
        order[start : start + size] = start + by_likes.to_numpy()
        start += size
    ids, texts = (rows[name].cast(pa.large_string()).combine_chunks() for name in ("id", "text"))
    found = settings.dedup.twins(texts.take(order), first)
    twins = np.empty_like(found)
    twins[order] = np.where(found < 0, -1, order[found])
    for part in parts:
        own = twins[first : first + len(part)]
        kept = pa.array(own, mask=own < 0)
        twin = (values.take(kept).cast(pa.string()) for values in (ids, texts))
        yield Verdicts.from_masks(pc.binary_join_element_wise(*twin, " "), duplicate=own >= 0)
        first += len(part)
