"""Comments on the stories of Zhihu Daily."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime

from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.hosts import origin
from caifeng.crawlers.records import Row, Visit
from caifeng.crawlers.settings import ZhihuDaily
from caifeng.crawlers.spiders.base import BEGUN, DAY, LISTING, Output, SourceSpider, check_progress, read_json

FIRST_DAY = "20130519"


@dataclass
class Thread:
    """The short or the long comments of one story."""

    path: str
    story: int
    title: str
    cursors: set[str] = field(default_factory=set)


class ZhihuDailySpider(SourceSpider[ZhihuDaily]):
    name = "zhihu_daily"
    reads_json = True

    async def start(self) -> AsyncIterator[Request]:
        self.root = self.source.url.rstrip("/")
        self.dates: set[str] = set()
        yield self.get(f"{self.root}/stories/latest", self.parse_day, LISTING)

    def parse_day(self, response: Response) -> Output:
        day = read_json(response)
        if not day and self.dates:  # before the first day
            return
        date = day["date"]
        check_progress(self.dates, date)
        day_ended = datetime.strptime(f"{date}+0800", "%Y%m%d%z").timestamp() + DAY
        for story in day["stories"]:
            for length in ("short", "long"):
                thread = Thread(f"story/{story['id']}/{length}-comments", story["id"], story["title"])
                if self.is_due(thread.path, born=day_ended):
                    url, priority = f"{self.root}/{thread.path}", self.priority(thread.path)
                    yield self.get(url, self.parse_comments, priority, needed=False, thread=thread)
        if len(self.dates) < self.source.days and date > FIRST_DAY:
            yield self.get(f"{self.root}/stories/before/{date}", self.parse_day, LISTING)

    def parse_comments(self, response: Response, thread: Thread) -> Output:
        comments = read_json(response)["comments"]
        for comment in comments:
            yield Row(
                text=comment["content"],
                likes=comment["likes"],
                item=str(comment["id"]),
                title=thread.title,
                origin=f"{origin(self.root)}/story/{thread.story}",
            )
        if comments and self.may_turn_page(len(thread.cursors) + 1):
            cursor = str(comments[-1]["id"])
            check_progress(thread.cursors, cursor)
            yield self.get(
                f"{self.root}/{thread.path}/before/{cursor}", self.parse_comments, BEGUN, thread=thread
            )
        else:
            yield Visit(key=thread.path)
