"""From sheets to rows of the project's schema."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.counts import parse_likes
from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.files import File, log, open_files, shown
from caifeng.pipeline.readers.formats import open_sheets
from caifeng.pipeline.readers.options import ReadOptions
from caifeng.pipeline.readers.parquet import frame_sheet
from caifeng.pipeline.readers.sheet import Block, Sheet
from caifeng.pipeline.schema import BROKEN, KINDS, ROW, SCORED, Chunk, make_table, numbered

Plan = dict[str, int]  # which column of a sheet fills which column of ROW


@dataclass(frozen=True)
class Reading:
    """One file on its way in.

    `name` is the source of its rows, and holds only what the user typed. `path_shown`, and `note`, which
    says how the file is read, are for the terminal and must not be stored. `digest` is of the file's bytes,
    whatever the options. `size` counts the rows where that is cheap.
    """

    name: str
    path_shown: str
    digest: str
    note: str
    size: int | None
    chunks: Iterator[Chunk]


def open_inputs(paths: Iterable[Path], options: ReadOptions, own: pa.Schema = ROW) -> Iterator[Reading]:
    """A reading for each file, for each file in a folder, and for standard input, whose path is `-`.

    A file that caifeng wrote gives the columns of `own` that it has: those of ROW, or of SCORED.
    """
    wanted = [name for name in (options.text_column, options.likes_column) if name]
    for file in open_files(paths, options.encoding):
        sheets = open_sheets(file, options.format, wanted, options.keep_columns)
        plans = [(sheet, _plan(sheet, options, own)) for sheet in sheets]
        if not plans:
            raise CaifengError(f"{file.name} has no readable row. Check that it is whole, or give --format.")
        for sheet in sheets:
            _kept(sheet, options)  # a wrong name is refused before any row is read
        note = "; ".join(_describe(sheet, plan) for sheet, plan in plans)
        source = options.source or file.source
        yield Reading(source, file.name, file.digest, note, sheets[0].size, _chunks(file, plans, options))


def read_frame(frame: Any, options: ReadOptions) -> pa.Table:
    """One row for each row of a DataFrame or Arrow table, or for each text of a list, tuple or Series.

    Likes that cannot be read are unknown.
    """
    sheet = frame_sheet(frame)
    plan = _plan(sheet, options)
    block = next(sheet.read(list(plan.values()), _kept(sheet, options)))
    return _rows(sheet, plan, block, options, options.source, None)[0]


def _kept(sheet: Sheet, options: ReadOptions) -> list[int]:
    return [columns.named(sheet, name) for name in options.keep_columns]


def read_strings(sheet: Sheet, plan: Plan) -> pa.Table:
    schema = pa.schema(dict.fromkeys(plan, pa.string()))
    tables, broken = [schema.empty_table()], []
    for block in sheet.read(list(plan.values())):
        cells = [
            cast_column(sheet, at, cells) for at, cells in zip(plan.values(), block.columns, strict=True)
        ]
        tables.append(pa.table(cells, schema=schema))
        broken += [line for line, _ in block.faults]
    warn_broken(sheet.name, broken)
    return pa.concat_tables(tables)


def warn_broken(name: str, lines: list[int]) -> None:
    if lines:
        log.warning(f"{name}: set aside {len(lines):,} broken rows, the first at {name}:{min(lines)}")


def _plan(sheet: Sheet, options: ReadOptions, own: pa.Schema = ROW) -> Plan:
    if sheet.kind:
        return {name: at for at, name in enumerate(sheet.names)}
    if set(ROW.names) <= set(sheet.names):
        chosen = {"text": options.text_column, "likes": options.likes_column}
        return {
            name: columns.named(sheet, chosen.get(name) or name) for name in own.names if name in sheet.names
        }
    text, likes = (
        columns.find_text(sheet, options.text_column),
        columns.find_likes(sheet, options.likes_column),
    )
    plan = {"text": text} if likes is None else {"text": text, "likes": likes}
    # Other people's files use this name for other things.
    if "kind" in sheet.names and set(sheet.sample(at := sheet.names.index("kind"))) <= set(KINDS):
        plan["kind"] = at
    return plan


def _describe(sheet: Sheet, plan: Plan) -> str:
    if sheet.kind:
        return sheet.about
    likes = (
        f"likes from column {columns.listed(sheet, [plan['likes']])}"
        if "likes" in plan
        else "no likes column"
    )
    return f"{sheet.about}, text from column {columns.listed(sheet, [plan['text']])}, {likes}"


def cast_column(sheet: Sheet, at: int, cells: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
    try:
        return cells.cast(kind or pa.string(), safe=not pa.types.is_timestamp(cells.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CaifengError(
            f"{sheet.name}: column {columns.listed(sheet, [at])} cannot be read as {kind or 'text'}. "
            "Choose another column, or convert this one."
        ) from None


def _rows(
    sheet: Sheet, plan: Plan, block: Block, options: ReadOptions, source: str | None, origin: str | None
) -> tuple[pa.Table, pa.Array]:
    """The rows of a block, and for each the likes cell that could not be read, or null."""
    size = len(block.lines)
    cells = dict(zip(plan, block.columns[: len(plan)], strict=True))
    values: dict[str, Any] = {"kind": options.kind or sheet.kind or "comment", "source": source}
    if options.source:
        cells.pop("source", None)
    if origin and "origin" not in cells:
        values["origin"] = numbered(f"{origin}:", block.lines)
    values["text"] = cast_column(sheet, plan["text"], cells.pop("text")).fill_null("")
    unreadable = pa.nulls(size, pa.string())
    if (likes := cells.pop("likes", None)) is not None:
        likes = likes if pa.types.is_signed_integer(likes.type) else cast_column(sheet, plan["likes"], likes)
        values["likes"], bad = parse_likes(likes)
        if bad.true_count:
            unreadable = pc.if_else(bad, pc.utf8_slice_codeunits(likes, 0, 20), None)
    for name, column in cells.items():
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.equal(column, ""), None, column)
        values[name] = cast_column(sheet, plan[name], column, SCORED.field(name).type)
    if "kind" in cells:
        values["kind"] = options.kind or values["kind"].fill_null("comment")
    rows = make_table(SCORED if "toxicity" in cells else ROW, size, **values)
    for name, column in zip(options.keep_columns, block.columns[len(plan) :], strict=True):
        rows = rows.append_column(name, column)
    return rows, unreadable


def _chunk(sheet: Sheet, plan: Plan, block: Block, options: ReadOptions, source: str, origin: str) -> Chunk:
    rows, unreadable = _rows(sheet, plan, block, options, source, origin)
    text = rows["text"]
    empty = pc.or_(pc.equal(pc.binary_length(text), 0), pc.utf8_is_space(text)).combine_chunks()
    aside = pc.or_(empty, unreadable.is_valid())
    if not aside.true_count and not block.faults:
        return Chunk(rows)
    reasons = pc.if_else(empty, "empty", "bad_likes").filter(aside)
    details = pc.if_else(empty, None, unreadable).filter(aside)
    judged = pa.table([*rows.select(ROW.names).filter(aside).columns, reasons, details], schema=BROKEN)
    lines = [line for line, _ in block.faults]
    unread = make_table(
        BROKEN,
        len(lines),
        text="",
        kind=options.kind or sheet.kind or "comment",
        source=source,
        origin=numbered(f"{origin}:", lines),
        reason=[fault.reason for _, fault in block.faults],
        detail=[fault.detail for _, fault in block.faults],
    )
    order = np.argsort([*block.lines[aside.to_numpy(zero_copy_only=False)], *lines], kind="stable")
    return Chunk(rows.filter(pc.invert(aside)), pa.concat_tables([judged, unread]).take(order))


def _chunks(file: File, plans: list[tuple[Sheet, Plan]], options: ReadOptions) -> Iterator[Chunk]:
    kept, first = 0, ""
    reasons: Counter[str] = Counter()
    for number, (sheet, plan) in enumerate(plans, 1):
        origin = file.origin if len(plans) == 1 else f"{file.origin}/{number}"
        for block in sheet.read(list(plan.values()), _kept(sheet, options)):
            chunk = _chunk(sheet, plan, block, options, options.source or file.source, origin)
            kept += len(chunk.rows)
            reasons.update(chunk.broken["reason"].to_pylist())
            for row in chunk.broken.slice(0, 1).to_pylist():
                first = first or shown(
                    f"{row['origin'].replace(origin, sheet.name, 1)}, {row['detail'] or row['reason']}"
                )
            yield chunk
    if reasons["invalid_bytes"] > kept:
        raise file.undecodable()
    # An earlier stage may have kept nothing, and that is a result.
    if not kept and (reasons or "id" not in plans[0][1]):
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        found = f" ({counts}; first: {first})" if reasons else ""
        raise CaifengError(
            f"{file.name} has no readable row{found}. Check it, or give --format or the columns."
        )
