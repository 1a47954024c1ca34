"""The settings of a source: those that all have, and those of the spiders written for one site."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Self

from caifeng.crawlers.hosts import check_headers, check_url
from caifeng.crawlers.records import KINDS

_KIND = {"help": "comment, saying or highlight."}
_DELAY = {"help": "Seconds between two requests. A longer Crawl-delay in robots.txt wins."}
_AT_LEAST_ONE = ("concurrency", "max_pages", "max_megabytes", "days", "books", "page_step")
_ABOVE_ZERO = ("max_minutes", "timeout")


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    spider_path: ClassVar[str]

    kind: str = field(default="comment", metadata=_KIND)
    schedule: str | None = field(default=None, metadata={"help": "A cron expression for `caifeng schedule`."})
    timezone: str | None = field(
        default=None,
        metadata={"help": "The schedule's time zone, such as Asia/Shanghai. Default: local time."},
    )
    delay: float = field(default=1.0, metadata=_DELAY)
    concurrency: int = field(default=1, metadata={"help": "How many requests may be open at once."})
    contact: str | None = field(
        default=None,
        metadata={"help": "An e-mail address or URL for the User-Agent, so a site can reach you."},
    )
    hosts: tuple[str, ...] = field(
        default=(), metadata={"help": "More hosts that links and redirects may lead to. They get no headers."}
    )
    headers: dict[str, str] = field(
        default_factory=dict,
        metadata={"help": "Headers for the host of `url`. $NAME stands for that environment variable."},
    )
    max_pages: int = field(default=1000, metadata={"help": "How many pages of each list to read."})
    max_minutes: float = field(
        default=60, metadata={"help": "Stop after this long. The next crawl carries on from there."}
    )
    revisit_days: float = field(
        default=3, metadata={"help": "Posts younger than this are read at every crawl, as likes still grow."}
    )
    refresh_days: float = field(
        default=30, metadata={"help": "A page is read again once this many days have passed."}
    )
    retries: int = field(default=3, metadata={"help": "How often to ask again for a page that failed."})
    retry_wait: float = field(
        default=2, metadata={"help": "Seconds before the first retry. Each further one waits twice as long."}
    )
    throttle_wait: float = field(
        default=60, metadata={"help": "Seconds to pause at a rate limit that gives no Retry-After."}
    )
    timeout: float = field(default=120, metadata={"help": "Seconds that one page may take."})
    max_megabytes: int = field(default=32, metadata={"help": "The size of the largest page, unpacked."})

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            value, least = getattr(self, name), int(name in _AT_LEAST_ONE)
            if isinstance(value, int | float) and not least <= value < math.inf:
                raise ValueError(f"{name} must be a number of at least {least}, not {value}")
            if name in _ABOVE_ZERO and not value:
                raise ValueError(f"{name} must be more than 0")
        if self.kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.contact and not (self.contact.isascii() and self.contact.isprintable()):
            raise ValueError("contact must be an e-mail address or a URL, in ASCII")
        for name in self.hosts:
            if not re.fullmatch(r"[\w.-]+(:\d+)?", name):
                raise ValueError(f"hosts takes names such as cdn.example.com, not {name!r}")
        for url in self.urls:
            check_url(url)
        check_headers(self.all_headers, self.trusted_urls)

    @property
    def urls(self) -> tuple[str, ...]:
        """The addresses whose hosts are the source's own."""
        url: str | tuple[str, ...] = getattr(self, "url", ())
        return (url,) if isinstance(url, str) else url

    @property
    def trusted_urls(self) -> tuple[str, ...]:
        """The addresses whose hosts get the headers."""
        return self.urls

    @property
    def all_headers(self) -> dict[str, str]:
        return self.headers

    def for_preview(self) -> Self:
        return replace(self, retries=0)


@dataclass(frozen=True, kw_only=True)
class Discourse(SourceSettings):
    spider_path = "caifeng.crawlers.spiders.discourse.DiscourseSpider"

    url: str = field(metadata={"help": "The forum's front page."})
    lists: tuple[str, ...] = field(
        default=("latest", "top?period=all"),
        metadata={
            "help": "The lists of topics to read, as paths such as `c/books/7` or `top?period=yearly`."
        },
    )
    save_pairs: bool = field(
        default=False,
        metadata={"help": "Also save each reply with the post it answers, for `caifeng train`."},
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.lists:
            raise ValueError("lists must name at least one list of topics")


@dataclass(frozen=True, kw_only=True)
class ZhihuDaily(SourceSettings):
    spider_path = "caifeng.crawlers.spiders.zhihu_daily.ZhihuDailySpider"

    url: str = field(default="https://daily.zhihu.com/api/4", metadata={"help": "The root of the API."})
    days: int = field(default=30, metadata={"help": "How many days of stories to read, back from today."})


@dataclass(frozen=True, kw_only=True)
class WeRead(SourceSettings):
    spider_path = "caifeng.crawlers.spiders.weread.WeReadSpider"

    kind: str = field(default="highlight", metadata=_KIND)
    delay: float = field(default=1.2, metadata=_DELAY)
    url: str = field(default="https://i.weread.qq.com/api/agent/gateway", metadata={"help": "The gateway."})
    key_env: str = field(
        default="WEREAD_API_KEY", metadata={"help": "The environment variable that holds your key."}
    )
    skill_version: str = field(default="1.0.6", metadata={"help": "The protocol version to announce."})
    books: int = field(default=1000, metadata={"help": "How many of the most read books of `lists` to take."})
    book_ids: tuple[str, ...] = field(default=(), metadata={"help": "Take these books, and read no lists."})
    lists: tuple[str, ...] = field(
        default=("100000", "300005", "300004", "300011", "300012"),
        metadata={"help": "The categories or charts to take books from. Default: novels, essays, classics."},
    )
    lists_url: str = field(
        default="https://weread.qq.com/web/bookListInCategory", metadata={"help": "The root of the lists."}
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_env):
            raise ValueError("key_env must be the name of an environment variable in capitals, not the key")
        super().__post_init__()
        if not self.lists and not self.book_ids:
            raise ValueError("lists and book_ids cannot both be empty")

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url, self.lists_url)

    @property
    def trusted_urls(self) -> tuple[str, ...]:
        return (self.url,)

    @property
    def all_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer ${self.key_env}"} | self.headers

    def for_preview(self) -> Self:
        return replace(super().for_preview(), lists=self.lists[:1], max_pages=1)


@dataclass(frozen=True, kw_only=True)
class Wikiquote(SourceSettings):
    spider_path = "caifeng.crawlers.spiders.wikiquote.WikiquoteSpider"

    kind: str = field(default="saying", metadata=_KIND)
    delay: float = field(default=6.5, metadata=_DELAY)
    url: str = field(default="https://zh.wikiquote.org", metadata={"help": "The wiki."})
    pages: tuple[str, ...] = field(
        default=("鲁迅", "老舍", "朱自清"),
        metadata={"help": "Titles of pages, or of categories as `Category:X`."},
    )
    depth: int = field(default=1, metadata={"help": "How many levels of subcategories to enter."})

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.pages:
            raise ValueError("pages must name at least one page or category")


@dataclass(frozen=True, kw_only=True)
class Custom(SourceSettings):
    spider: str = field(metadata={"help": "The import path of a Scrapy spider, such as `mine.NovelSpider`."})
    url: tuple[str, ...] = field(default=(), metadata={"help": "Replaces the spider's `start_urls`."})
    args: dict[str, str | int | float | bool | list[str]] = field(
        default_factory=dict, metadata={"help": "Keyword arguments for the spider."}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.headers and not self.url:
            raise ValueError("headers go only to the host of url, so url is needed too")
