"""When a request may leave, and what an answer means for the next one."""

import asyncio
import math
import time
from contextlib import suppress
from typing import NoReturn, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest, ResponseDataLossError
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage, Blocked, CutOff, Throttled
from caifeng.crawlers.ledger import Ledger, Reported
from caifeng.crawlers.records import Visit
from caifeng.crawlers.spiders.base import SourceSpider
from caifeng.retry_after import seconds_to_wait

ROBOTS = "is_robotstxt_request"
LONGEST_PAUSE = 600  # seconds; a site that asks for more is left until a later crawl
_PAUSE_KEY = "Retry-After"
_SENT_AT = "sent_at"
_BLOCKS = (401, 403, 407, 418, 451)
_THROTTLES = (429, 499)


class Pacing:
    """A downloader middleware. A pause holds back the whole source, not only the request that met it."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.ledger = crawler, Ledger.of(crawler)
        self.source = self.ledger.source
        self.delay = self.source.delay
        self.last_sent = self.last_throttled = -math.inf
        self.throttles_in_a_row = 0
        earlier = self.ledger.checkpoint.last_visit(_PAUSE_KEY)
        self.paused_until = earlier.at if earlier else 0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def slow_to(self, delay: float) -> None:
        self.delay = max(self.delay, delay)

    async def process_request(self, request: Request) -> None:
        while not self.ledger.stopped.is_set():
            pause = self.paused_until - time.time()
            if pause > max(LONGEST_PAUSE, self.source.throttle_wait):
                until = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(self.paused_until))
                self.ledger.block(f"the site's Retry-After asks for no requests until {until}")
            elif (wait := max(pause, self.last_sent + self.delay - time.monotonic())) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.ledger.stopped.wait(), wait)
            else:
                self.last_sent = request.meta[_SENT_AT] = time.monotonic()
                return
        raise Reported

    def process_response(self, request: Request, response: Response) -> Request | Response:
        try:
            return self._judge(request, response)
        except Blocked as error:
            self.ledger.block(f"{request.url}: {error}")
        except BadPage as error:
            self._lose(request, str(error))
        raise Reported

    def _judge(self, request: Request, response: Response) -> Request | Response:
        status, spider = response.status, self.crawler.spider
        try:
            if isinstance(spider, SourceSpider) and ROBOTS not in request.meta:
                spider.inspect(request, response)
            if status in _THROTTLES:
                raise Throttled(f"HTTP {status}")
        except Throttled as error:
            return self._after_throttle(request, response, error)
        self.throttles_in_a_row = 0
        if status >= 500 or status == 408:
            self._pause_as_asked(response, self._backoff(request))
            if again := self._again(request):
                return again
            raise BadPage(f"HTTP {status} {self._tries}")
        if ROBOTS in request.meta:
            return response
        expected = [
            *request.meta.get("handle_httpstatus_list", ()),
            *getattr(spider, "handle_httpstatus_list", ()),
        ]
        if status in _BLOCKS:
            self._pause_as_asked(response, 0)
            raise Blocked(f"blocked with HTTP {status}. The site does not admit this crawler.")
        if status < 300 or status in expected:
            self.ledger.status.pages += 1
            return response
        if status in (404, 410) and not (request.meta.get("is_start_request") or request.meta.get("needed")):
            self.ledger.status.errors += 1  # deleted since it was listed
            raise Reported
        raise BadPage(f"HTTP {status}")

    def _after_throttle(self, request: Request, response: Response, error: Throttled) -> Request:
        """The request to send again. Tries count for the whole source, whichever request goes next."""
        self._pause_as_asked(response, self.source.throttle_wait)
        # A request that left before the last pause began is no new try.
        if request.meta.get(_SENT_AT, math.inf) >= self.last_throttled:
            self.throttles_in_a_row += 1
            self.last_throttled = time.monotonic()
        if self.throttles_in_a_row <= self.source.retries and (again := self._again(request)):
            return again
        raise Blocked(f"still rate-limited ({error}) {self._tries}. Raise delay.") from None

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, Reported):
            return None
        # Without the address, which may hold any of the words that are looked for here.
        cause = str(exception).replace(request.url, "the page") or type(exception).__name__
        if isinstance(exception, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in cause:
            self._lose(request, f"larger than max_megabytes = {self.source.max_megabytes}")
        if "certificate" in cause.lower() or "VerificationError" in cause:
            self._lose(request, "the site's TLS certificate cannot be verified")
        if isinstance(exception, IgnoreRequest):
            self._lose(request, cause)
        self._pause(self._backoff(request))
        what = "cut off" if isinstance(exception, CutOff | ResponseDataLossError) else "no answer"
        return self._again(request) or self._lose(request, f"{what} {self._tries} ({cause})")

    def _lose(self, request: Request, cause: str) -> NoReturn:
        if ROBOTS in request.meta:
            raise BadPage(cause)
        self.ledger.lose(f"{request.url}: {cause}")
        raise Reported

    def _again(self, request: Request) -> Request | None:
        assert self.crawler.spider
        return get_retry_request(request, spider=self.crawler.spider, priority_adjust=1)

    @property
    def _tries(self) -> str:
        return f"after {self.source.retries + 1} tries" if self.source.retries else "at the only try"

    def _backoff(self, request: Request) -> float:
        return float(min(LONGEST_PAUSE, self.source.retry_wait * 2 ** request.meta.get("retry_times", 0)))

    def _pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, time.time() + seconds)

    def _pause_as_asked(self, response: Response, otherwise: float) -> None:
        asked = seconds_to_wait((response.headers.get("Retry-After") or b"").decode("latin-1"))
        self._pause(otherwise if asked is None else asked)
        if asked:
            self.ledger.add(Visit(key=_PAUSE_KEY, at=self.paused_until))  # binds the next crawl too
            self.ledger.flush()
