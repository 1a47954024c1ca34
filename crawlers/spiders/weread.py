"""Popular highlights from WeRead's official gateway. It never asks for the text of a book."""

import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage, Blocked, Throttled
from caifeng.crawlers.records import Row, Visit, digest
from caifeng.crawlers.settings import WeRead
from caifeng.crawlers.spiders.base import (
    BEGUN,
    LISTING,
    UNREAD,
    Output,
    SourceSpider,
    check_progress,
    read_json,
)

HIGHLIGHTS, CHAPTERS = "/book/bestbookmarks", "/book/chapterinfo"
WHOLE_BOOK = 0
RATE_LIMITED = -2014
REFUSALS = {
    -2010: "the key is wrong",
    -2013: "the key is wrong",
    -2012: "the key has expired",
    -2003: "a parameter is wrong",
    -2041: "the account is blocked",
    -2050: "the account is blocked",
}


@dataclass
class Book:
    id: str
    title: str | None = None
    readers: int = 0
    stamp: str = ""  # how many popular highlights it has
    chapters: list[int] = field(default_factory=list)  # those still to read

    def key(self, chapter: int = WHOLE_BOOK) -> str:
        return f"book {self.id} {chapter}"

    @property
    def unchanged_key(self) -> str:
        """The key of the visit that says when the book was last found unchanged."""
        return f"book {self.id} unchanged"


class WeReadSpider(SourceSpider[WeRead]):
    name = "weread"
    reads_json = True

    async def start(self) -> AsyncIterator[Any]:
        self.ranked: dict[str, Book] = {}
        if self.source.book_ids:
            for request in self.open_books(
                [Book(book_id) for book_id in dict.fromkeys(self.source.book_ids)]
            ):
                yield request
        else:
            yield self.get_list(0, 0, set())

    def inspect(self, request: Request, response: Response) -> None:
        super().inspect(request, response)
        try:
            answer = read_json(response)
        except BadPage:
            return  # left to the HTTP status
        if not isinstance(answer, dict):
            return
        if upgrade := answer.get("upgrade_info"):
            message = upgrade.get("message", upgrade) if isinstance(upgrade, dict) else upgrade
            raise Blocked(f"WeRead wants a newer skill_version than {self.source.skill_version}: {message}")
        code = answer.get("errcode", answer.get("errCode"))
        said = f"errcode {code}, {answer.get('errmsg', answer.get('errMsg'))}"
        if code == RATE_LIMITED:
            raise Throttled(said)
        if code in REFUSALS:
            raise Blocked(
                f"WeRead says that {REFUSALS[code]} ({said}). The key is read from {self.source.key_env}."
            )
        if code and response.status < 400:
            raise BadPage(f"WeRead answers {said}")

    def get_list(self, index: int, offset: int, seen: set[str]) -> Request:
        name = self.source.lists[index]
        url = f"{self.source.lists_url.rstrip('/')}/{quote(name)}?maxIndex={offset}"
        url += "" if name.isdecimal() else "&rank=1"
        return self.get(url, self.parse_list, LISTING, index=index, offset=offset, seen=seen)

    def parse_list(self, response: Response, index: int, offset: int, seen: set[str]) -> Output:
        entries = read_json(response)["books"]
        books = [
            Book(str(e["bookInfo"]["bookId"]), e["bookInfo"]["title"], e["readingCount"]) for e in entries
        ]
        check_progress(seen, digest([book.id for book in books]))
        self.ranked |= {book.id: book for book in books}
        if books and self.may_turn_page(len(seen)):
            yield self.get_list(index, offset + len(books), seen)
        elif index + 1 < len(self.source.lists):
            yield self.get_list(index + 1, 0, set())
        elif not self.ranked:
            raise BadPage("the lists hold no books. Check lists, or give book_ids.")
        else:
            yield from self.open_books(
                sorted(self.ranked.values(), key=lambda b: -b.readers)[: self.source.books]
            )

    def open_books(self, books: list[Book]) -> Output:
        """Ask for unread books first, then for those read longest ago. One crawl seldom reaches all."""

        def last_read(book: Book) -> float:
            visits = map(self.checkpoint.last_visit, (book.key(), book.unchanged_key))
            return max((visit.at for visit in visits if visit), default=0)

        for book in sorted(books, key=last_read):
            yield self.call(HIGHLIGHTS, self.parse_book, UNREAD, book, chapterUid=WHOLE_BOOK)

    def call(
        self, api: str, callback: Callable[..., Output], priority: int, book: Book, **more: int
    ) -> Request:
        body = {"api_name": api, "bookId": book.id, **more, "skill_version": self.source.skill_version}
        request = self.get(self.source.url, callback, priority, book=book)
        request.headers["Content-Type"] = "application/json"
        return request.replace(method="POST", body=json.dumps(body))

    def parse_book(self, response: Response, book: Book) -> Output:
        answer = _unwrap(read_json(response))
        book.stamp = str(answer["totalCount"] if "synckey" not in answer else answer.get("totalCount", 0))
        items = answer["items"] if book.stamp != "0" else answer.get("items")
        yield from self.rows(items or [], book)
        if items and self.is_due(book.key(), book.stamp):
            yield self.call(CHAPTERS, self.parse_chapters, BEGUN, book)
        elif items:
            yield Visit(key=book.unchanged_key)
        else:
            yield Visit(key=book.key(), stamp=book.stamp)

    def parse_chapters(self, response: Response, book: Book) -> Output:
        chapters = (chapter["chapterUid"] for chapter in read_json(response)["chapters"])
        book.chapters = [
            uid for uid in chapters if uid != WHOLE_BOOK and self.is_due(book.key(uid), book.stamp)
        ]
        yield self.next_chapter(book)

    def parse_chapter(self, response: Response, book: Book) -> Output:
        yield from self.rows(_unwrap(read_json(response)).get("items") or [], book)
        yield Visit(key=book.key(book.chapters.pop(0)), stamp=book.stamp)
        yield self.next_chapter(book)

    def next_chapter(self, book: Book) -> Request | Visit:
        if not book.chapters:
            return Visit(key=book.key(), stamp=book.stamp)
        return self.call(HIGHLIGHTS, self.parse_chapter, BEGUN, book, chapterUid=book.chapters[0])

    def rows(self, items: list[dict[str, Any]], book: Book) -> Output:
        origin = f"{self.source.url}#bookId={book.id}"
        for item in items:
            text, readers = item["markText"], item["totalCount"]
            yield Row(text=text, likes=readers, item=item["bookmarkId"], title=book.title, origin=origin)


def _unwrap(answer: dict[str, Any]) -> Any:
    """The gateway passes on the answers of the web API, which wraps this one."""
    return answer.get("bestBookMarks", answer)
