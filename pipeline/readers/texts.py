"""Readers for when every row matters: they refuse a row that they cannot read, and never skip it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.readers import columns, json_values, pairs
from caifeng.pipeline.readers.files import SURROGATE, File
from caifeng.pipeline.readers.formats import open_sheets
from caifeng.pipeline.readers.inputs import open_files
from caifeng.pipeline.readers.options import ReadOptions
from caifeng.pipeline.readers.plans import cast_column, find_texts
from caifeng.pipeline.readers.rows import warn_broken
from caifeng.pipeline.readers.sheet import WAYS_OUT, Block, Fault, Sheet

DEFAULTS = ReadOptions()
HOLD_NO_TEXT = frozenset({"repeated_header", "total", "not_a_row", "not_a_highlight", "extended"})
# The keys and columns under which evaluation sets hold what is said. `source` counts only beside `target`.
SAID = frozenset().union(
    *columns.CONTEXT,
    *columns.RESPONSE,
    *columns.TEXT[:1],
    pairs.TURN_LISTS,
    ("value", "earlier", "history", "chosen", "rejected", "reference", "choice", "option", "candidate"),
) - {"source"}
NOT_SPEAKERS = ("system", "developer", "tool")


def read_columns(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    options: ReadOptions = DEFAULTS,
    *,
    skip_broken: bool = False,
) -> pa.Table:
    """The named columns of any importable table, as text. Empty cells and absent optional columns give ""."""
    names = [*required, *optional]
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    tables = [schema.empty_table()]
    for file in open_files([path], options.encoding):
        for sheet in open_sheets(file, options.format, names, table=options.table):
            found = {name: columns.named(sheet, name) for name in required}
            found |= {name: at for name in optional if (at := columns.find_named(sheet, name)) is not None}
            for block in _blocks(sheet, list(found.values()), skip_broken):
                cells = dict.fromkeys(names, pa.repeat("", len(block.lines)))
                for (name, at), column in zip(found.items(), block.columns, strict=True):
                    cells[name] = cast_column(sheet, at, column).fill_null("")
                tables.append(pa.table(cells, schema=schema))
    return pa.concat_tables(tables)


def read_texts(paths: Iterable[Path], options: ReadOptions = DEFAULTS) -> list[str]:
    """The texts that an import would read, whatever the likes are."""
    return [text for file in open_files(paths, options.encoding) for text in _file_texts(file, options)]


def read_all_texts(path: Path) -> list[str]:
    """Every distinct turn in every split of an evaluation set, or the texts of a file of sentences."""
    texts: list[str] = []
    files = list(open_files([path], None))
    while files:
        file = files.pop(0)
        if pairs.SIDE.fullmatch(file.path.name):
            said = [line for side in pairs.find_sides(file, files, None) for line in _turns(side, "blocks")]
        else:
            said = list(_turns(file, pairs.find_layout(file)))
        said = [text.strip() for text in said if text.strip()] or _file_texts(file, DEFAULTS)
        texts += pairs.join_words([pa.chunked_array([said], pa.string())])[0].to_pylist()
    return list(dict.fromkeys(texts))


def _unreadable(name: str, line: int, fault: Fault) -> CaifengError:
    cause = fault.detail or fault.reason.replace("_", " ")
    way_out = WAYS_OUT.get(fault.reason, "Mend or remove that row.")
    return CaifengError(f"{name}:{line} cannot be read ({cause}). {way_out}")


def _blocks(sheet: Sheet, chosen: list[int], skip_broken: bool = False) -> Iterator[Block]:
    skipped: list[int] = []
    for block in sheet.read(chosen):
        lost = [(line, fault) for line, fault in block.faults if fault.reason not in HOLD_NO_TEXT]
        if lost and not skip_broken:
            raise _unreadable(sheet.name, *min(lost))
        skipped += [line for line, _ in lost]
        yield block
    warn_broken(sheet.name, skipped)


def _file_texts(file: File, options: ReadOptions) -> list[str]:
    texts: list[str] = []
    wanted = [options.text_column] if options.text_column else []
    for sheet in open_sheets(file, options.format, wanted, table=options.table):
        chosen = [0] if sheet.kind else find_texts(sheet, options.text_column)
        for block in _blocks(sheet, chosen):
            for at, column in zip(chosen, block.columns, strict=True):
                cells = cast_column(sheet, at, column).drop_null().to_pylist()
                texts += [cell for cell in cells if cell.strip()]
    if not texts:
        raise CaifengError(f"{file.name} holds no text. Check that it is the right file.")
    return texts


def _turns(file: File, layout: str) -> Iterator[str]:
    if layout in pairs.LAYOUTS:
        for line, turns in pairs.line_dialogues(file, layout, wrong_replies=True):
            if turns is None:
                raise _unreadable(file.name, line, Fault("not_a_dialogue", "it holds no pair of turns"))
            yield from _decoded(file, line, turns)
    elif layout in ("json", "jsonl"):
        for line, value in json_values.values(file, lines=layout == "jsonl"):
            if isinstance(value, Fault):
                raise _unreadable(file.name, line, value)
            yield from _decoded(file, line, list(_said_in(value, spoken=True)))
    elif layout != "text":
        for sheet in open_sheets(file, layout, ()):
            chosen = [at for at, name in enumerate(sheet.names) if _is_said(name, sheet.names)]
            for block in _blocks(sheet, chosen or columns.prose_columns(sheet) or [0]):
                yield from _said_in([column.to_pylist() for column in block.columns], spoken=True)


def _decoded(file: File, line: int, texts: list[str]) -> list[str]:
    if SURROGATE.search("".join(texts)):
        raise _unreadable(file.name, line, Fault("invalid_bytes"))
    return texts


@lru_cache(1000)
def _names_speech(name: str) -> bool:
    name = columns.plain(name)
    return name in SAID or name.removesuffix("s") in SAID


def _is_said(name: str, beside: Iterable[str]) -> bool:
    return _names_speech(name) or (name == "source" and "target" in beside)


def _said_in(value: Any, *, spoken: bool) -> Iterator[str]:
    """The strings under keys that name speech. Lists within lists are dialogues under any key."""
    if isinstance(value, str) and spoken:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _said_in(item, spoken=spoken or isinstance(item, list))
    elif isinstance(value, dict) and (value.get("role") or value.get("from")) not in NOT_SPEAKERS:
        for key, item in value.items():
            yield from _said_in(item, spoken=_is_said(key, value))
