"""Posts of a Discourse forum, with their likes, and replies with the posts that they answer."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode, urlsplit

from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.records import Reply, Row, Visit, digest
from caifeng.crawlers.settings import Discourse
from caifeng.crawlers.spiders.base import BEGUN, LISTING, Output, SourceSpider, check_progress, read_json
from caifeng.crawlers.text import html_text

POSTS_A_PAGE = 20
REGULAR_POST, LIKE = 1, 2
OPENING_POST = 1  # its number
# Quotes, link previews, code blocks, images and widgets. Inline code stays: it is part of a sentence.
NOT_THE_POSTERS_WORDS = "aside, blockquote, pre, .lightbox-wrapper, .mention, .poll, .discourse-post-event"


@dataclass
class Topic:
    id: int
    title: str
    stamp: str
    unread: list[int] = field(default_factory=list)  # ids of posts
    last_id: int | None = None  # set for a megatopic, which lists no ids and is paged by post number
    cursors: set[str] = field(default_factory=set)
    texts: dict[int, str] = field(default_factory=dict)  # by post number

    @property
    def key(self) -> str:
        return f"topic {self.id}"

    @property
    def bookmark(self) -> str:
        """The key of the visit that says how far an unfinished megatopic has been read."""
        return f"rest of topic {self.id}"


def as_json(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=f"{parts.path.rstrip('/').removesuffix('.json')}.json").geturl()


class DiscourseSpider(SourceSpider[Discourse]):
    name = "discourse"
    reads_json = True

    async def start(self) -> AsyncIterator[Request]:
        self.root = self.source.url.rstrip("/")
        self.listed: set[int] = set()
        for path in self.source.lists:
            url = as_json(f"{self.root}/{path.lstrip('/')}")
            yield self.get(url, self.parse_list, LISTING, number=1, seen={url})

    def parse_list(self, response: Response, number: int, seen: set[str]) -> Output:
        listing = read_json(response)["topic_list"]
        entries = listing["topics"]
        check_progress(seen, digest([entry["id"] for entry in entries]))
        for entry in entries:
            if entry["id"] not in self.listed:
                self.listed.add(entry["id"])
                yield from self.open_topic(entry)
        if entries and listing.get("more_topics_url") and self.may_turn_page(number):
            url = as_json(response.urljoin(listing["more_topics_url"]))
            check_progress(seen, url)
            yield self.get(url, self.parse_list, LISTING, number=number + 1, seen=seen)

    def open_topic(self, entry: dict[str, Any]) -> Output:
        signs = ("posts_count", "highest_post_number", "like_count", "last_posted_at", "bumped_at")
        topic = Topic(entry["id"], entry["title"], digest(self.source.save_pairs, *map(entry.get, signs)))
        posted = entry.get("last_posted_at") or entry.get("created_at")
        if self.is_due(topic.key, topic.stamp, datetime.fromisoformat(posted).timestamp() if posted else 0):
            url = f"{self.root}/t/{topic.id}.json"
            yield self.get(url, self.parse_topic, self.priority(topic.key), needed=False, topic=topic)

    def parse_topic(self, response: Response, topic: Topic) -> Output:
        stream = read_json(response)["post_stream"]
        posts = stream["posts"]
        if not posts:
            raise BadPage("the topic shows no posts. The site may have changed.")
        yield from self.read_posts(posts, topic)
        if stream.get("isMegaTopic"):  # 10,000 posts or more, which may take longer than one crawl
            topic.last_id = stream["lastId"]
            mark = self.checkpoint.last_visit(topic.bookmark)
            yield self.get_after(topic, mark.next if mark and mark.next else str(posts[-1]["post_number"]))
        else:
            given = {post["id"] for post in posts}
            topic.unread = [post_id for post_id in stream["stream"] if post_id not in given]
            yield self.get_unread(topic)

    def parse_posts(self, response: Response, topic: Topic) -> Output:
        posts = read_json(response)["post_stream"]["posts"]
        yield from self.read_posts(posts, topic)
        if topic.last_id is None:
            yield self.get_unread(topic)
        elif posts and all(post["id"] != topic.last_id for post in posts):
            number = str(posts[-1]["post_number"])
            yield Visit(key=topic.bookmark, next=number)
            yield self.get_after(topic, number)
        else:
            yield Visit(key=topic.bookmark)
            yield Visit(key=topic.key, stamp=topic.stamp)

    def get_unread(self, topic: Topic) -> Request | Visit:
        """The request for the next posts or, if there are none, the visit that ends the topic."""
        if not topic.unread:
            return Visit(key=topic.key, stamp=topic.stamp)
        ids, topic.unread = topic.unread[:POSTS_A_PAGE], topic.unread[POSTS_A_PAGE:]
        return self.get_posts(topic, {"post_ids[]": ids})

    def get_after(self, topic: Topic, post_number: str) -> Request:
        check_progress(topic.cursors, post_number)
        return self.get_posts(topic, {"post_number": post_number, "asc": "true"})

    def get_posts(self, topic: Topic, query: dict[str, Any]) -> Request:
        url = f"{self.root}/t/{topic.id}/posts.json?{urlencode(query, doseq=True)}"
        return self.get(url, self.parse_posts, BEGUN, topic=topic)

    def read_posts(self, posts: list[dict[str, Any]], topic: Topic) -> Output:
        for post in posts:
            if post["post_type"] != REGULAR_POST or post.get("hidden") or post.get("user_deleted"):
                continue
            text, item = html_text(post["cooked"], NOT_THE_POSTERS_WORDS), str(post["id"])
            likes = sum(action.get("count", 0) for action in post["actions_summary"] if action["id"] == LIKE)
            origin = f"{self.root}/t/{topic.id}/{post['post_number']}"
            yield Row(text=text, likes=likes, item=item, title=topic.title, origin=origin)
            if self.source.save_pairs and text:
                # Discourse stores no number with a reply to the opening post.
                if context := topic.texts.get(post.get("reply_to_post_number") or OPENING_POST):
                    yield Reply(context=context, response=text, item=item, thread=f"{self.root}/t/{topic.id}")
                topic.texts[post["post_number"]] = text
