"""Read filled rating sheets, and score the systems and the raters' agreement."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from caifeng import CaifengError
from caifeng.counts import UNKNOWN
from caifeng.models.metrics.agreement import fleiss_kappa, krippendorff_alpha
from caifeng.models.metrics.bootstrap import Estimate
from caifeng.pipeline.dialogue.rating_sheet import CRITERIA, MARKS, Entry, Key
from caifeng.pipeline.readers import ReadOptions, columns
from caifeng.pipeline.readers.files import log, shown
from caifeng.pipeline.readers.formats import open_sheets
from caifeng.pipeline.readers.inputs import open_files
from caifeng.pipeline.readers.sheet import Sheet
from caifeng.pipeline.storage.xlsx import inert

NAMES = ("id", "reply", *CRITERIA)
MARK = re.compile(r"'?(\d)(?:[.,]0+)?分?")
FAULTS_SHOWN = 10


class Agreement(NamedTuple):
    rows: int  # that two or more raters marked
    alpha: float | None
    kappa: float | None


class Ratings(NamedTuple):
    key: Key
    raters: list[str]
    marks: np.ndarray  # (rater, row of the key, criterion); 0 is blank

    @classmethod
    def read(cls, paths: Sequence[Path], key_file: Path, encoding: str | None = None) -> Self:
        """Each sheet is one rater. All faults are named at once."""
        try:
            encoding = ReadOptions(encoding=encoding).encoding
        except ValueError as error:
            raise CaifengError(str(error)) from None
        key = Key.open(key_file)
        raters, marks, faults = [], [], list[str]()
        for sheet in _sheets(paths, key_file, encoding):
            given = _marks(sheet, key, faults)
            if given.any():
                raters.append(sheet.name)
                marks.append(given)
            elif not faults:
                log.warning(f"{sheet.name}: passed over, as it has no marks")
        if faults:
            more = f"; and {len(faults) - FAULTS_SHOWN:,} more" if len(faults) > FAULTS_SHOWN else ""
            raise CaifengError(f"{'; '.join(faults[:FAULTS_SHOWN])}{more}. Mend or clear those cells.")
        if not marks:
            raise CaifengError(f"{paths[0]} has no marks. Name the sheets that the raters filled in.")
        return cls(key, raters, np.array(marks))

    def scores(self, system: str) -> dict[str, Estimate]:
        """The system's score on each criterion that has marks: the mean over items of the raters' mean."""
        own = sorted((row.item, at) for at, row in enumerate(self.key.rows.values()) if system in row.systems)
        marks = self.marks[:, [at for _, at in own]]
        raters = np.count_nonzero(marks, 0)
        means = marks.sum(0) / np.where(raters, raters, np.nan)  # (item, criterion)
        return {
            name: Estimate.of_mean(means[:, at]) for at, name in enumerate(CRITERIA) if marks[..., at].any()
        }

    def counts(self) -> list[dict[str, str | int]]:
        """How many marks each rater gave, and how many they left blank."""
        return [
            {"name": name, "marks": int(np.count_nonzero(marks)), "blanks": int((marks == 0).sum())}
            for name, marks in zip(self.raters, self.marks, strict=True)
        ]

    def agreement(self) -> dict[str, Agreement]:
        counts = (self.marks[..., None] == np.array(MARKS)).sum(0)  # (row, criterion, mark)
        return {
            name: Agreement(int((own.sum(1) > 1).sum()), krippendorff_alpha(own), fleiss_kappa(own))
            for name, own in zip(CRITERIA, counts.swapaxes(0, 1), strict=True)
        }


def _sheets(paths: Sequence[Path], key_file: Path, encoding: str | None) -> Iterator[Sheet]:
    seen: dict[str, Path] = {}
    for file in open_files(paths, encoding):
        if file.path.resolve() == key_file.resolve():
            continue
        if file.digest in seen:
            raise CaifengError(f"{file.path} is a copy of {seen[file.digest]}. Name each rater's sheet once.")
        seen[file.digest] = file.path
        file.name = shown(str(file.path))  # raters' files often differ only in their folders
        yield from open_sheets(file, None, NAMES)


def _lines(sheet: Sheet, faults: list[str]) -> Iterator[tuple[int, list[str]]]:
    for block in sheet.read([columns.named(sheet, name) for name in NAMES]):
        faults += [
            f"{sheet.name}:{line} cannot be read ({fault.detail or fault.reason})"
            for line, fault in block.faults
            if fault.reason not in ("repeated_header", "total")
        ]
        cells = (column.cast("string").fill_null("").to_pylist() for column in block.columns)
        for line, *row in zip(block.lines, *cells, strict=True):
            yield line, ["".join(unicodedata.normalize("NFKC", cell).lower().split()) for cell in row]


def _marks(sheet: Sheet, key: Key, faults: list[str]) -> np.ndarray:
    """One rater's marks, (row of the key, criterion). What is wrong is added to `faults`."""
    places = {name: at for at, name in enumerate(key.rows)}
    marks = np.zeros((len(places), len(CRITERIA)), int)
    seen: dict[str, int] = {}
    for line, (name, reply, *cells) in _lines(sheet, faults):
        where = f"{sheet.name}:{line}"
        if UNKNOWN.issuperset(cells):
            continue
        if not name:
            faults.append(f"{where} has marks but no id")
        elif name not in places:
            raise CaifengError(f"{where}: the key has no id {shown(name[:20])}. Name this sheet's own key.")
        elif name in seen:
            faults.append(f"{where} repeats the id of line {seen[name]}")
        elif not _shows(reply, key.rows[name]):
            raise CaifengError(f"{where}: the reply is not that of {name}. Undo any edit or partial sort.")
        else:
            seen[name] = line
            for at, (criterion, cell) in enumerate(zip(CRITERIA, cells, strict=True)):
                if (mark := MARK.fullmatch(cell)) and int(mark[1]) in MARKS:
                    marks[places[name], at] = int(mark[1])
                elif cell not in UNKNOWN:
                    faults.append(
                        f"{where}: {criterion} is {shown(cell[:20])}, not a mark of {MARKS[0]}-{MARKS[-1]}"
                    )
    return marks


def _shows(cell: str, entry: Entry) -> bool:
    """Whether the cell holds the entry's reply. It may have lost characters that its encoding lacks."""
    written = iter(unicodedata.normalize("NFKC", inert(entry.reply)))
    return all(character in written for character in columns.HAN.findall(cell))
