"""A scripted site on 127.0.0.1, and ways to crawl it with real Scrapy."""

import json
import os
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from caifeng.crawlers.process import CrawlProcess
from caifeng.crawlers.records import Reply, Row, Status, decode
from caifeng.pipeline.settings.sources import parse_source

QUICK = {"delay": 0, "retry_wait": 0, "throttle_wait": 0}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(
            path=unquote(self.path), headers=self.headers, body=body, at=time.monotonic()
        )
        site.requests.append(request)
        answer = site.pages.get(request.path, site.pages.get(request.path.partition("?")[0], (404, "")))
        answer = answer(request) if callable(answer) else answer
        if answer is None:  # hang up
            return
        status, content, headers = (*answer, {})[:3] if isinstance(answer, tuple) else (200, answer, {})
        if not isinstance(content, str | bytes):
            content, headers = json.dumps(content), {"Content-Type": "application/json"} | headers
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        self.send_header("Connection", "close")  # or a quick retry may be lost on the closing connection
        for name, value in ({"Content-Type": "text/html", "Content-Length": len(content)} | headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
        if site.resets:  # close with a reset, as a broken link does
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            time.sleep(0.1)  # a reset discards what is still unread
            os.close(self.connection.detach())

    do_POST = do_GET

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    """`pages` maps a path to a body, to (status, body[, headers]), or to a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests, self.resets = {}, [], False

    def handle_error(self, request, client_address):
        pass  # crawlers are killed in mid-answer

    def in_turn(self, path, *answers):
        """Give the answers one after another, and the last for ever."""
        left = list(answers)
        self.pages[path] = lambda request: left.pop(0) if len(left) > 1 else left[0]

    def take_paths(self):
        """The pages asked for since the last call."""
        requests, self.requests = self.requests, []
        return [request.path for request in requests if request.path != "/robots.txt"]


def serve():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        yield site
        site.shutdown()


site = pytest.fixture(serve, name="site")
other_site = pytest.fixture(serve, name="other_site")


@pytest.fixture
def crawl(tmp_path):
    """Crawl a source, given as its table, without a project. Gives the last status, with rows and pairs."""

    def run(**table):
        source = parse_source("test", QUICK | table)
        assert all("://127.0.0.1:" in url for url in source.urls)
        records = [
            each if isinstance(each, Status) else decode(each)
            for each in CrawlProcess(source, tmp_path).run()
        ]
        rows, pairs = ([each for each in records if isinstance(each, kind)] for kind in (Row, Reply))
        texts = [row.text for row in rows]
        return SimpleNamespace(**vars(records[-1]) | {"rows": rows, "pairs": pairs, "texts": texts})

    return run


@pytest.fixture
def weread(site, monkeypatch):
    monkeypatch.setenv("WEREAD_API_KEY", "wrk-secret\n")
    return {"spider": "weread", "url": f"{site.url}/gateway", "lists_url": site.url}


@pytest.fixture
def configure(tmp_path):
    """Write `tmp_path/caifeng.toml` with the given sources, and open the project."""
    from caifeng.pipeline import Project

    def write(**sources):
        lines = []
        for name, table in sources.items():
            lines.append(f"[sources.{name}]")
            lines += [f"{key} = {json.dumps(value)}" for key, value in (QUICK | table).items()]
        (tmp_path / "caifeng.toml").write_text("\n".join(lines), encoding="utf-8")
        return Project(tmp_path)

    return write


class Forum:
    """A Discourse forum, two topics to a page. `topics` maps an id to its posts as [text, likes]."""

    def __init__(self, site, topics, posts):
        self.site, self.posted, self.megatopics = site, {}, set()
        self.topics = {
            t: [[f"第{t}个话题里的第{n}条回复", n] for n in range(posts)] for t in range(1, topics + 1)
        }
        self.table = {"spider": "discourse", "url": site.url, "lists": ["latest"]}
        site.pages["/latest.json"] = self.listing
        for topic in self.topics:
            site.pages[f"/t/{topic}.json"] = site.pages[f"/t/{topic}/posts.json"] = self.posts

    def listing(self, request):
        page = int(request.path.partition("page=")[2] or 0)
        entries = [
            {
                "id": topic,
                "title": f"话题{topic}",
                "posts_count": len(posts),
                "like_count": sum(likes for _, likes in posts),
                "last_posted_at": self.posted.get(topic, "2020-01-01T00:00:00.000Z"),
            }
            for topic, posts in list(self.topics.items())[2 * page : 2 * page + 2]
        ]
        more = {"more_topics_url": f"/latest?page={page + 1}"} if 2 * page + 2 < len(self.topics) else {}
        return {"topic_list": {"topics": entries} | more}

    def posts(self, request):
        topic = int(request.path.split("/")[2].removesuffix(".json"))
        posts = {
            1000 * topic + n: {
                "id": 1000 * topic + n,
                "post_number": n + 1,
                "post_type": 1,
                "cooked": f"<p>{text}</p>",
                "reply_to_post_number": 3 if n == 21 else None,
                "actions_summary": [{"id": 2, "count": likes}] if likes else [],
            }
            for n, (text, likes) in enumerate(self.topics[topic])
        }
        query = parse_qs(urlsplit(request.path).query)
        ids = list(posts)
        if "post_number" in query and query["asc"] == ["true"]:
            asked = ids[int(query["post_number"][0]) :][:20]
        else:
            asked = [int(key) for key in query.get("post_ids[]", ids[:20])]
        rest = {"isMegaTopic": True, "lastId": ids[-1]} if topic in self.megatopics else {"stream": ids}
        return {"post_stream": {"posts": [posts[key] for key in asked], **rest}}


@pytest.fixture
def forum(site):
    return Forum(site, topics=6, posts=25)
