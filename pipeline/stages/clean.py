"""The clean stage. It rewrites the text, and may split a highlight into several rows."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.cleaner import Cleaned
from caifeng.filters.verdicts import Verdicts
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.stages.funnel import Judged
from caifeng.pipeline.stages.stage import Input, Setup, Stage, source_groups
from caifeng.pipeline.storage.signatures import Code, sign_fields


def _judge(parts: Sequence[Input], setup: Setup) -> Iterator[Judged]:
    """Arrow compiles each pattern anew at every call, so the parts are cleaned in one."""
    tables = [part.read() for part in parts]
    together = pa.concat_tables(rows.select(["text", "kind", "source"]) for rows in tables)
    cleaned = clean_rows(together, setup.settings)
    starts = itertools.accumulate(map(len, tables), initial=0)
    for rows, (start, stop) in zip(tables, itertools.pairwise(starts), strict=True):
        yield _judged(rows, cleaned.of_rows(start, stop))


def clean_rows(rows: pa.Table, settings: Settings) -> Cleaned:
    """A highlight is split if it is longer than `length` allows for its source."""
    highlights = np.asarray(pc.equal(rows["kind"], "highlight"))
    limits = np.full(len(rows), settings.length.max_chars)
    for own, theirs in source_groups(rows, settings):
        limits[own & highlights] = theirs.length.max_chars
    if (limits == settings.length.max_chars).all():
        return settings.clean.apply(rows["text"], highlights, settings.length.max_chars)
    outputs = []
    for limit in np.unique(limits).tolist():
        places = np.flatnonzero(limits == limit)
        some = settings.clean.apply(rows["text"].take(places), highlights[places], limit)
        outputs.append(pa.table({"row": places[some.rows], "text": some.texts} | vars(some.verdicts)))
    merged = pa.concat_tables(outputs).sort_by("row")
    verdicts = Verdicts(column(merged, "reasons"), column(merged, "details"))
    return Cleaned(merged["row"].to_numpy(), column(merged, "text"), verdicts)


def _judged(rows: pa.Table, cleaned: Cleaned) -> Judged:
    """A rejected row keeps the text that it came with, unless it is a piece of a longer one."""
    sizes = np.bincount(cleaned.rows, minlength=len(rows))
    is_piece = sizes[cleaned.rows] > 1
    dropped = np.asarray(cleaned.verdicts.reasons.is_valid())
    originals = column(rows, "text").take(cleaned.rows[dropped & ~is_piece])
    if pieces := len(cleaned.rows) - len(rows):
        # Without the text, or each piece would get a copy of the whole.
        rows = with_columns(rows, text=None).take(cleaned.rows)
        numbers = np.arange(len(cleaned.rows)) - (sizes.cumsum() - sizes)[cleaned.rows] + 1
        suffixes = pa.array(numbers, mask=~is_piece).cast(pa.string())
        rows = with_columns(
            rows, id=pc.binary_join_element_wise(rows["id"], suffixes, "-", null_handling="skip")
        )
    judged = Judged.of(with_columns(rows, text=cleaned.texts), cleaned.verdicts, pieces=pieces)
    texts = pc.replace_with_mask(column(judged.rejected, "text"), pa.array(~is_piece[dropped]), originals)
    return judged._replace(rejected=with_columns(judged.rejected, text=texts))


def _signature(setup: Setup, kinds: Sequence[str]) -> object:
    settings = setup.settings
    return sign_fields(settings.clean), settings.length.max_chars if "highlight" in kinds else None


CLEAN = Stage(
    name="clean",
    judge=_judge,
    code=Code(("filters.clean", "pipeline.stages.clean"), ("opencc",)),
    signature=_signature,
    rewrites=True,
)
