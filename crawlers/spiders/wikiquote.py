"""Quotes from Wikiquote's ordinary pages, as its robots.txt forbids the API."""

import re
from collections.abc import AsyncIterator, Iterator
from itertools import chain
from typing import Any
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from lxml.html import HtmlElement
from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.records import Row, Visit
from caifeng.crawlers.settings import Wikiquote
from caifeng.crawlers.spiders.base import LISTING, Output, SourceSpider, as_text, by_priority, check_progress
from caifeng.crawlers.text import element_text

CATEGORY = re.compile(r"(Category|分类|分類):", re.IGNORECASE)
OTHER_NAMESPACE = re.compile(r"(Wikiquote|Template|Help|User|File|Portal|Special|\w* ?talk):", re.IGNORECASE)
SKIPPED_SECTION = re.compile(
    r"[参參][见見看阅閱]|[参參]考(文[献獻]|[资資]料|[来來]源)?|外部([链鏈]接|[连連][结結接])"
    r"|相[关關]([条條]目|[语語][录錄])|[注註][释釋]|[脚腳][注註]"
)
FURNITURE = (
    "#toc, .toc, .navbox, .references, .reflist, .gallery, .thumb, .infobox, .noprint, .mw-editsection"
)
SOURCES_AND_NOTES = "dl, ul, ol, sup.reference, sup.noprint"
# A source follows a finished sentence. Brackets and dashes inside one belong to the quote.
TRAILING_SOURCE = re.compile(
    r"(?<=[。！？!?”」』…])\s*(?:[（(][^（()）]*[）)]。?|(?:——|--|──)[^。！？\n]*)$"
    r"|\s*[（(][^（()）]*[《·][^（()）]*[）)]$|\s*(?:——|--|──)[^，。！？\n]*《[^。！？\n]*$"
)


def quotes(content: HtmlElement) -> Iterator[str]:
    """The outermost list items of an article, without their sources."""
    skip_below = None  # the level of the heading whose section is being skipped
    for element in content.iter("h2", "h3", "h4", "h5", "h6", "li"):
        if element.tag != "li":
            if skip_below is None or element.tag <= skip_below:
                skip_below = element.tag if SKIPPED_SECTION.fullmatch(element_text(element)) else None
        elif skip_below is None and next(element.iterancestors("li", "dd"), None) is None:
            yield TRAILING_SOURCE.sub("", element_text(element, SOURCES_AND_NOTES))


class WikiquoteSpider(SourceSpider[Wikiquote]):
    name = "wikiquote"

    async def start(self) -> AsyncIterator[Any]:
        self.root = self.source.url.rstrip("/")
        self.titles: set[str] = set()
        opened = (self.open(title, self.source.depth, named=True) for title in self.source.pages)
        for request in by_priority(chain.from_iterable(opened)):
            yield request

    def open(self, title: str, depth: int, named: bool = False) -> Iterator[Request]:
        if title in self.titles:
            return
        self.titles.add(title)
        path = quote(title.replace(" ", "_"), safe=":/")
        if CATEGORY.match(title):
            url = f"{self.root}/wiki/{path}"
            yield self.get(url, self.parse_category, LISTING, needed=named, url=url, depth=depth, seen=set())
        elif named or self.is_due(title):
            url, priority = f"{self.root}/zh-cn/{path}", self.priority(title)
            yield self.get(url, self.parse_article, priority, needed=named, title=title, named=named)

    def parse_category(self, response: Response, url: str, depth: int, seen: set[str]) -> Output:
        page = as_text(response)
        if not page.css("#mw-pages, #mw-subcategories, .mw-category-generated"):
            raise BadPage("this is no category page. The site may have changed.")
        for title in page.css("#mw-pages li a::attr(title)").getall():
            if not OTHER_NAMESPACE.match(title):
                yield from self.open(title, depth)
        for title in page.css("#mw-subcategories li a::attr(title)").getall() if depth else ():
            if CATEGORY.match(title):
                yield from self.open(title, depth - 1)
        # The link to the next 200 members is written under /w/, but the page's own address takes its query.
        link = page.css('#mw-pages a[href*="pagefrom="]::attr(href)').get()
        if link and self.may_turn_page(len(seen) + 1):
            query = urlencode({"pagefrom": parse_qs(urlsplit(link).query)["pagefrom"][0]})
            check_progress(seen, query)
            yield self.get(f"{url}?{query}", self.parse_category, LISTING, url=url, depth=depth, seen=seen)

    def parse_article(self, response: Response, title: str, named: bool) -> Output:
        page = as_text(response)
        page.css(FURNITURE).drop()
        content = page.css("#mw-content-text .mw-parser-output") or page.css(
            "#mw-content-text, .mw-parser-output"
        )
        texts = [text for text in quotes(content[0].root) if text] if content else []
        if not texts and (named or not content):
            raise BadPage("no quotes found on the page. The site may have changed.")
        for text in texts:
            yield Row(text=text, title=title)
        yield Visit(key=title)
