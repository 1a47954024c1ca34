"""Counts of likes, as sites show them and spreadsheets save them."""

import re
import unicodedata
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

UNITS = {
    "": 1,
    "k": 10**3,
    "千": 10**3,
    "w": 10**4,
    "万": 10**4,
    "萬": 10**4,
    "m": 10**6,
    "亿": 10**8,
    "億": 10**8,
}
UNKNOWN = {
    "",
    "-",
    "--",
    "—",
    "/",
    "?",
    "nan",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "null",
    "none",
    "\\n",
    "无",
    "未知",
}
LABEL = r"(?:点赞|赞同|赞|點讚|讚|有用|likes?)"
COUNT = re.compile(
    rf"(?:{LABEL}:?)?['(\[]?(?P<number>[-+]?(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?(?:e[-+]?\d\d?)?)"
    rf"(?P<unit>[{''.join(UNITS)}]?)\+?[)\]]?[人个次]?{LABEL}?"
)


def parse_count(cell: str) -> int | None:
    """The number in `cell`, or None if it says that there is none. Raises ValueError on anything else."""
    cell = "".join(unicodedata.normalize("NFKC", cell).lower().split())
    if cell in UNKNOWN:
        return None
    if re.fullmatch(LABEL, cell):  # the bare button of a comment that nobody liked
        return 0
    match = COUNT.fullmatch(cell)
    if match and not re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):  # 1.000 may be one or a thousand
        count = Decimal(match["number"].replace(",", "")) * UNITS[match["unit"]]
        if abs(count) < 2**63 and (match["unit"] or count == int(count)):
            return int(count)
    raise ValueError(cell)


def parse_likes(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The counts, and which cells could not be read."""
    if pa.types.is_signed_integer(cells.type):
        return cells.cast(pa.int64()), pa.repeat(False, len(cells))
    coded = pc.dictionary_encode(cells.cast(pa.string()).fill_null(""))
    counts, unreadable = [], []
    for cell in coded.dictionary.to_pylist():
        try:
            counts.append(parse_count(cell))
            unreadable.append(False)
        except ValueError:
            counts.append(None)
            unreadable.append(True)
    return pa.array(counts, pa.int64()).take(coded.indices), pa.array(unreadable, pa.bool_()).take(
        coded.indices
    )
