"""Dialogue files, as pairs of a context and its response."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.readers import columns, json_values, limits
from caifeng.pipeline.readers.details import DETAILS, details_of, find_details, with_lists_as_lines
from caifeng.pipeline.readers.files import COMPRESSED, SURROGATE, File
from caifeng.pipeline.readers.formats import find_format, open_sheets
from caifeng.pipeline.readers.inputs import open_files
from caifeng.pipeline.readers.options import ReadOptions
from caifeng.pipeline.readers.rows import read_strings, warn_broken
from caifeng.pipeline.readers.sheet import Sheet

LAYOUTS = ("blocks", "bars", "tabs", "labelled", "parallel")
PAIR_FORMATS = ("parquet", "arrow", "csv", "tsv", "excel", "json", "jsonl", *LAYOUTS)
PAIRS = pa.schema({"context": pa.string(), "response": pa.string()})
DETAILED = pa.schema(dict.fromkeys([*PAIRS.names, *DETAILS], pa.string()))
TURN_LISTS = (
    "messages",
    "conversations",
    "conversation",
    "dialog",
    "dialogue",
    "turns",
    "utterances",
    "content",
)
BOT_MARKUP = re.compile(r"(?:\{(?:br|r[+-]|face:\d+)\})+")  # Qingyun's line breaks, moods and faces
PARTNERS = {"post": "response", "src": "tgt"}
SIDE = re.compile(rf"(.*[._-])(post|response|src|tgt)((?:\.txt)?{COMPRESSED})")

Dialogue = tuple[int, list[str] | None]  # its line, and its turns unless it is broken


def read_pairs(
    paths: Iterable[Path], format: str | None = None, encoding: str | None = None, *, details: bool = False
) -> pa.Table:
    """Every turn with the one before it, in the columns `context` and `response`, and if asked `DETAILS`."""
    if format not in (None, *PAIR_FORMATS):
        raise CaifengError(f"{format!r} is not a dialogue format. Choose from {', '.join(PAIR_FORMATS)}.")
    try:
        files = list(open_files(paths, ReadOptions(encoding=encoding).encoding))
    except ValueError as error:
        raise CaifengError(str(error)) from None
    tables = [(DETAILED if details else PAIRS).empty_table()]
    while files:
        file = files.pop(0)
        if format == "parallel" or (format is None and SIDE.fullmatch(file.path.name)):
            table = _parallel(*find_sides(file, files, encoding))
        else:
            table = _read_file(file, format or find_layout(file), details)
        sides = [pc.utf8_trim_whitespace(table[name]) for name in PAIRS.names]
        table = _with_sides(table, sides).filter(pc.and_(*(pc.not_equal(side, "") for side in sides)))
        if not len(table):
            raise CaifengError(f"{file.name} holds no pair of turns. Check it, or give --format.")
        tables.append(_with_sides(table, join_words(table.columns[:2])))
    table = _stacked(tables)
    return (
        pa.table([column.fill_null("") for column in table.columns], table.column_names) if details else table
    )


def _stacked(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([PAIRS.empty_table(), *tables], promote_options="default")


def _with_sides(table: pa.Table, sides: list[pa.ChunkedArray]) -> pa.Table:
    return pa.table([*sides, *table.columns[2:]], table.column_names)


def find_layout(file: File) -> str:
    """The dialogue format of a file, or `text` if its lines do not pair up."""
    format = find_format(file, ())
    if format not in ("csv", "text"):
        return format
    if format == "csv" and _plan(open_sheets(file, format, ())[0]):
        return format
    head = [line.strip() for line in file.head]
    lines = [line for line in head if line]
    for layout, pattern in {"labelled": r"[01]\t.*\t", "bars": r".* \| ", "tabs": r".*\t"}.items():
        if sum(bool(re.match(pattern, line)) for line in lines) > 0.8 * len(lines):
            return layout
    if format == "text" and ("E" in lines or "\n\n" in "\n".join(head).strip()):
        return "blocks"
    return format


def _read_file(file: File, format: str, details: bool) -> pa.Table:
    if format == "text":
        raise CaifengError(
            f"{file.name} does not show how its lines pair up. Give --format, one of {', '.join(LAYOUTS)}."
        )
    if format in LAYOUTS:
        return _pair_up(file, line_dialogues(file, format))
    if format in ("json", "jsonl"):
        values = partial(json_values.values, file, lines=format == "jsonl")
        if any(_turn_lists(next((value for _, value in values() if isinstance(value, list | dict)), None))):
            return _pair_up(file, _json_dialogues(values()))
    return _stacked(_read_sheet(sheet, details) for sheet in open_sheets(file, format, ()))


def _plan(sheet: Sheet) -> dict[str, int]:
    context, response = columns.first(sheet, columns.CONTEXT), columns.first(sheet, columns.RESPONSE)
    if context is not None and response is not None:
        return {"context": context, "response": response}
    roles = {
        "dialogue": columns.DIALOGUE,
        "text": columns.TEXT,
        "speaker": columns.SPEAKER,
        "turn": columns.TURN,
    }
    found = {role: at for role, names in roles.items() if (at := columns.first(sheet, names)) is not None}
    return found if {"dialogue", "text"} <= found.keys() else {}


def _read_sheet(sheet: Sheet, details: bool) -> pa.Table:
    plan = _plan(sheet)
    if not plan and not sheet.headed and len(sheet.names) == 2:
        plan = {"context": 0, "response": 1}
    if not plan:
        for at in (at for at, name in enumerate(sheet.names) if name in TURN_LISTS):
            cells = (cell for block in sheet.read([at]) for cell in block.columns[0].to_pylist())
            table = _pair_up(
                sheet, ((n, turns) for n, cell in enumerate(cells, 1) for turns in _turn_lists(cell))
            )
            if len(table):
                return table
        raise CaifengError(
            f"{sheet.name} needs the columns context and response, or dialogue_id and text. "
            f"Its columns are: {columns.listed(sheet)}."
        )
    table = (
        read_strings(with_lists_as_lines(sheet), plan | find_details(sheet))
        if details
        else read_strings(sheet, plan)
    )
    if not len(table):
        return PAIRS.empty_table()
    if "context" in plan:
        return _beside(table["context"], table["response"], table if details else None)
    return _pair_rows(table, details)


def _beside(contexts: pa.ChunkedArray, responses: pa.ChunkedArray, rows: pa.Table | None) -> pa.Table:
    """The pairs, with the details of these rows."""
    details = {} if rows is None else details_of(rows)
    more = {name: pa.array(cells, pa.string()) for name, cells in details.items()}
    return pa.table({"context": contexts, "response": responses} | more)


def _pair_rows(table: pa.Table, details: bool) -> pa.Table:
    """From a table with one turn in each row."""
    keys = {"dialogue": pc.dictionary_encode(table["dialogue"].combine_chunks()).indices}
    if "turn" in table.column_names:
        keys["turn"] = pc.utf8_lpad(table["turn"], 12, "0")
    table = table.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))
    paired = pc.equal(table["dialogue"][:-1], table["dialogue"][1:])
    if "speaker" in table.column_names:
        paired = pc.and_(paired, pc.not_equal(table["speaker"][:-1], table["speaker"][1:]).fill_null(True))
    return _beside(table["text"][:-1], table["text"][1:], table[1:] if details else None).filter(paired)


def _json_dialogues(values: Iterator[tuple[int, Any]]) -> Iterator[Dialogue]:
    for line, value in values:
        found = list(_turn_lists(value))
        yield from ((line, turns) for turns in found) if found else [(line, None)]


def _turn_lists(value: Any) -> Iterator[list[str]]:
    """The dialogues in a JSON value. Of a file that holds its own splits, only `train` is taken."""
    if isinstance(value, dict):
        key = next((key for key in (*TURN_LISTS, "train", "data") if isinstance(value.get(key), list)), None)
        if key in TURN_LISTS and all(isinstance(turn, str) or _said(turn) for turn in value[key][:1]):
            yield from _runs(value[key])
        elif key:
            yield from _turn_lists(value[key])
    elif isinstance(value, list) and value and (isinstance(value[0], str) or _speaker(value[0])):
        yield from _runs(value)
    elif isinstance(value, list):
        for item in value:
            yield from _turn_lists(item)


def _said(turn: Any) -> str:
    if isinstance(turn, dict):
        turn = next(
            (turn[key] for key in ("content", "value", "text", "message", "utterance") if key in turn), ""
        )
    return turn if isinstance(turn, str) else ""


def _speaker(turn: Any) -> Any:
    return turn.get("role") or turn.get("from") or turn.get("speaker") if isinstance(turn, dict) else None


def _runs(turns: list[Any]) -> Iterator[list[str]]:
    """The stretches of a dialogue in which the speakers take turns."""
    run: list[str] = []
    last = None
    for turn in turns:
        speaker = _speaker(turn)
        if speaker and speaker == last:
            yield run
            run = []
        if speaker not in ("system", "developer", "tool"):
            run.append(_said(turn))
            last = speaker
    yield run


def line_dialogues(file: File, layout: str, *, wrong_replies: bool = False) -> Iterator[Dialogue]:
    return _blocks(file) if layout == "blocks" else _split_lines(file, layout, wrong_replies)


def _blocks(file: File) -> Iterator[Dialogue]:
    marked = any(line.strip() == "E" for line in file.head[:2])  # E opens a dialogue, and M a turn
    lines = enumerate((line.strip() for line in file.lines()), 1)
    for gap, group in groupby(lines, lambda item: item[1] == ("E" if marked else "")):
        if not gap:
            numbers, turns = zip(*group, strict=True)
            yield numbers[0], [turn.removeprefix("M") if marked else turn for turn in turns]


def _split_lines(file: File, layout: str, wrong_replies: bool) -> Iterator[Dialogue]:
    for number, line in enumerate(file.lines(), 1):
        turns = BOT_MARKUP.sub(" ", line).split(" | ", 1) if layout == "bars" else line.split("\t")
        label = turns.pop(0) if layout == "labelled" else "1"
        if line.strip() and (wrong_replies or label != "0"):  # 0 marks a wrong reply
            yield number, turns if len(turns) > 1 and label in ("0", "1") else None


def find_sides(file: File, others: list[File], encoding: str | None) -> tuple[File, File]:
    """The file of contexts and the file of responses. The partner is taken out of `others`."""
    side = SIDE.fullmatch(file.path.name)
    if not side:
        if not others:
            raise CaifengError(f"{file.name} has no partner. Name the contexts' file, then the responses'.")
        return file, others.pop(0)
    names = PARTNERS | {response: context for context, response in PARTNERS.items()}
    path = file.path.with_name(side[1] + names[side[2]] + side[3])
    partner = next((other for other in others if other.path == path), None)
    if partner:
        others.remove(partner)
    elif not path.is_file():
        raise CaifengError(f"{file.name} pairs line by line with {path.name}, which is missing. Add it.")
    partner = partner or File(path, path.name, encoding)
    return (file, partner) if side[2] in PARTNERS else (partner, file)


def _parallel(contexts: File, responses: File) -> pa.Table:
    left, right = list(contexts.lines()), list(responses.lines())
    for shorter, longer in ((left, right), (right, left)):
        while len(longer) > len(shorter) and not longer[-1].strip():
            longer.pop()
    if len(left) != len(right):
        raise CaifengError(
            f"{contexts.name} has {len(left):,} lines but {responses.name} has {len(right):,}. "
            "They must pair line by line."
        )
    return _pair_up(contexts, enumerate(map(list, zip(left, right, strict=True)), 1))


def _pair_up(file: File | Sheet, dialogues: Iterable[Dialogue]) -> pa.Table:
    pairs: list[tuple[str, str]] = []
    broken = []
    for line, turns in dialogues:
        if turns is None or SURROGATE.search("".join(turns)):
            broken.append(line)
        elif max(map(len, turns), default=0) > limits.CELL_CHARS:
            raise limits.long_cell(f"{file.name}:{line}")
        else:
            pairs += pairwise(turns)
    warn_broken(file.name, broken)
    return pa.table([[pair[0] for pair in pairs], [pair[1] for pair in pairs]], schema=PAIRS)


def join_words(sides: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Undo word segmentation, where the file shows it. Spaces between Latin words stay."""
    sample = "\n".join(cell for side in sides for cell in side[:1000].to_pylist())
    gaps = len(re.findall("[\u4e00-\u9fff] (?=[\u4e00-\u9fff])", sample))
    if gaps <= 0.25 * len(columns.HAN.findall(sample)):
        return sides
    return [pc.replace_substring_regex(side, r"\pZ*([^\x00-\x7f\pZ])\pZ*", r"\1") for side in sides]
