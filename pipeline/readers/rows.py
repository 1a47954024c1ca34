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
from caifeng.pipeline.readers import columns, likes
from caifeng.pipeline.readers.files import File, NothingToRead, log, shown
from caifeng.pipeline.readers.formats import open_sheets
from caifeng.pipeline.readers.inputs import open_files
from caifeng.pipeline.readers.options import NO_LIKES, ReadOptions
from caifeng.pipeline.readers.own_files import restored
from caifeng.pipeline.readers.parquet import frame_sheet
from caifeng.pipeline.readers.plans import Plan, cast_column, make_plan
from caifeng.pipeline.readers.sheet import WAYS_OUT, Block, Sheet
from caifeng.pipeline.schema import BROKEN, ROW, SCORED, Chunk, make_table, numbered

LONG_LINE = 80  # characters. Text that is mostly in longer lines gives few sentences unless it is split


@dataclass(frozen=True)
class Reading:
    """One file on its way in.

    `name` is the source of its rows, and holds only what the user typed. `path_shown`, and `note`, which
    says how the file is read, are for the terminal and must not be stored. `digest` is of the file's bytes,
    whatever the options; each table of a database has its own. `size` counts the rows where that is cheap.
    """

    name: str
    path_shown: str
    digest: str
    note: str
    size: int | None
    chunks: Iterator[Chunk]


def open_inputs(paths: Iterable[Path], options: ReadOptions, own: pa.Schema = ROW) -> Iterator[Reading]:
    """A reading for each file, for each file in a folder or archive, and for standard input, which is `-`.

    A file that caifeng wrote gives the columns of `own` that it has: those of ROW, or of SCORED.
    """
    for path in paths:
        passed: list[NothingToRead] = []
        found = False
        for file in open_files([path], options.encoding):
            try:
                reading = _reading(file, options, own)
            except NothingToRead as error:
                passed.append(error)
                continue
            found = True
            yield reading
        if passed and not found:
            raise passed[0]
        for cause in passed:
            log.warning(f"passed over: {cause}")


def _reading(file: File, options: ReadOptions, own: pa.Schema) -> Reading:
    wanted = [name for name in (options.text_column, options.likes_column) if name and name != NO_LIKES]
    sheets = open_sheets(file, options.format, wanted, options.keep_columns, options.table)
    if not sheets:
        raise CaifengError(f"{file.name} has no readable row. Check that it is the right file.")
    sheets, options = restored(sheets, options)
    plans = [make_plan(sheet, options, own) for sheet in sheets]
    for plan in plans:
        _warn_of_defaults(plan, options)
    note = "; ".join(plan.describe() for plan in plans)
    source, digest = options.source or file.source, sheets[0].digest or file.digest
    return Reading(source, file.name, digest, note, sheets[0].size, _chunks(file, plans, options))


def _warn_of_defaults(plan: Plan, options: ReadOptions) -> None:
    """Say so where an option may give a very different result."""
    sheet = plan.sheet
    if plan.kind != "comment" or "kind" in plan.roles:
        return
    if sheet.kind and not options.kind:
        sizes = list(map(len, sheet.sample(0)))
        if sum(size for size in sizes if size > LONG_LINE) > sum(sizes) / 2:
            log.warning(
                f"{sheet.name}: its lines are long, and comments are not split. "
                "If it is a book or articles, give --kind highlight."
            )
    if "likes" not in plan.roles and not options.likes_column and (counts := likes.other_counts(sheet)):
        log.warning(
            f"{sheet.name}: no likes column, so every row passes the likes stage. If the likes are in "
            f"one of these columns, name it with --likes-column: {columns.listed(sheet, counts)}"
        )


def read_frame(frame: Any, options: ReadOptions) -> pa.Table:
    """One row for each row of a DataFrame or Arrow table, or for each text of a list, tuple or Series.

    Likes that cannot be read are unknown.
    """
    plan = make_plan(frame_sheet(frame), options)
    if plan.numbered:
        columns.only(plan.sheet, list(plan.numbered), "text")
    rows = _rows(plan, next(plan.blocks()), options, options.source, None)[0]
    if options.likes_column and "likes" in plan.roles and rows["likes"].null_count == len(rows) > 0:
        raise _no_counts(plan)
    return rows


def read_strings(sheet: Sheet, roles: dict[str, int]) -> pa.Table:
    """Columns of a sheet as text, under these names. Broken rows are left out, with a warning."""
    schema = pa.schema(dict.fromkeys(roles, pa.string()))
    tables, broken = [schema.empty_table()], []
    for block in sheet.read(list(roles.values())):
        cells = [
            cast_column(sheet, at, cells) for at, cells in zip(roles.values(), block.columns, strict=True)
        ]
        tables.append(pa.table(cells, schema=schema))
        broken += [line for line, _ in block.faults]
    warn_broken(sheet.name, broken)
    return pa.concat_tables(tables)


def warn_broken(name: str, lines: list[int]) -> None:
    if lines:
        log.warning(f"{name}: set aside {len(lines):,} broken rows, the first at {name}:{min(lines)}")


def _rows(
    plan: Plan, block: Block, options: ReadOptions, source: str | None, origin: str | None
) -> tuple[pa.Table, pa.Array]:
    """The rows of a block, and for each the likes cell that could not be read, or null."""
    sheet, roles, size = plan.sheet, plan.roles, len(block.lines)
    cells = dict(zip(roles, block.columns[: len(roles)], strict=True))
    values: dict[str, Any] = {"kind": plan.kind, "source": source}
    if options.source:
        cells.pop("source", None)
    if origin and "origin" not in cells:
        values["origin"] = numbered(f"{origin}:", block.lines)
    values["text"] = cast_column(sheet, roles["text"], cells.pop("text")).fill_null("")
    unreadable = pa.nulls(size, pa.string())
    if (counts := cells.pop("likes", None)) is not None:
        if not pa.types.is_signed_integer(counts.type):
            counts = cast_column(sheet, roles["likes"], counts)
        values["likes"], bad = parse_likes(counts)
        if bad.true_count:
            unreadable = pc.if_else(bad, pc.utf8_slice_codeunits(counts, 0, 20), None)
    for name, column in cells.items():
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.equal(column, ""), None, column)
        values[name] = cast_column(sheet, roles[name], column, SCORED.field(name).type)
    if "kind" in cells:
        values["kind"] = options.kind or values["kind"].fill_null("comment")
    rows = make_table(SCORED if "toxicity" in cells else ROW, size, **values)
    for name, column in zip(options.keep_columns, block.columns[len(roles) :], strict=True):
        rows = rows.append_column(name, column)
    return rows, unreadable


def _chunk(plan: Plan, block: Block, options: ReadOptions, source: str, origin: str) -> Chunk:
    rows, unreadable = _rows(plan, block, options, source, origin)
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
        kind=plan.kind,
        source=source,
        origin=numbered(f"{origin}:", lines),
        reason=[fault.reason for _, fault in block.faults],
        detail=[fault.detail for _, fault in block.faults],
    )
    order = np.argsort([*block.lines[aside.to_numpy(zero_copy_only=False)], *lines], kind="stable")
    return Chunk(rows.filter(pc.invert(aside)), pa.concat_tables([judged, unread]).take(order))


def _chunks(file: File, plans: list[Plan], options: ReadOptions) -> Iterator[Chunk]:
    kept, first = 0, ""
    reasons: Counter[str] = Counter()
    for number, plan in enumerate(plans, 1):
        origin = file.origin if len(plans) == 1 else f"{file.origin}/{number}"
        before, counts = kept + reasons["bad_likes"], 0
        for block in plan.blocks():
            chunk = _chunk(plan, block, options, options.source or file.source, origin)
            kept += len(chunk.rows)
            counts += len(chunk.rows) - chunk.rows["likes"].null_count
            reasons.update(chunk.broken["reason"].to_pylist())
            for row in chunk.broken.slice(0, 1).to_pylist():
                place = row["origin"].replace(origin, plan.sheet.name, 1)
                first = first or shown(f"{place}, {row['detail'] or row['reason']}")
            yield chunk
        if kept + reasons["bad_likes"] > before and not counts and _needs_counts(plan, options):
            raise _no_counts(plan)
    if reasons["invalid_bytes"] > kept:
        raise file.undecodable()
    # An earlier stage may have kept nothing, and that is a result.
    if not kept and (+reasons or "id" not in plans[0].roles):
        raise _no_rows(file, +reasons, first)


def _needs_counts(plan: Plan, options: ReadOptions) -> bool:
    """Likes judge only comments. In caifeng's own files, and a Parquet column `likes`, nulls mean unknown."""
    if "likes" not in plan.roles:
        return False
    typed = plan.sheet.about == "Parquet" and plan.sheet.names[plan.roles["likes"]] == "likes"
    return options.likes_column is not None or not (plan.kind != "comment" or "kind" in plan.roles or typed)


def _no_counts(plan: Plan) -> CaifengError:
    column = columns.listed(plan.sheet, [plan.roles["likes"]])
    return CaifengError(
        f"{plan.sheet.name} has no count in its likes column {column}. "
        f"Name another with --likes-column, or give --likes-column {NO_LIKES} to read it without likes."
    )


def _no_rows(file: File, reasons: Counter[str], first: str) -> CaifengError:
    counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    found = f" ({counts}; first: {first})" if reasons else ""
    usual = max(reasons, key=reasons.__getitem__, default="")
    way_out = WAYS_OUT.get(usual, "Check that it is the right file.")
    return CaifengError(f"{file.name} has no readable row{found}. {way_out}")
