"""Plain text and numbers from what sites send."""

import copy
import re
from functools import cache

from lxml import etree, html
from parsel import css2xpath

_BLOCKS = "br p div li dd dt tr h1 h2 h3 h4 h5 h6 blockquote pre figure figcaption summary".split()  # noqa: SIM905
_BREAK = "\0"  # stands for a line break while whitespace is folded; a parser never gives one
_SPACES = re.compile(r"[ \t\r\n\f]+")
_COUNT = re.compile(r"(-?\d[\d,]*(?:\.\d+)?)\s*([千万萬亿億]|[kwm](?![a-z]))?", re.IGNORECASE)
_UNITS = {"千": 1e3, "k": 1e3, "万": 1e4, "萬": 1e4, "w": 1e4, "m": 1e6, "亿": 1e8, "億": 1e8, "": 1}


@cache
def _finder(css: str) -> etree.XPath:
    return etree.XPath(css2xpath(f"script, style, {css}" if css else "script, style"))


def element_text(element: html.HtmlElement, drop: str = "") -> str:
    """The text as a browser lays it out, without the elements that match the CSS selector `drop`."""
    return _take_text(copy.deepcopy(element), drop)


def html_text(markup: str, drop: str = "") -> str:
    """`element_text` for a fragment of HTML."""
    return _take_text(etree.HTML(f"<body>{markup}".encode(errors="replace"), _parser()), drop)


@cache
def _parser() -> etree.HTMLParser:
    return etree.HTMLParser(encoding="utf-8")


def _take_text(root: html.HtmlElement, drop: str) -> str:
    """Spoils `root`."""
    dropped = _finder(drop)(root)
    if root in dropped:
        return ""
    for element in dropped:
        element.clear(keep_tail=True)
    blocks = set(root.iter(_BLOCKS))
    pieces = []
    for event, element in etree.iterwalk(root, events=("start", "end", "comment", "pi")):
        if element in blocks:
            pieces.append(_BREAK)
        if event == "start":
            pieces.append(element.text or "")
        elif element is not root:
            pieces.append(element.tail or "")
    lines = _SPACES.sub(" ", "".join(pieces)).split(_BREAK)
    return "\n".join(filter(None, map(str.strip, lines)))


def count(value: object) -> int | None:
    """The number in a value such as 12, "1,204", "116赞" or "1.2万"."""
    found = _COUNT.search(str(value))
    if not found:
        return None
    number = float(found[1].replace(",", "")) * _UNITS[(found[2] or "").lower()]
    return round(number) if abs(number) < 2**63 else None
