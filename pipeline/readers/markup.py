"""Formats made of markup: Bilibili's bullet comments, EPUB and Markdown."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lxml import etree

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import File, shown
from caifeng.pipeline.readers.inputs import open_zip
from caifeng.pipeline.readers.notes import without_note_numbers
from caifeng.pipeline.readers.sheet import Fault, Record

SAFE_XML = {"resolve_entities": False, "no_network": True, "recover": True}
SCRIPTED_MODES = {"7", "8", "9"}  # bullet comments that are positioned or drawn by code

BLOCKS = ("p", "div", "li", "blockquote", "section", "br", "dd", "dt", "tr")
NOT_PROSE = ("head", "script", "style", "nav", "aside", "table", "sup", "rt", "rp", "pre", "figcaption")
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
NOTES = "//*[contains(@class, 'footnote') or contains(@*[name() = 'epub:type'], 'note')]"
PARAGRAPH_END = "\u2029"

FRONT_MATTER = re.compile(r"\A---\r?\n(?:\w[\w -]*:.*\n(?:[ \t-].+\n)*)+---[ \t]*\r?\n")
PINNED = "📌"  # how the WeRead plugin of Obsidian marks a highlight
ABOUT_A_HIGHLIGHT = re.compile(
    r"[\W_]*(?:您在.{0,40}的(?:标注|笔记|书签)|Your (?:Highlight|Note|Bookmark)|[⏱💭🔥]|\[![a-z]+\]|\^[\w-]+$"
    r"|(?:位置|Location|Page|页码?)[\s:：#]*\d|\d{4}[-/年]\d\d?[-/月]\d\d?日?[\s\d:]*$"
    r"|(?:书名|作者|简介|出版社|出版时间|分类|章节|标签|笔记|想法|ISBN|PC地址|Author|Tags?|Note)\s*[:：])"
)
PLACE_AT_THE_END = re.compile(r"\s*(?:[—(（]\s*(?:location|位置)[\s:：#]*\d+[)）]?)?\s*(?:\^[\w-]+)?$", re.I)


def is_danmaku(file: File) -> bool:
    return bool(re.search(r"<d\s[^<>]*\bp=|<chatserver>", "".join(file.head)))


def danmaku_records(file: File) -> Iterator[Record]:
    """The `d` elements, numbered from 1. Real files hold control characters, which XML forbids."""
    number = 0
    parser = etree.XMLPullParser(tag="d", encoding="utf-8", **SAFE_XML)
    ending = b""
    for piece in file.pieces():
        parser.feed(re.sub(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&(?![#\w]+;)", _escaped, piece))
        ending = (ending + piece).rstrip()[-100:]
        for _, element in parser.read_events():
            number += 1
            mode = [*element.get("p", "").split(","), "", ""][1]
            scripted = Fault("not_a_row", "a scripted bullet comment")
            yield number, scripted if mode in SCRIPTED_MODES else [element.text or ""]
            element.clear()
    if not ending.endswith(b"</i>"):
        yield number + 1, Fault("bad_xml", "the file ends early")


def _escaped(match: re.Match[bytes]) -> bytes:
    return b"&amp;" if match[0] == b"&" else b""


def epub_records(file: File) -> Iterator[Record]:
    """The paragraphs of a book in reading order, numbered from 1, with its title."""
    with open_zip(file) as archive:
        title, chapters = _contents(file, archive)
        limits.check_unpacked(file.name, file.size, sum(archive.getinfo(name).file_size for name in chapters))
        texts = (text for name in chapters for text in _paragraphs(archive.read(name)))
        for number, text in enumerate(texts, 1):
            yield number, [text, title]


def _contents(file: File, archive: zipfile.ZipFile) -> tuple[str, list[str]]:
    """The book's title, and the members that hold its text."""

    def parsed(name: str) -> Any:
        limits.check_unpacked(file.name, file.size, archive.getinfo(name).file_size)
        root = etree.fromstring(archive.read(name), etree.XMLParser(**SAFE_XML))
        return etree.Element("empty") if root is None else root

    try:
        path = next(parsed("META-INF/container.xml").iter("{*}rootfile")).attrib["full-path"]
        package = parsed(path)
        places = {item.get("id"): unquote(item.get("href", "")) for item in package.iter("{*}item")}
        spine = [
            places[item.get("idref")] for item in package.iter("{*}itemref") if item.get("linear") != "no"
        ]
        chapters = [posixpath.normpath(posixpath.join(posixpath.dirname(path), place)) for place in spine]
        chapters = [archive.getinfo(name).filename for name in chapters]
        has_locks = "META-INF/encryption.xml" in archive.namelist()
        locks = parsed("META-INF/encryption.xml").iter("{*}CipherReference") if has_locks else ()
    except (KeyError, StopIteration, etree.XMLSyntaxError) as error:
        raise CaifengError(f"{file.name} is a damaged EPUB ({shown(str(error))}). Copy it again.") from None
    if any(unquote(lock.get("URI", "")) in chapters for lock in locks):
        raise CaifengError(
            f"{file.name} is locked by DRM. Export your highlights from its reading app instead."
        )
    return (package.findtext(".//{*}title") or "").strip(), chapters


def _paragraphs(chapter: bytes) -> list[str]:
    # An HTML parser knows the entities that books use, but takes <title/> for an opening tag.
    chapter = re.sub(rb"<(?:title|script|style)\b[^<>]*/>", b"", chapter)
    declared = re.match(rb"[^<]*<\?xml[^>]*encoding=[\"']gb", chapter, re.IGNORECASE)
    text = chapter.decode("gb18030" if declared else "utf-8", "replace")
    page = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8", remove_comments=True))
    if page is None:
        return []
    for note in page.xpath(NOTES):
        note.tag = "aside"
    etree.strip_elements(page, *NOT_PROSE, *HEADINGS, with_tail=False)
    for block in page.iter(*BLOCKS):
        if len(block) == 1 and block[0].get("href") and not (block.text or block[0].tail or "").strip():
            block.remove(block[0])  # a line of the table of contents
    events = etree.iterwalk(page, events=("start", "end"))
    parts = (
        (PARAGRAPH_END if node.tag in BLOCKS else "") + ((node.text if event == "start" else node.tail) or "")
        for event, node in events
    )
    texts = (without_note_numbers(" ".join(text.split())) for text in "".join(parts).split(PARAGRAPH_END))
    return [text for text in texts if text]


def markdown_records(file: File) -> Iterator[Record]:
    """Paragraphs and list items, with the first heading as their title. Where quotes abound, only those."""
    title, paragraphs = _markdown_paragraphs(file)
    pinned = any(text.startswith(PINNED) for _, _, text in paragraphs)
    quoted = sum(len(text) for _, in_quote, text in paragraphs if in_quote)
    only_quotes = 3 * quoted > sum(len(text) for _, _, text in paragraphs)
    for line, in_quote, text in paragraphs:
        if text.startswith(PINNED) if pinned else in_quote or not only_quotes:
            yield line, [without_note_numbers(text.removeprefix(PINNED).strip()), title]
        else:
            yield line, Fault("not_a_highlight", "a note beside the highlights")


def _markdown_paragraphs(file: File) -> tuple[str, list[tuple[int, bool, str]]]:
    """The title, and each paragraph with its line and whether it is in a quote."""
    from markdown_it import MarkdownIt

    source = file.whole(limits.MARKDOWN_CHARS, "Split it, or give --format text.")
    source = FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), source)
    title, paragraphs, quotes, opened = "", [], 0, ""
    for token in MarkdownIt().enable("table").disable("lheading").parse(source):
        quotes += token.nesting if token.tag == "blockquote" else 0
        if token.type == "inline" and token.map:
            parts = (
                "\n" if part.type.endswith("break") else part.content
                for part in token.children or ()
                if part.type not in ("image", "html_inline")
            )
            lines = [line.strip() for line in "".join(parts).split("\n") if not ABOUT_A_HIGHLIGHT.match(line)]
            text = PLACE_AT_THE_END.sub("", "\n".join(lines).strip())
            if opened == "h1" and text not in ("元数据", "高亮划线", "读书笔记", "本书评论"):
                title = title or text.removeprefix("《").removesuffix("》")
            elif opened == "p" and text:
                paragraphs.append((token.map[0] + 1, quotes > 0, text))
        opened = token.tag
    return title, paragraphs
