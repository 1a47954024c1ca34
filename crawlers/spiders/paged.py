"""Walking the pages of a list, for the spiders that are driven by selectors."""

import re
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote, urldefrag

from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.list_settings import PagedList
from caifeng.crawlers.records import Row, Visit, digest
from caifeng.crawlers.spiders.base import BEGUN, Output, SourceSpider, by_priority, check_progress
from caifeng.crawlers.text import count

L = TypeVar("L", bound=PagedList)
EMPTY = "empty"  # the stamp of a page without rows
MISREAD = re.compile("[\x80-\xff\ufffd]")  # what Chinese turns into under the wrong encoding


@dataclass
class Walk:
    """How far one list has been read."""

    template: str
    url: str = ""
    number: int = 1
    seen: set[str] = field(default_factory=set)

    @property
    def counts_pages(self) -> bool:
        return "{page}" in self.template

    @property
    def may_be_past_the_end(self) -> bool:
        return self.counts_pages and self.number > 1

    @property
    def bookmark(self) -> str:
        """The key of the visit that says where the list was cut off."""
        return f"rest of {self.template}"


class PagedSpider(SourceSpider[L]):
    """A later crawl reads a list's first and last pages, and goes on from any page that holds news."""

    def read(self, response: Response) -> Any:
        """The page, as the other methods want it."""
        raise NotImplementedError

    def find_rows(self, page: Any, may_be_empty: bool) -> list[Any]:
        raise NotImplementedError

    def find_text(self, row: Any, selector: str | None) -> str | None:
        """The text that `selector` finds first, or that of the whole row."""
        raise NotImplementedError

    def find_value(self, node: Any, selector: str) -> str | None:
        raise NotImplementedError

    def find_links(self, page: Any, selector: str) -> list[str]:
        raise NotImplementedError

    def has_more(self, page: Any) -> bool:
        return True

    async def start(self) -> AsyncIterator[Request]:
        self.found_likes = False
        self.unfinished: dict[str, Walk] = {}  # by template: those that wait for a later page
        values = [quote(value) for value in self.source.ids] or [""]
        templates = [url.replace("{id}", value) for url in self.source.url for value in values]
        for request in by_priority(map(self.open_index if self.source.links else self.open, templates)):
            yield request

    def open_index(self, url: str) -> Request:
        key = f"index {url}"
        return self.get(url, self.parse_index, self.priority(key), key=key)

    def parse_index(self, response: Response, key: str) -> Output:
        links = self.find_links(self.read(response), self.source.links or "")
        if not links:
            raise self.finds_nothing("links")
        for link in dict.fromkeys(urldefrag(response.urljoin(link)).url for link in links):
            yield self.open(link, needed=False)
        yield Visit(key=key)

    def open(self, template: str, needed: bool = True) -> Request:
        url = template.replace("{page}", str(self.source.first_page)).replace("{cursor}", "")
        walk = Walk(template, url, seen={url})
        return self.resume(walk) or self.get(
            url, self.parse_page, self.priority(url), needed=needed, walk=walk
        )

    def resume(self, walk: Walk) -> Request | None:
        """The request for the page at which max_minutes cut the list off, if it did."""
        mark = self.checkpoint.last_visit(walk.bookmark)
        if not mark or not mark.next:
            return None
        self.ledger.add(Visit(key=walk.bookmark))  # it serves once, since a cursor may have expired
        stamp, number = mark.stamp.split()
        if stamp != self.source.stamp or int(number) > self.source.max_pages:
            return None
        walk.url, walk.number, walk.seen = mark.next, int(number), {mark.next}
        self.ledger.skipped = True
        return self.later_page(walk)

    def later_page(self, walk: Walk) -> Request:
        request = self.get(walk.url, self.parse_page, BEGUN, walk=walk)
        if walk.counts_pages:
            request.meta["handle_httpstatus_list"] = [404]
        return request

    def parse_page(self, response: Response, walk: Walk) -> Output:
        self.unfinished.pop(walk.template, None)
        rows, following = [], None
        if response.status != 404:
            page = self.read(response)
            rows = self.page_rows(page, walk)
            if (rows or not walk.counts_pages) and self.has_more(page):
                following = self.next_url(response, page, walk)
            if not rows and following in walk.seen:  # an empty last page that repeats its cursor
                following = None
        if rows:
            check_progress(walk.seen, digest([(row.item, row.text) for row in rows]))
        news = not all(map(self.checkpoint.knows, rows))
        if news and following and following not in walk.seen:
            # Before the rows: once they are known, nothing else says that the next page is owed.
            yield Visit(key=following, at=0)
        yield from rows
        earlier = self.checkpoint.last_visit(walk.url)
        changed_at = time.time() if news else earlier.changed_at if earlier else 0
        yield Visit(
            key=walk.url, stamp=self.source.stamp if rows else EMPTY, next=following, changed_at=changed_at
        )
        yield from self.walk_on(walk, following, skip=not news)

    def walk_on(self, walk: Walk, url: str | None, skip: bool) -> Output:
        """Ask for the page at `url` or, with `skip`, for the first page from there on that is due."""
        while url and self.may_turn_page(walk.number):
            check_progress(walk.seen, url)
            walk.url, walk.number = url, walk.number + 1
            if not (skip and (url := self.page_after_unchanged(walk))):
                self.unfinished[walk.template] = walk
                yield self.later_page(walk)
                return

    def page_after_unchanged(self, walk: Walk) -> str | None:
        """The page after this one, if this one need not be read again."""
        visit = self.checkpoint.last_visit(walk.url)
        if not visit or not visit.next or visit.next in walk.seen:
            return None
        if self.is_due(walk.url, self.source.stamp, born=visit.changed_at if self.source.likes else 0):
            return None
        # The page before an empty one is the list's real end, where new rows may turn up.
        after = self.checkpoint.last_visit(visit.next)
        return None if after and after.stamp == EMPTY else visit.next

    def next_url(self, response: Response, page: Any, walk: Walk) -> str | None:
        source = self.source
        if walk.counts_pages:
            return walk.template.replace("{page}", str(source.first_page + walk.number * source.page_step))
        link = next(iter(self.find_links(page, source.next)), "") if source.next else ""
        if "{cursor}" in walk.template:
            return walk.template.replace("{cursor}", quote(link, safe="")) if link else None
        if not link or link.lower().startswith(("#", "javascript:")):
            return None
        return urldefrag(response.urljoin(link)).url

    def page_rows(self, page: Any, walk: Walk) -> list[Row]:
        nodes = self.find_rows(page, walk.may_be_past_the_end)
        rows = [row for node in nodes for row in self.make_rows(node)]
        if nodes and not rows:
            raise self.finds_nothing("text")
        text = "".join(row.text for row in rows)
        if 3 * len(MISREAD.findall(text)) > len(text):
            raise BadPage("the text is garbled. Set encoding, for example to gb18030, big5 or utf-8.")
        if self.source.title and not any(row.title for row in rows):
            title = self.find_value(page, self.source.title)
            for row in rows:
                row.title = title
        return rows

    def make_rows(self, node: Any) -> Iterator[Row]:
        source = self.source
        parts = [self.find_text(node, selector) or "" for selector in source.text or [None]]
        if not all(parts):
            return
        likes = item = title = None
        if source.likes:
            shown = self.find_value(node, source.likes)
            self.found_likes |= shown is not None
            likes = count(shown) or 0  # sites show no number for none
        if source.item:
            item = self.find_value(node, source.item) or None
        if source.title:
            title = self.find_value(node, source.title)
        for index, ending in enumerate(parts[-1].split(source.split) if source.split else parts[-1:]):
            text = source.join.join([*parts[:-1], ending.strip()])
            if source.remove:
                text = re.sub(source.remove, "", text).strip()
            if text and ending.strip():
                key = f"{item}/{index}" if item and index else item
                yield Row(text=text, likes=likes, item=key, title=title, kind=source.kind)

    def finds_nothing(self, name: str) -> BadPage:
        value = getattr(self.source, name)
        shown = ", ".join(value) if isinstance(value, tuple) else value
        return BadPage(f"the selector {name} = {shown!r} finds nothing. The site may have changed.")

    def closed(self, reason: str) -> None:
        for walk in self.unfinished.values() if self.ledger.out_of_time else ():
            self.ledger.add(
                Visit(key=walk.bookmark, stamp=f"{self.source.stamp} {walk.number}", next=walk.url)
            )
        if (
            self.source.likes
            and self.source.kind == "comment"
            and self.ledger.status.rows
            and not self.found_likes
        ):
            self.ledger.lose(str(self.finds_nothing("likes")))
