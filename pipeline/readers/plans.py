"""Which columns of a sheet become which columns of a row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.pipeline.readers import columns, likes
from caifeng.pipeline.readers.files import NothingToRead
from caifeng.pipeline.readers.options import NO_LIKES, ReadOptions
from caifeng.pipeline.readers.sheet import Block, Sheet
from caifeng.pipeline.schema import KINDS, ROW, Kind

NICKNAME = re.compile("nick|screenname|username|昵称|暱稱|用户名")
OF_A_PROFILE = re.compile("fans|follow|gender|^sex|粉丝|关注|性别")
ABOUT_A_PERSON = re.compile("desc|intro|summary|bio|sign|简介|签名")


@dataclass(frozen=True)
class Plan:
    """How one sheet is read. Columns are given by their numbers."""

    sheet: Sheet
    roles: dict[str, int]  # the sheet's column for each column of ROW that it fills
    kind: Kind
    kept: list[int]
    spare_likes: list[int] = field(default_factory=list)  # read where the likes column is empty
    numbered: dict[int, int | None] = field(default_factory=dict)  # several text columns, each with its likes

    def describe(self) -> str:
        if self.sheet.kind:
            return self.sheet.about
        texts = columns.listed(self.sheet, list(self.numbered) or [self.roles["text"]])
        counts = columns.listed(self.sheet, self._likes())
        about_likes = f"likes from column {counts}" if "likes" in self.roles else "no likes column"
        return f"{self.sheet.about}, text from column {texts}, {about_likes}"

    def _likes(self) -> list[int]:
        if self.numbered:
            return [at for at in self.numbered.values() if at is not None]
        return [self.roles["likes"], *self.spare_likes] if "likes" in self.roles else []

    def blocks(self) -> Iterator[Block]:
        """Blocks with a column for each role, and then the kept columns."""
        chosen = list(dict.fromkeys([*self.roles.values(), *self.numbered, *self._likes()]))
        for block in self.sheet.read(chosen, self.kept):
            cells, kept = dict(zip(chosen, block.columns, strict=False)), block.columns[len(chosen) :]
            if self.numbered:
                yield self._stacked(block, cells, kept)
                continue
            if self.spare_likes:
                cells[self.roles["likes"]] = pc.coalesce(*(self._filled(at, cells) for at in self._likes()))
            yield block._replace(columns=[*(cells[at] for at in self.roles.values()), *kept])

    def _filled(self, at: int | None, cells: dict[int, pa.Array]) -> pa.Array:
        """A column as text, with nulls for its empty cells."""
        if at is None:
            return pa.nulls(len(cells[self.roles["text"]]), pa.string())
        column = cast_column(self.sheet, at, cells[at])
        return pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)

    def _stacked(self, block: Block, cells: dict[int, pa.Array], kept: list[pa.Array]) -> Block:
        """A row for each filled cell of the numbered columns, line after line."""
        stacks = [pa.concat_arrays([self._filled(at, cells) for at in self.numbered])]
        if "likes" in self.roles:
            stacks.append(pa.concat_arrays([self._filled(at, cells) for at in self.numbered.values()]))
        size = len(block.lines)
        filled = np.flatnonzero(stacks[0].is_valid().to_numpy(zero_copy_only=False))
        order = filled[np.argsort(filled % size, kind="stable")]
        taken = [*(stack.take(order) for stack in stacks), *(column.take(order % size) for column in kept)]
        return Block(block.lines[order % size], taken, block.faults)


def cast_column(sheet: Sheet, at: int, cells: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
    try:
        return cells.cast(kind or pa.string(), safe=not pa.types.is_timestamp(cells.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CaifengError(
            f"{sheet.name}: column {columns.listed(sheet, [at])} cannot be read as {kind or 'text'}. "
            "Choose another column, or convert this one."
        ) from None


def find_texts(sheet: Sheet, name: str | None) -> list[int]:
    """The text column, or the several numbered ones."""
    return (name is None and columns.numbered_texts(sheet)) or [columns.find_text(sheet, name)]


def make_plan(sheet: Sheet, options: ReadOptions, own: pa.Schema = ROW) -> Plan:
    """A sheet that caifeng wrote gives the columns of `own` that it has."""
    if sheet.kind:
        roles = {name: at for at, name in enumerate(sheet.names)}
        return Plan(sheet, roles, options.kind or sheet.kind, _kept(sheet, options))
    if not set(ROW.names) <= set(sheet.names):
        return _plan_table(sheet, options)
    chosen = {"text": options.text_column, "likes": options.likes_column}
    names = [name for name in own.names if name in sheet.names and chosen.get(name) != NO_LIKES]
    roles = {name: columns.named(sheet, chosen.get(name) or name) for name in names}
    return Plan(sheet, roles, options.kind or "comment", _kept(sheet, options))


def _kept(sheet: Sheet, options: ReadOptions) -> list[int]:
    return [columns.named(sheet, name) for name in options.keep_columns]


def _plan_table(sheet: Sheet, options: ReadOptions) -> Plan:
    if options.text_column is None and _holds_profiles(sheet):
        raise NothingToRead(
            f"{sheet.name} is a table of user profiles. To read a column of it, name that with --text-column."
        )
    texts = find_texts(sheet, options.text_column)
    text, kept = texts[0], _kept(sheet, options)
    kind = options.kind or (
        "highlight" if columns.plain(sheet.names[text]) in columns.HIGHLIGHTS else "comment"
    )
    numbered: dict[int, int | None]
    if options.likes_column is not None:
        counts = [] if options.likes_column == NO_LIKES else [columns.named(sheet, options.likes_column)]
        numbered = dict.fromkeys(texts, counts[0] if counts else None)
    elif len(texts) > 1:
        numbered = {at: likes.likes_beside(sheet, at) for at in texts}
        counts = [at for at in numbered.values() if at is not None][:1]
    else:
        counts = likes.find_likes(sheet, text)
    roles = {"text": text} | ({"likes": counts[0]} if counts else {})
    if len(texts) > 1:
        return Plan(sheet, roles, kind, kept, numbered=numbered)
    # Other people's files use this name for other things.
    if "kind" in sheet.names and set(sheet.sample(at := sheet.names.index("kind"))) <= set(KINDS):
        roles["kind"] = at
    if kind == "highlight" and (title := columns.first(sheet, columns.BOOK_TITLE)) is not None:
        roles["title"] = title
    return Plan(sheet, roles, kind, kept, spare_likes=counts[1:])


def _holds_profiles(sheet: Sheet) -> bool:
    """A row for each person: names, followers or genders and a self-description, but nothing they posted."""
    names = [columns.plain(name) for name in sheet.names]
    if not all(any(map(pattern.search, names)) for pattern in (NICKNAME, OF_A_PROFILE, ABOUT_A_PERSON)):
        return False
    texts = [name for name in names if any(columns.ORDINAL.sub("", name) in tier for tier in columns.TEXT)]
    return all(map(ABOUT_A_PERSON.search, texts)) and not any(map(likes.surely_likes, names))
