"""What the bundled spiders share."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, cast

from scrapy import Request, Spider
from scrapy.http import HtmlResponse, Response

from caifeng.crawlers.checkpoint import Checkpoint
from caifeng.crawlers.faults import BadPage, Blocked
from caifeng.crawlers.ledger import Ledger
from caifeng.crawlers.records import Reply, Row, Visit
from caifeng.crawlers.settings import SourceSettings

S = TypeVar("S", bound=SourceSettings)
Output = Iterator[Request | Row | Reply | Visit]
DAY = 86400

# Request priorities. Finishing what is begun keeps the queue short. Revisits go after all of these, so
# that a crawl that is cut short has still made headway.
BEGUN, UNREAD, LISTING = 30, 20, 10


class SourceSpider(Spider, Generic[S]):
    """A spider that knows its source's settings, and what earlier crawls have read."""

    reads_json = False

    @property
    def source(self) -> S:
        return cast(S, self.ledger.source)

    @property
    def checkpoint(self) -> Checkpoint:
        return self.ledger.checkpoint

    @property
    def ledger(self) -> Ledger:
        return Ledger.of(self.crawler)

    def get(
        self,
        url: str,
        callback: Callable[..., Output],
        priority: int,
        /,
        *,
        needed: bool = True,
        **state: Any,
    ) -> Request:
        """A request whose callback gets `state`. A page that is not `needed` may have been deleted."""
        headers = {"Accept": "application/json"} if self.reads_json else {}
        # Scrapy's duplicate filter would end a looping list in silence.
        return Request(
            url,
            callback,
            headers=headers,
            priority=priority,
            dont_filter=True,
            meta={"needed": needed},
            cb_kwargs=state,
        )

    def is_due(self, key: str, stamp: str = "", born: float = 0) -> bool:
        """Whether something is unread, has changed, was young when it was last read, or is stale."""
        visit = self.checkpoint.last_visit(key)
        due = (
            visit is None
            or visit.stamp != stamp
            or visit.at < born + self.source.revisit_days * DAY
            or visit.at <= time.time() - self.source.refresh_days * DAY
        )
        self.ledger.skipped |= not due
        return due

    def priority(self, key: str) -> int:
        """Unread things go first, then those read longest ago, so all get a turn even if time runs out."""
        visit = self.checkpoint.last_visit(key)
        return -int(10 * visit.at) if visit else UNREAD

    def may_turn_page(self, pages_read: int) -> bool:
        """Whether a list that has another page may go on. If not, the crawl's ending says so."""
        if pages_read >= self.source.max_pages:
            self.ledger.status.note = f"a list was cut at max_pages = {self.source.max_pages}"
        return pages_read < self.source.max_pages

    def inspect(self, request: Request, response: Response) -> None:
        """Raise Blocked or Throttled for an answer that says so, before the next request can leave."""
        if self.reads_json and response.status == 200 and response.body[:200].lstrip().startswith(b"<"):
            raise Blocked("a web page came where JSON was due: a block, a login page or a wrong url")


def by_priority(requests: Iterable[Request]) -> list[Request]:
    """For start requests, since Scrapy sends the first before it has seen the others."""
    return sorted(requests, key=lambda request: -request.priority)


def read_json(response: Response, encoding: str | None = None) -> Any:
    try:
        return as_text(response, encoding).json()
    except ValueError as error:
        raise BadPage(f"the answer is not JSON ({error})") from None
    except RecursionError:
        raise BadPage("the answer is JSON that is nested too deeply to read") from None


def as_text(response: Response, encoding: str | None = None) -> HtmlResponse:
    """The response as a page, whatever its Content-Type."""
    return HtmlResponse(response.url, headers=response.headers, body=response.body, encoding=encoding)


def check_progress(seen: set[str], *marks: str) -> None:
    """Add the marks of a list's page to `seen`, unless they show that the list goes in a circle."""
    if not seen.isdisjoint(marks):
        raise BadPage("the list loops: it leads back to a page already read. If it ends here, set max_pages.")
    seen.update(marks)
