"""What caifeng adds to the files of a stand-alone stage, so that the next stage reads the same rows back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.readers.files import shown
from caifeng.pipeline.readers.options import KEPT_COLUMNS, OWN_COLUMNS, ReadOptions
from caifeng.pipeline.readers.sheet import Block, Sheet
from caifeng.pipeline.schema import ROW

FORMULA = "[-=+@－＝＋＠]"
MONTH = r"(?:\d+[ /-]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /.-]?\d*(?:[ /,-]+\d+)?"
NUMBER = r"[($¥￥.]?\p{Nd}[-\p{Nd}\s.,:/%)+eapm年月日时分秒]*"
# Text that a spreadsheet would take for a formula, an error, a number, a date or a truth value.
MISREAD = rf"(?i)^('*(?:{FORMULA}|\s|#[a-z/0]+[!?]?$|(?:{NUMBER}|{MONTH}|true|false)$))"
# Where Excel splits CSV on semicolons, it ignores our quotes, and these start a cell.
BREAK, INNER_FORMULA = r"([;\r\n])", rf"""('*[ \t"]*{FORMULA})"""


def guarded(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """With an apostrophe before whatever a spreadsheet would not read from CSV as text."""
    texts = pc.replace_substring_regex(texts, BREAK + INNER_FORMULA, r"\1'\2")
    return pc.if_else(is_misread(texts), pc.binary_replace_slice(texts, 0, 0, "'"), texts)


def is_misread(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(texts, MISREAD)


def unguarded(texts: pa.Array) -> pa.Array:
    added = pc.and_(pc.starts_with(texts, "'"), is_misread(texts))
    texts = pc.if_else(added, pc.utf8_slice_codeunits(texts, 1), texts)
    return pc.replace_substring_regex(texts, f"{BREAK}'{INNER_FORMULA}", r"\1\2")


def with_kept_listed(rows: pa.Table) -> pa.Table:
    """With a column that names the user's columns and their types. Only those are carried on unasked."""
    types = {field.name: _type_name(field.type) for field in rows.schema if field.name not in OWN_COLUMNS}
    if not types:
        return rows
    return rows.append_column(KEPT_COLUMNS, pa.repeat(json.dumps(types, ensure_ascii=False), len(rows)))


def restored(sheets: list[Sheet], options: ReadOptions) -> tuple[list[Sheet], ReadOptions]:
    """The sheets as they were before caifeng wrote them, and options that keep the columns that they list."""
    found = list(map(_restored, sheets))
    listed = [name for _, names in found for name in names if all(name in one.names for one, _ in found)]
    return [sheet for sheet, _ in found], replace(options, keep_columns=(*options.keep_columns, *listed))


def _restored(sheet: Sheet) -> tuple[Sheet, list[str]]:
    if not set(ROW.names) <= set(sheet.names):
        return sheet, []
    if is_csv := sheet.about.startswith("CSV"):
        sheet = replace(sheet, names=unguarded(pa.array(sheet.names)).to_pylist())
    types = _listed(sheet)

    def cells(at: int, column: pa.Array) -> pa.Array:
        if column.type != pa.string():
            return column
        column = unguarded(column) if is_csv else column
        return _typed(sheet, at, column, types[sheet.names[at]]) if sheet.names[at] in types else column

    def blocks(chosen: Sequence[int], kept: Sequence[int]) -> Iterator[Block]:
        # The list gives the types, so the reader need not find them.
        asked = ([*chosen, *kept], []) if {sheet.names[at] for at in kept} <= types.keys() else (chosen, kept)
        for block in sheet.read(*asked):
            yield block._replace(columns=list(map(cells, [*chosen, *kept], block.columns)))

    return replace(sheet, blocks=blocks), list(types)


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return ", ".join(filter(None, [f"timestamp[{kind.unit}]", kind.tz]))
    exact = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind in (pa.bool_(), pa.date32())
    return str(kind) if exact else "string"


def _named_type(name: str) -> pa.DataType:
    alias, _, zone = name.partition(", ")
    kind = pa.type_for_alias(alias)
    return pa.timestamp(kind.unit, zone) if zone else kind


def _listed(sheet: Sheet) -> dict[str, pa.DataType]:
    """The columns that the sheet lists as kept, less those that have been deleted since."""
    if KEPT_COLUMNS not in sheet.names:
        return {}
    block = next(sheet.read([sheet.names.index(KEPT_COLUMNS)]), None)
    lists = filter(None, block.columns[0].unique().to_pylist() if block else [])
    try:
        types = {name: _named_type(kind) for cell in lists for name, kind in json.loads(cell).items()}
    except (ValueError, TypeError, AttributeError):
        raise CaifengError(
            f"{sheet.name}: column {KEPT_COLUMNS} is not as caifeng wrote it. Delete it, and name your "
            "columns with --keep-column."
        ) from None
    return {name: kind for name, kind in types.items() if name in sheet.names and name not in OWN_COLUMNS}


def _typed(sheet: Sheet, at: int, texts: pa.Array, kind: pa.DataType) -> pa.Array:
    try:
        return pc.if_else(pc.equal(texts, ""), None, texts).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CaifengError(
            f"{sheet.name}: column {shown(sheet.names[at])} no longer holds only {kind}. Mend it, or delete "
            f"{KEPT_COLUMNS} and name your columns with --keep-column."
        ) from None
