"""Write a workbook of one sheet, in which every filled cell is text."""

import io
import re
from collections.abc import Sequence
from typing import NamedTuple

CELL_CHARS = 16_000  # Excel holds 32,767 UTF-16 units
UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# At the start of a cell, or of what would be one if a CSV copy were split on semicolons.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')
ESCAPE = re.compile("_(?=x[0-9a-fA-F]{4}_)")  # Excel reads _x003D_ as the character of that number


class Column(NamedTuple):
    header: str
    width: int
    allowed: range | None = None  # the whole numbers that may be typed
    hint: str = ""  # shown beside a selected cell of such a column; at most 255 characters


def inert(text: str) -> str:
    """One line that stays text even if the workbook is saved as CSV and opened again."""
    return FORMULA.sub(r"\1'", UNWRITABLE.sub(" ", text[:CELL_CHARS]))[:CELL_CHARS]


def workbook(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book, wrapped = Workbook(), Alignment(vertical="center", wrap_text=True)
    sheet = book.active
    sheet.freeze_panes = "A2"
    for line, texts in enumerate([[column.header for column in columns], *rows], 1):
        for at, text in enumerate(texts, 1):
            if text:
                cell = sheet.cell(line, at, ESCAPE.sub("_x005F_", inert(text)))
                cell.data_type = "s"  # openpyxl takes #N/A for an error
                cell.quotePrefix, cell.alignment = True, wrapped
    for header, column in zip(sheet[1], columns, strict=True):
        header.font, letter = Font(bold=True), header.column_letter
        sheet.column_dimensions[letter].width = column.width
        if column.allowed:
            check = DataValidation(
                "whole", column.allowed[0], column.allowed[-1], allow_blank=True, prompt=column.hint
            )
            check.showInputMessage = check.showErrorMessage = True
            check.add(f"{letter}2:{letter}{len(rows) + 1}")
            sheet.add_data_validation(check)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
