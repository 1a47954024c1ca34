"""A blind, shuffled sheet for people to rate replies on, and its key."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from caifeng import CaifengError
from caifeng.models.metrics.discriminator import digest
from caifeng.pipeline.storage.xlsx import Column, workbook

ITEMS = 500
MARKS = range(1, 6)
# criterion: (its name in Chinese, what the marks mean)
CRITERIA = {
    "fluency": ("通顺", "只看回复本身。1：读不懂；3：有语病，但能懂；5：自然，像人说的话。"),
    "diversity": ("多样", "1：放在哪里都行的套话，或照抄上文；3：有一点内容；5：具体、有新意。"),
    "relevance": ("相关", "1：与上文无关；3：话题沾边，但没接上；5：是对上文恰当的回应。"),
}
COLUMNS = [
    Column("context (上文)", 45),
    Column("reply (回复)", 45),
    *(
        Column(f"{name} ({chinese} {MARKS[0]}-{MARKS[-1]})", 12, MARKS, hint)
        for name, (chinese, hint) in CRITERIA.items()
    ),
    Column("id (编号)", 14),  # last, as spreadsheets may drop the empty cells at the end of a CSV row
]


class Entry(BaseModel):
    """One row of the sheet."""

    item: int  # the rows of one context share it
    reply: str
    systems: list[str]  # all that gave this reply


class Key(BaseModel):
    systems: list[str]
    rows: dict[str, Entry]

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise CaifengError(f"{path} is not a key. Name the .key.json that came with the sheet.") from None


def key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def check_new(sheet: Path) -> None:
    if sheet.suffix.lower() != ".xlsx":
        raise CaifengError(f"{sheet}: a rating sheet is an Excel workbook. End its name with .xlsx.")
    for path in (sheet, key_path(sheet)):
        if path.exists():
            raise CaifengError(f"{path} exists, and ratings may depend on it. Choose another name.")


def write_sheet(path: Path, contexts: Sequence[str], replies: Mapping[str, Sequence[str]]) -> Key:
    """A row for each distinct reply to each context. `replies` holds each system's, under its name."""
    check_new(path)
    givers = defaultdict(list)
    for system, texts in replies.items():
        for item, text in enumerate(texts):
            givers[item, text.lower().strip()].append(system)  # capitals would show that no model wrote it
    entries = [Entry(item=item, reply=reply, systems=systems) for (item, reply), systems in givers.items()]
    # It is in every id, so that a sheet cannot be scored with another's key.
    stamp = digest([list(contexts), list(givers.items())])
    order = np.random.default_rng(int(stamp, 16)).permutation(len(entries))
    rows = {f"s{stamp[:6]}-{number:04}": entries[at] for number, at in enumerate(order, 1)}
    key = Key(systems=list(replies), rows=rows)
    cells = [[contexts[row.item], row.reply, *[""] * len(CRITERIA), name] for name, row in rows.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    key_path(path).write_text(key.model_dump_json(indent=1) + "\n", "utf-8")
    path.write_bytes(workbook(COLUMNS, cells))
    return key
