"""Crawl a local Discourse-like forum with delays off: `caifeng crawl` against a bare Scrapy spider.

    python benchmarks/crawl.py [--comments 100000] [--repeats 3]

The bare spider makes the same requests and writes each post's HTML to JSON Lines, with Scrapy's defaults.
Each crawler is a command of its own, and the server runs in this process, so its work is counted for neither.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

POSTS, TOPICS_A_PAGE, CONCURRENCY = 100, 30, 8
HANZI = "".join(map(chr, range(0x4E00, 0x5A00)))

BARE = """
import scrapy

class Bare(scrapy.Spider):
    name = "bare"

    async def start(self):
        yield scrapy.Request(f"{self.url}/latest.json")

    def parse(self, response):
        listing = response.json()["topic_list"]
        for topic in listing["topics"]:
            yield scrapy.Request(f"{self.url}/t/{topic['id']}.json", self.posts)
        if listing["more_topics_url"]:
            yield response.follow(listing["more_topics_url"])

    def posts(self, response):
        page = response.json()
        for post in page["post_stream"]["posts"]:
            likes = sum(action["count"] for action in post["actions_summary"])
            yield {"id": post["id"], "text": post["cooked"], "likes": likes}
        rest = page["post_stream"].get("stream", [])
        for start in range(20, len(rest), 20):
            query = "&".join(f"post_ids[]={id}" for id in rest[start : start + 20])
            yield scrapy.Request(f"{self.url}/t/{page['id']}/posts.json?{query}", self.posts)
"""


def post(key):
    start = random.Random(key).randrange(len(HANZI) - 60)
    text = f"<p>{HANZI[start : start + 8 + key % 40]}</p>"
    if key % 5 == 0:
        text = f'<aside class="quote"><blockquote>{text}</blockquote></aside>\n{text}'
    actions = [{"id": 2, "count": key % 30}] if key % 30 else []
    return {
        "id": key,
        "post_number": key % POSTS + 1,
        "post_type": 1,
        "cooked": text,
        "actions_summary": actions,
    }


class Forum(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if url.path == "/robots.txt":
            return ""
        if url.path == "/latest.json":
            page = int(query.get("page", [0])[0])
            ids = range(self.server.topics)[page * TOPICS_A_PAGE :]
            topics = [{"id": id, "title": f"话题{id}", "posts_count": POSTS} for id in ids[:TOPICS_A_PAGE]]
            more = f"/latest.json?page={page + 1}" if len(ids) > TOPICS_A_PAGE else None
            return {"topic_list": {"topics": topics, "more_topics_url": more}}
        topic = int(url.path.split("/")[2].removesuffix(".json"))
        if query:
            return {"id": topic, "post_stream": {"posts": [post(int(key)) for key in query["post_ids[]"]]}}
        stream = list(range(topic * POSTS, (topic + 1) * POSTS))
        return {"id": topic, "post_stream": {"posts": [post(key) for key in stream[:20]], "stream": stream}}

    def do_GET(self):
        body = json.dumps(self.answer(), ensure_ascii=False).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def measure(folder, *arguments):
    """Wall and CPU seconds, the peak megabytes of the largest process, and stdout."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def bare(folder, url, comments):
    (folder / "bare.py").write_text(BARE)
    *figures, _ = measure(
        folder, "scrapy", "runspider", "bare.py", "-a", f"url={url}", "-O", "o.jsonl", "-L", "ERROR"
    )
    with (folder / "o.jsonl").open() as rows:
        assert sum(1 for _ in rows) == comments
    return figures


def caifeng(folder, url, comments):
    source = (
        f'spider = "discourse"\nurl = "{url}"\nlists = ["latest"]\ndelay = 0\nconcurrency = {CONCURRENCY}'
    )
    (folder / "caifeng.toml").write_text(f"[sources.forum]\n{source}\n")
    *figures, output = measure(folder, "caifeng", "crawl", "--json")
    assert json.loads(output)[0]["rows"] == comments
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--comments", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Forum)
    server.handle_error = lambda *args: None  # a crawler that ends drops its open connections
    server.topics = options.comments // POSTS
    threading.Thread(target=server.serve_forever, daemon=True).start()
    runs = {bare: [], caifeng: []}
    for _ in range(options.repeats):
        for crawler, figures in runs.items():
            with tempfile.TemporaryDirectory() as folder:
                figures.append(
                    crawler(Path(folder), f"http://127.0.0.1:{server.server_port}", server.topics * POSTS)
                )
    medians = {
        crawler.__name__: list(map(statistics.median, zip(*rows, strict=True)))
        for crawler, rows in runs.items()
    }
    medians["ratio"] = [
        ours / theirs for ours, theirs in zip(medians["caifeng"], medians["bare"], strict=True)
    ]
    print(f"{options.comments:,} comments, median of {options.repeats}")
    print(f"{'':8}{'wall s':>10}{'CPU s':>10}{'peak MB':>10}")
    for name, figures in medians.items():
        print(f"{name:8}" + "".join(f"{figure:10.2f}" for figure in figures))


if __name__ == "__main__":
    main()
