"""Crawls into a project: what a later crawl asks for and stores, also after a kill."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime
from functools import partial

import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.pipeline.crawl import crawl_sources, source_status


def stored(project):
    """Every raw row, as (text, likes)."""
    tables = [pq.read_table(path) for path in (project.root / "raw").rglob("*.parquet")]
    return sorted((row["text"], row["likes"]) for table in tables for row in table.to_pylist())


def everything(forum):
    return sorted(tuple(post) for posts in forum.topics.values() for post in posts)


def test_a_second_crawl_reads_only_changed_and_young_topics(site, forum, configure):
    forum.posted[5] = datetime.now(UTC).isoformat()
    project = configure(forum=forum.table | {"save_pairs": True})
    [first] = crawl_sources(project)
    assert (first.pages, first.rows, first.errors, first.failure) == (15, 150, 0, None)
    before = everything(forum)
    assert stored(project) == before
    site.take_paths()

    forum.topics[2][3][1] = 11
    forum.topics[5][0][0] = "改过的话，列表上看不出来"
    [second] = crawl_sources(project)
    assert {path.split("/")[2].removesuffix(".json") for path in site.take_paths() if "/t/" in path} == {
        "2",
        "5",
    }
    assert second.rows == 2
    assert stored(project) == sorted(
        [*before, ("第2个话题里的第3条回复", 11), ("改过的话，列表上看不出来", 0)]
    )

    pairs = pq.read_table(project.root / "crawl/forum/pairs").to_pylist()
    assert len(pairs) == 6 * 24 + 23  # the replies to the edited opening post are new
    assert ("第1个话题里的第2条回复", "第1个话题里的第21条回复") in [
        (p["context"], p["response"]) for p in pairs
    ]
    assert "话题".encode() not in (project.root / "crawl/forum/checkpoint.sqlite").read_bytes()

    project.forget(sources=["forum"])
    assert [path.name for path in (project.root / "crawl/forum").iterdir()] == ["history.json"]


def test_a_forgotten_text_does_not_come_back_as_a_row_or_a_pair(forum, configure):
    text = forum.topics[1][21][0] = "这一句话的主人请求把它删掉"
    project = configure(forum=forum.table | {"save_pairs": True})
    project.forget(texts=[text])
    assert crawl_sources(project)[0].rows == 149
    responses = pq.read_table(project.root / "crawl/forum/pairs")["response"].to_pylist()
    assert (len(responses), text in responses) == (6 * 24 - 1, False)


@pytest.fixture
def sayings(site):
    """A list of two sayings a page, and an empty page after it."""
    texts = [f"第{number}句" for number in range(12)]
    site.pages["/s"] = lambda request: texts[2 * int(request.path.partition("=")[2]) :][:2]
    return texts, {"spider": "json", "url": site.url + "/s?page={page}", "first_page": 0, "rows": "@"}


def test_a_list_is_read_again_only_at_its_ends(site, sayings, configure):
    texts, table = sayings
    project = configure(list=table)
    crawl_sources(project)
    site.take_paths()
    assert crawl_sources(project)[0].rows == 0
    assert site.take_paths() == ["/s?page=0", "/s?page=5", "/s?page=6"]
    texts[:] = ["新一", "新二", "新三", *texts, "新四"]
    assert crawl_sources(project)[0].rows == 4
    assert [text for text, _ in stored(project)] == sorted(texts)


def test_likes_deep_in_a_young_list_are_seen(site, configure):
    site.pages = {
        "/1": '<li><p>一</p><b>1</b></li><a href="/2">',
        "/2": '<li><p>二</p><b>9</b></li><a href="/3">',
    }
    site.pages["/3"] = "<li><p>三</p></li>"
    project = configure(
        list={"spider": "html", "url": f"{site.url}/1", "rows": "li", "text": "p", "likes": "b", "next": "a"}
    )
    crawl_sources(project)
    site.pages["/2"] = site.pages["/2"].replace("9", "11")
    crawl_sources(project)
    assert stored(project) == [("一", 1), ("三", 0), ("二", 9), ("二", 11)]


def kill_at(site, path, project):
    """Run `caifeng crawl`, and kill it with SIGKILL when the site is asked for `path`."""
    asked, killed, real = threading.Event(), threading.Event(), dict(site.pages)
    site.pages[path] = lambda request: asked.set() or (killed.wait(60) and None)
    with subprocess.Popen([sys.executable, "-m", "caifeng", "crawl"], cwd=project.root) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGKILL)
    killed.set()
    site.pages = real


@pytest.mark.parametrize("path", ["/t/1/posts.json", "/t/5.json"])
def test_a_crawl_after_a_kill_ends_with_the_same_rows(site, forum, configure, path):
    project = configure(forum=forum.table)
    kill_at(site, path, project)
    with (project.root / "crawl/forum/spool.jsonl").open("ab") as spool:
        spool.write(b'{"type": "Row", "te')
    [outcome] = crawl_sources(project)
    assert stored(project) == everything(forum)
    assert outcome.failure is None
    assert outcome.pages < 15 or path == "/t/1/posts.json"
    assert ["interrupted" in str(each["failure"]) for each in source_status(project)[0]["history"]] == [
        True,
        False,
    ]


def test_a_kill_amid_new_pages_does_not_hide_the_rest_of_them(site, sayings, configure):
    texts, table = sayings
    project = configure(list=table)
    crawl_sources(project)
    texts[:0] = [f"新的第{number}句" for number in range(7)]
    kill_at(site, "/s?page=2", project)
    crawl_sources(project)
    assert [text for text, _ in stored(project)] == sorted(texts)


def test_the_crawler_dies_with_its_parent(configure):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        project = configure(
            forum={"spider": "discourse", "url": f"http://127.0.0.1:{server.getsockname()[1]}"}
        )
        with subprocess.Popen([sys.executable, "-m", "caifeng", "crawl"], cwd=project.root) as process:
            connection, _ = server.accept()
            os.kill(process.pid, signal.SIGKILL)
        with connection:
            connection.settimeout(60)
            assert connection.makefile("rb").read().startswith(b"GET /robots.txt")  # read to its closing


@pytest.mark.parametrize("step", ["sqlite", "unlink"])
def test_settling_can_be_cut_short_at_any_step(forum, configure, monkeypatch, step):
    def die(*args, **options):
        raise KeyboardInterrupt

    project = configure(forum=forum.table | {"save_pairs": True})
    with monkeypatch.context() as patch:
        if step == "sqlite":
            patch.setattr("caifeng.crawlers.checkpoint.Checkpoint.save", die)
        else:
            unlink = type(project.root).unlink
            patch.setattr(
                "pathlib.Path.unlink",
                lambda path, **k: die() if path.suffix == ".jsonl" else unlink(path, **k),
            )
        with pytest.raises(KeyboardInterrupt):
            crawl_sources(project)
    assert crawl_sources(project)[0].pages == 3
    assert stored(project) == everything(forum)
    assert pq.read_table(project.root / "crawl/forum/pairs").num_rows == 6 * 24


def test_a_crawl_that_runs_out_of_time_is_carried_on(site, forum, configure):
    [first] = crawl_sources(configure(forum=forum.table | {"delay": 0.3, "max_minutes": 0.04}))
    assert "max_minutes" in first.note
    project = configure(forum=forum.table)
    assert crawl_sources(project)[0].rows == 150 - first.rows > 0
    assert stored(project) == everything(forum)


@pytest.mark.parametrize("paging", [{"url": "/l?p={page}"}, {"url": "/l?p={cursor}", "next": "next"}])
def test_a_list_whose_likes_keep_growing_is_carried_on_where_it_stopped(site, configure, paging):
    likes, release = [20], threading.Event()

    def page(request):
        number = int(request.path.partition("=")[2] or 1)
        if number == 4 and likes == [20]:
            release.wait(60)  # until the time is up
        rows = [{"text": f"第{number}页", "likes": likes[0]}] * (number < 6)
        return {"rows": rows, "next": number + 1 if rows else None}

    site.pages["/l"] = page
    table = {"spider": "json", "rows": "rows", "text": "text", "likes": "likes"} | paging
    table["url"] = site.url + table["url"]
    [first] = crawl_sources(configure(list=table | {"max_minutes": 0.03}))
    release.set()
    assert "max_minutes" in first.note
    site.take_paths()
    likes[0] = 21
    project = configure(list=table)
    assert crawl_sources(project)[0].failure is None
    assert [int(path.partition("=")[2] or 1) for path in site.take_paths()] == [*range(first.rows + 1, 7)]
    assert [text for text, _ in stored(project)] == [f"第{number}页" for number in range(1, 6)]
    assert crawl_sources(project)[0].rows == first.rows  # from the top again


def stop_at_request(site, number, counted):
    """Make the site end each crawl at its `number`th request whose path holds `counted`, as time would."""

    def answer(request, real):
        if sum(counted in each.path for each in site.requests) >= number:
            return 403, ""
        return real(request) if callable(real) else real

    for path, real in list(site.pages.items()):
        site.pages[path] = partial(answer, real=real)


@pytest.mark.parametrize("index", [{}, {"links": "links"}])
def test_lists_take_turns_when_no_crawl_reaches_them_all(site, configure, index):
    site.pages["/list"] = lambda request: {"rows": [request.path]}
    site.pages["/index"] = lambda request: {"links": [request.path.replace("index", "list")]}
    url = site.url + ("/index?{id}" if index else "/list?{id}")
    project = configure(list={"spider": "json", "url": url, "ids": [1, 2, 3], "rows": "rows"} | index)
    crawl_sources(project)
    site.pages["/list"] = lambda request: {"rows": [f"{request.path} has changed"]}
    stop_at_request(site, 2, "/list")
    # Scrapy may take a request before an index has named an older one, so a list can miss one turn.
    for _ in range(6):
        site.take_paths()
        crawl_sources(project)
        if (changed := sum("changed" in text for text, _ in stored(project))) == 3:
            break
    assert changed == 3


def test_young_topics_take_turns(site, forum, configure):
    forum.topics = {topic: forum.topics[topic][:1] for topic in (1, 2)}
    project = configure(forum=forum.table | {"refresh_days": 0})
    crawl_sources(project)
    stop_at_request(site, 2, "/t/")
    firsts = set()
    for _ in range(2):
        site.take_paths()
        crawl_sources(project)
        firsts.add(site.take_paths()[1])
    assert firsts == {"/t/1.json", "/t/2.json"}


def test_unchanged_books_take_turns(site, weread, configure):
    marks = {"totalCount": 1, "items": [{"bookmarkId": "m", "markText": "划线", "totalCount": 80}]}
    site.pages["/gateway"] = marks | {"chapters": []}
    project = configure(books=weread | {"book_ids": [1, 2]})
    crawl_sources(project)
    stop_at_request(site, 2, "/gateway")
    firsts = set()
    for _ in range(2):
        site.take_paths()
        crawl_sources(project)
        firsts.add(json.loads(site.requests[1].body)["bookId"])
    assert firsts == {"1", "2"}


def test_a_megatopic_is_read_by_post_number_and_carried_on(site, forum, configure):
    forum.topics, forum.megatopics = {1: [[f"第{n}楼", n] for n in range(70)]}, {1}
    project = configure(forum=forum.table)
    stop_at_request(site, 3, "posts.json")
    assert crawl_sources(project)[0].rows == 60
    site.take_paths()
    assert crawl_sources(project)[0].failure is None
    assert site.take_paths() == ["/latest.json", "/t/1.json", "/t/1/posts.json?post_number=60&asc=true"]
    assert stored(project) == everything(forum)
    assert crawl_sources(project)[0].pages == 1


def test_a_long_retry_after_binds_the_next_crawl_too(site, forum, configure):
    site.pages["/latest.json"] = (429, "", {"Retry-After": "7200"})
    project = configure(forum=forum.table)
    assert all("Retry-After" in crawl_sources(project)[0].failure for _ in range(2))
    assert len(site.requests) == 2  # robots.txt and the list, once


def test_a_failed_source_keeps_its_rows_and_the_others_still_run(site, forum, sayings, configure, caifeng):
    site.pages["/t/3.json"] = (403, "")
    project = configure(forum=forum.table, list=sayings[1])
    done = caifeng("crawl", "--json", fails=True)
    blocked, fine = json.loads(done.stdout)
    assert "blocked with HTTP 403" in blocked["failure"]
    assert "blocked with HTTP 403" in done.stderr
    assert (fine["failure"], fine["rows"]) == (None, 12)
    assert len(stored(project)) == blocked["rows"] + 12 > 12


def test_preview_shows_the_first_rows_and_stores_nothing(site, forum, configure, caifeng, tmp_path):
    forum.topics[1][0][0] = "[red]方括号[/red]\x1b[2J"
    configure(forum=forum.table | {"delay": 0.2})
    before = set(tmp_path.rglob("*"))
    shown = caifeng("crawl", "forum", "--preview").stdout
    assert "[red]方括号[/red]" in shown
    assert "\x1b" not in shown
    assert set(tmp_path.rglob("*")) == before
    assert "has no source 'other'" in caifeng("crawl", "other", "--preview", fails=True).stderr


@pytest.mark.parametrize("spider", ["mine.Mine", "json", "discourse"])
def test_a_source_that_gave_rows_fails_once_it_finds_none(site, forum, configure, tmp_path, spider):
    (tmp_path / "mine.py").write_text(
        "import scrapy\nclass Mine(scrapy.Spider):\n def parse(self, response): yield from response.json()"
    )
    site.pages["/"] = [{"text": "一"}]
    selectors = {"json": {"rows": "[].text"}}.get(spider, {})
    project = configure(list={"spider": spider, "url": site.url} | selectors)
    site.pages["/top.json"] = forum.listing
    assert [crawl_sources(project)[0].failure for _ in range(2)] == [None, None]
    site.pages["/"] = []
    forum.topics.clear()
    assert "no rows" in crawl_sources(project)[0].failure


@pytest.mark.parametrize("name", ["checkpoint.sqlite", "history.json"])
def test_a_damaged_file_of_one_source_does_not_stop_the_others(sayings, configure, name):
    project = configure(first=sayings[1], second=sayings[1])
    crawl_sources(project, ["first"])
    (project.root / "crawl/first" / name).write_text("damaged")
    first, second = crawl_sources(project)
    assert (name in first.failure if name == "checkpoint.sqlite" else not first.failure, second.rows) == (
        True,
        12,
    )
    assert source_status(project)[0]["history"][-1]["failure"] == first.failure


def test_a_lost_batch_can_be_given_up_after_a_crawl_has_met_it(sayings, configure):
    project = configure(list=sayings[1])
    crawl_sources(project)
    shutil.rmtree(project.root / "raw/000001")
    with pytest.raises(CaifengError, match="forget --batch 1"):
        crawl_sources(project)
    project.forget(batches=[1])
    assert crawl_sources(project)[0].failure is None
