"""Plain text and numbers from what sites send."""

import copy
import re
from contextlib import suppress
from functools import cache

from lxml import etree, html
from parsel import css2xpath

from caifeng.counts import parse_count
from caifeng.crawlers.faults import BadPage

_BLOCKS = "br p div li dd dt tr h1 h2 h3 h4 h5 h6 blockquote pre figure figcaption summary".split()  # noqa: SIM905
_BREAK = "\0"  # stands for a line break while whitespace is folded; a parser never gives one
_SPACES = re.compile(r"[ \t\r\n\f]+")
_NUMBER = re.compile(r"-?\d+(?:[,.]\d+)*\s*(?:[千万萬亿億]|[kwm](?![a-z]))?", re.IGNORECASE)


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
    """Like `element_text`, but it empties the dropped elements of `root` in place."""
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
    """The likes in a value such as 12, "1,204", "1.2万" or "116 人觉得很赞". None if it shows no number."""
    label = str(value)
    with suppress(ValueError):
        return parse_count(label)
    found = _NUMBER.search(label)
    try:
        return parse_count(found[0]) if found else None
    except ValueError:
        raise BadPage(f"the likes {label[:40]!r} are no clear count, such as 1204, 1,204 or 1.2万") from None
