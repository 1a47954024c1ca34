"""The settings of the two spiders that need no code: `html` and `json`."""

import codecs
import re
from dataclasses import dataclass, field, fields

import jmespath
from cssselect import HTMLTranslator, SelectorError, parse

from caifeng.crawlers.records import digest
from caifeng.crawlers.settings import SourceSettings


@dataclass(frozen=True, kw_only=True)
class PagedList(SourceSettings):
    url: tuple[str, ...] = field(
        metadata={"help": "The first page, or several. It may hold `{id}`, and `{page}` or `{cursor}`."}
    )
    ids: tuple[str, ...] = field(default=(), metadata={"help": "The values of `{id}`: one list for each."})
    links: str | None = field(
        default=None, metadata={"help": "Selects links on the page at `url`. Each is read as a list."}
    )
    rows: str = field(metadata={"help": "Selects the rows of a page."})
    text: tuple[str, ...] = field(
        default=(), metadata={"help": "Selects the text in a row, or each of its parts. Default: all of it."}
    )
    join: str = field(default="", metadata={"help": "What to put between the parts of a text."})
    split: str | None = field(
        default=None, metadata={"help": "Splits the last part of a text here, and makes a row of each piece."}
    )
    remove: str | None = field(default=None, metadata={"help": "A regular expression to cut from the text."})
    likes: str | None = field(default=None, metadata={"help": "Selects the likes in a row."})
    item: str | None = field(default=None, metadata={"help": "Selects the site's own key in a row."})
    title: str | None = field(
        default=None, metadata={"help": "Selects a title in the row or, failing that, in the page."}
    )
    next: str | None = field(
        default=None, metadata={"help": "Selects the link to the next page, or the value of `{cursor}`."}
    )
    first_page: int = field(default=1, metadata={"help": "The first value of `{page}`."})
    page_step: int = field(default=1, metadata={"help": "How much `{page}` grows from page to page."})
    encoding: str | None = field(
        default=None, metadata={"help": "The pages' encoding, where they state none or a wrong one."}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.url:
            raise ValueError("url must name at least one page")
        for url in self.url:
            self._check_placeholders(url)
        try:
            re.compile(self.remove or "")
        except re.error as error:
            raise ValueError(f"remove is not a regular expression: {error}") from None
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is unknown; try utf-8, gb18030 or big5") from None
        for name in ("links", "rows", "text", "likes", "item", "title", "next", "drop", "more"):
            value = getattr(self, name, None)
            for selector in (value,) if isinstance(value, str) else value or ():
                self.check_selector(name, selector)

    def _check_placeholders(self, url: str) -> None:
        found = set(re.findall(r"\{(\w+)\}", url))
        if unknown := found - {"id", "page", "cursor"}:
            raise ValueError(f"url may hold {{id}}, {{page}} and {{cursor}}, not {{{min(unknown)}}}")
        if ("id" in found) != bool(self.ids):
            raise ValueError("ids and an {id} in url go together")
        if "page" in found and (self.next or self.links):
            raise ValueError("a url with {page} counts its own pages: leave out next and links")
        if "cursor" in found and (not self.next or self.links):
            raise ValueError("a url with {cursor} needs next to select the cursor, and no links")

    def check_selector(self, name: str, selector: str) -> None:
        raise NotImplementedError

    @property
    def stamp(self) -> str:
        """A hash of the settings that decide which rows a page gives."""
        others = {each.name for each in fields(SourceSettings)} - {"kind"} | {"url", "ids"}
        return digest(*(getattr(self, each.name) for each in fields(self) if each.name not in others))


@dataclass(frozen=True, kw_only=True)
class Html(PagedList):
    spider_path = "caifeng.crawlers.spiders.html.HtmlSpider"

    drop: str | None = field(default=None, metadata={"help": "Selects elements to leave out of the text."})

    def check_selector(self, name: str, selector: str) -> None:
        try:
            for part in parse(selector):
                HTMLTranslator().selector_to_xpath(part)
                ending = getattr(part.pseudo_element, "name", part.pseudo_element)
                if ending not in ((None,) if name in ("rows", "drop") else (None, "text", "attr")):
                    raise SelectorError(f"::{ending} cannot be used here")
        except SelectorError as error:
            raise ValueError(f"{name} = {selector!r} is not a CSS selector: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Json(PagedList):
    spider_path = "caifeng.crawlers.spiders.json.JsonSpider"

    more: str | None = field(
        default=None, metadata={"help": "True while the list has more pages, such as `!paging.is_end`."}
    )
    markup: bool = field(default=False, metadata={"help": "The text is HTML."})

    def check_selector(self, name: str, selector: str) -> None:
        try:
            jmespath.compile(selector)
        except jmespath.exceptions.JMESPathError:
            hint = "" if selector.isascii() else " (put Chinese names in double quotes)"
            raise ValueError(f"{name} = {selector!r} is not a JMESPath expression{hint}") from None
