"""A crawl's records, its counts, and how it ends."""

import asyncio
import os
import traceback
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from caifeng.crawlers.checkpoint import Checkpoint
from caifeng.crawlers.faults import BadPage, Blocked
from caifeng.crawlers.hosts import hide_keys
from caifeng.crawlers.process import CrawlProcess
from caifeng.crawlers.records import KINDS, Reply, Row, Status, Visit, encode
from caifeng.crawlers.settings import Custom
from caifeng.crawlers.text import count

MAX_LOST_IN_A_ROW = 5
MAX_GONE_WITHOUT_ROWS = 10


class Reported(IgnoreRequest):
    """Drops a request whose failure the ledger has already counted."""


class Ledger:
    """A Scrapy extension that writes the records and keeps the status. Spiders and middlewares report to it.

    It decides whether a crawl has failed, since Scrapy calls every crawl "finished".
    """

    def __init__(self, crawler: Crawler) -> None:
        process: CrawlProcess = crawler.settings["CAIFENG_PROCESS"]
        self.crawler, self.source = crawler, process.source
        self.checkpoint = Checkpoint(process.checkpoint)
        self.status = Status()
        self.stopped = asyncio.Event()
        self.out_of_time = False
        self.lost_in_a_row = 0
        self.skipped = False  # whether something was left unread as unchanged, which excuses having no rows
        self._out = os.fdopen(crawler.settings["CAIFENG_OUT"], "wb", buffering=1 << 16)
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._ended, signals.engine_stopped)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._raised, signals.spider_error)
        crawler.signals.connect(self._raised, signals.item_error)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        ledger = crawler.get_extension(cls)
        assert ledger
        return ledger

    def add(self, record: Row | Reply | Visit, response: Response | None = None) -> None:
        if isinstance(record, Row):
            if not self._complete(record, response):
                return
            self.status.rows += 1
        for name in ("origin", "key", "next"):  # a site may copy a key into its links
            if self.source.headers and (url := getattr(record, name, None)):
                setattr(record, name, hide_keys(url, self.source.headers))
        self._out.write(encode(record))

    def _complete(self, row: Row, response: Response | None) -> bool:
        """Fill in and check what a spider gave. False for a row without text."""
        if not isinstance(row.text, str | None):
            raise BadPage(f"a row's text is {type(row.text).__name__}, not a string")
        row.kind = row.kind or self.source.kind
        if row.kind not in KINDS:
            raise BadPage(f"a row's kind is {row.kind!r}, not one of {', '.join(KINDS)}")
        row.likes = count(row.likes)
        row.origin = row.origin or (response.url if response else None)
        row.item, row.title, row.origin = (
            None if value is None else str(value) for value in (row.item, row.title, row.origin)
        )
        return bool(row.text and row.text.strip())

    def flush(self) -> None:
        self._out.write(encode(self.status))
        self._out.flush()

    def lose(self, cause: str) -> None:
        """Count a lost page. The crawl has failed, but goes on unless the whole site seems to be down."""
        if self.stopped.is_set():
            return
        self.status.errors += 1
        self.status.failure = self.status.failure or cause
        self.lost_in_a_row += 1
        if self.lost_in_a_row >= MAX_LOST_IN_A_ROW:
            self._stop(f"gave up after losing {MAX_LOST_IN_A_ROW} pages in a row")
        self.flush()

    def block(self, cause: str) -> None:
        """Fail, and send no more requests."""
        if not self.stopped.is_set():
            self.status.errors += 1
            self.status.failure = cause
            self._stop()

    def _stop(self, note: str | None = None) -> None:
        if not self.stopped.is_set():
            self.stopped.set()
            self.status.note = note
            self._closing = asyncio.create_task(self.crawler.engine.close_spider_async(mode="fast"))

    def _opened(self) -> None:
        minutes = self.source.max_minutes
        sequel = (
            "raise it to read the rest" if isinstance(self.source, Custom) else "the next crawl carries on"
        )
        note = f"stopped at max_minutes = {minutes:g}; {sequel}"
        asyncio.get_event_loop().call_later(60 * minutes, self._time_up, note)

    def _time_up(self, note: str) -> None:
        self.out_of_time = not self.stopped.is_set()
        self._stop(note)

    def _item_scraped(self, item: Any, response: Response | Failure | None) -> None:
        """Take an item of a user's spider. Only a row's own fields are read, so no author is stored."""
        values = ItemAdapter(item)
        try:
            if "text" not in values:
                raise BadPage(f"the spider gave an item with no text field, only {', '.join(values)}")
            names = ("text", "likes", "item", "title", "origin", "kind")
            row = Row(**{name: values[name] for name in names if name in values})
            self.add(row, response if isinstance(response, Response) else None)
        except BadPage as error:
            self.block(str(error))

    def _raised(self, failure: Failure, response: Response | Failure | None) -> None:
        error = failure.value
        assert error
        page = response.url if isinstance(response, Response) else "the spider"
        if isinstance(error, Reported):
            return
        if isinstance(error, Blocked):
            self.block(f"{page}: {error}")
        elif isinstance(error, BadPage):
            self.lose(f"{page}: {error}")
        else:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__}: {error}, at {Path(frame.filename).name}:{frame.lineno}"
            self.lose(f"{page}: not what the spider expects ({place}). The site may have changed.")

    def _closed(self, reason: str, error: bool) -> None:
        status = self.status
        if error:
            status.failure = status.failure or f"the spider closed itself: {reason}"
        elif reason != "finished" and not self.stopped.is_set():
            status.note = f"the spider closed itself: {reason}"

    def _ended(self) -> None:
        status = self.status
        if not (status.failure or status.rows):
            if status.errors >= MAX_GONE_WITHOUT_ROWS:
                status.failure = f"no rows, and {status.errors} pages are missing. The site may have changed."
            elif not self.skipped:
                status.failure = f"no rows on {status.pages} pages. The site changed, or a setting is wrong."
        status.ended = True
        self.flush()


class Collector:
    """A spider middleware that hands records to the ledger in the order in which they were yielded.

    Scrapy's item path keeps no order, so a visit could overtake the rows that it marks as read.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.ledger = Ledger.of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        async for output in result:
            if isinstance(output, Row | Reply | Visit):
                self.ledger.add(output, response)
            else:
                yield output
        self.ledger.lost_in_a_row = 0
        self.ledger.flush()
