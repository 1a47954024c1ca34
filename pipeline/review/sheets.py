"""Verdicts in files: the sheet that a team fills in, reading it back, and labels for retraining."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

import pyarrow as pa

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.filters.clean import mask
from caifeng.pipeline.readers import read_columns
from caifeng.pipeline.readers.labels import NO, YES
from caifeng.pipeline.review.decisions import Decision
from caifeng.pipeline.storage.verdicts import Reviewed, Subject
from caifeng.pipeline.storage.xlsx import Column, workbook

ROWS, MOST_ROWS = 500, 100_000
MEANINGS = dict.fromkeys((*YES, "accept", "accepted", "a", "y", "接受", "保留", "通过"), True)
MEANINGS |= dict.fromkeys((*NO, "reject", "rejected", "r", "n", "拒绝", "删除", "不通过"), False)
SUBJECTS: dict[str, Subject] = {"pair": "pair", "sentence": "sentence"}
ID = re.compile(r"[1-9]\d*(-[1-9]\d*){1,2}")
# What spreadsheets make of 1-2 and 1-2-3: 2027-01-02, 1/2/2027, 2-Jan, 1月2日, or the day's number.
DATE = re.compile(
    r"(19|20)\d\d-\d\d?-\d\d?\b.*|\d+([/.]\d+){1,2}( .*)?|\d+.[A-Za-z]{3}\b.*|[A-Za-z]{3}.\d+|.*\d月.*|\d{5}"
)


def read_decisions(path: Path, subject: Subject | None) -> list[Decision]:
    """A row with no verdict is passed over."""
    table = read_columns(path, ["id", "verdict"], ["context", "subject", "text", "response"])
    decisions: dict[tuple[str, Subject | None], Decision] = {}
    for row in table.to_pylist():
        name, word, about = (
            unicodedata.normalize("NFKC", row[key]).strip() for key in ("id", "verdict", "subject")
        )
        if not word:
            continue
        name = _id(name, path)
        if word.lower() not in MEANINGS:
            raise CaifengError(f"{path} gives {name} the verdict {word[:20]!r}. Use accept or reject.")
        meant = subject or SUBJECTS.get(about)
        context = None if meant == "sentence" else row["context"].strip() or None
        decision = Decision(
            name, MEANINGS[word.lower()], context, meant, row["response"] or row["text"] or None
        )
        if decisions.setdefault((name, meant), decision) != decision:
            raise CaifengError(f"{path} gives {name} two different verdicts. Keep one of them.")
    if not decisions:
        raise CaifengError(f"{path} holds no verdict. Write accept or reject in its verdict column.")
    return list(decisions.values())


def _id(cell: str, path: Path) -> str:
    if DATE.fullmatch(cell):
        raise CaifengError(
            f"{path} has the id {cell[:30]!r}: a spreadsheet took an id such as 1-2 for a date, and that "
            "cannot be undone. Start from `caifeng review --sheet FILE.xlsx`, whose ids stay text."
        )
    if not ID.fullmatch(name := cell.lstrip("'#")):
        raise CaifengError(f"{path} has a verdict for {cell[:30]!r}, which is no id. An id looks like 1-25.")
    return name


def write_sheet(path: Path, rows: list[dict[str, Any]], subject: Subject) -> int:
    """Each id starts with #, so that it is no date even in a CSV copy."""
    if path.suffix.lower() != ".xlsx":
        raise CaifengError(f"{path}: a sheet is an Excel workbook. End its name with .xlsx.")
    if path.exists():
        raise CaifengError(f"{path} exists, and may hold verdicts. Choose another name.")
    if not rows:
        raise CaifengError(f"no {subject} without a verdict matches, so no sheet was written.")
    if len(rows) > MOST_ROWS:
        raise CaifengError(f"a sheet holds at most {MOST_ROWS:,} rows. Ask for fewer.")
    shown = {"context": "context", "response": "sentence"} if subject == "pair" else {"text": "sentence"}
    columns = [
        *(Column(name, 48) for name in shown),
        *(Column(name, 12) for name in ("verdict", "reason", "subject", "id")),
    ]
    cells = [
        [*(row[key] for key in shown.values()), "", row["reason"] or "", subject, f"#{row['id']}"]
        for row in rows
    ]
    with replacing(path) as file:
        file.write(workbook(columns, cells))
    return len(rows)


def write_labels(path: Path, reviewed: Reviewed, subject: Subject) -> int:
    """An accepted pair also labels its sentence as usable. A rejected pair says nothing of its sentence."""
    if path.suffix.lower() != ".jsonl":
        raise CaifengError(f"{path}: labels are written as JSON Lines. End its name with .jsonl.")
    if path.exists():
        raise CaifengError(f"{path} exists. Choose another name, or remove it.")
    verdicts = list({one.text: one for one in reviewed.on(subject).values()}.values())
    if not verdicts:
        raise CaifengError(f"there is no verdict on a {subject} yet, so no labels were written.")
    texts = mask(pa.array([one.text for one in verdicts], pa.string())).to_pylist()
    with replacing(path) as file:
        for one, text in zip(verdicts, texts, strict=True):
            said = {"context": one.context, "response": text} if subject == "pair" else {"text": text}
            file.write(json.dumps(said | {"label": int(one.accepted)}, ensure_ascii=False).encode() + b"\n")
    return len(verdicts)
