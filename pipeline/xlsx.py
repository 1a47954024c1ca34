"""Write a workbook of one sheet, in which every filled cell is text."""

import io
import re
import zipfile
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

CELL_CHARS = 16_000  # Excel holds 32,767 UTF-16 units
UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# At the start of a cell, or of what would be one if a CSV copy were split on semicolons.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')

SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
RELATION = f"{SCHEMAS}/officeDocument/2006/relationships"
KIND = "application/vnd.openxmlformats-officedocument.spreadsheetml"
WRAPPED = 'fillId="0" borderId="0" applyAlignment="1"><alignment vertical="center" wrapText="1"/></xf>'
BODY_STYLE, HEADER_STYLE = 1, 2
PARTS = {
    "[Content_Types].xml": f"""<Types xmlns="{SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{KIND}.sheet.main+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{KIND}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{KIND}.styles+xml"/></Types>""",
    "_rels/.rels": f"""<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook {MAIN} xmlns:r="{RELATION}"><bookViews><workbookView/></bookViews>
<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>""",
    "xl/_rels/workbook.xml.rels": f"""<Relationships xmlns="{SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{RELATION}/worksheet" Target="worksheets/sheet1.xml"/>
<Relationship Id="rId2" Type="{RELATION}/styles" Target="styles.xml"/></Relationships>""",
    "xl/styles.xml": f"""<styleSheet {MAIN}>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="3"><xf numFmtId="0" xfId="0" fontId="0" fillId="0" borderId="0"/>
<xf numFmtId="0" xfId="0" fontId="0" quotePrefix="1" {WRAPPED}
<xf numFmtId="0" xfId="0" fontId="1" applyFont="1" {WRAPPED}</cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>""",
}


class Column(NamedTuple):
    header: str
    width: int
    allowed: range | None = None  # the whole numbers that may be typed
    hint: str = ""  # shown beside a selected cell of such a column; at most 255 characters


def inert(text: str) -> str:
    """One line that stays text even if the workbook is saved as CSV and opened again."""
    return FORMULA.sub(r"\1'", UNWRITABLE.sub(" ", text[:CELL_CHARS]))[:CELL_CHARS]


def workbook(columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> bytes:
    widths = "".join(
        f'<col min="{at}" max="{at}" width="{column.width}" customWidth="1"/>'
        for at, column in enumerate(columns, 1)
    )
    cells = "".join(_row(line, row) for line, row in enumerate([[c.header for c in columns], *rows], 1))
    checks = "".join(
        f'<dataValidation type="whole" allowBlank="1" showInputMessage="1" showErrorMessage="1" '
        f'prompt={quoteattr(column.hint)} sqref="{letter}2:{letter}{len(rows) + 1}">'
        f"<formula1>{column.allowed[0]}</formula1><formula2>{column.allowed[-1]}</formula2></dataValidation>"
        for letter, column in zip(ascii_uppercase, columns, strict=False)
        if column.allowed
    )
    sheet = (
        f'<worksheet {MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"<cols>{widths}</cols><sheetData>{cells}</sheetData>"
        f"{checks and f'<dataValidations>{checks}</dataValidations>'}</worksheet>"
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in (PARTS | {"xl/worksheets/sheet1.xml": sheet}).items():
            archive.writestr(name, f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}')
    return buffer.getvalue()


def _row(line: int, texts: Sequence[str]) -> str:
    cells = (
        f'<c r="{letter}{line}" s="{HEADER_STYLE if line == 1 else BODY_STYLE}" t="inlineStr">'
        f'<is><t xml:space="preserve">{_escaped(inert(text))}</t></is></c>'
        for letter, text in zip(ascii_uppercase, texts, strict=False)
        if text
    )
    return f'<row r="{line}">{"".join(cells)}</row>'


def _escaped(text: str) -> str:
    """Excel reads _x003D_ as the character of that number."""
    return re.sub("_(?=x[0-9a-fA-F]{4}_)", "_x005F_", escape(text))
