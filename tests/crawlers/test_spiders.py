"""Each spider against a small site in the shape of its own."""

import json

import pytest


def post(number, cooked, likes=0, **more):
    actions = [{"id": 6, "count": 99}, {"id": 2, "count": likes}] if likes else []
    fields = {"id": 100 + number, "post_number": number, "post_type": 1, "username": "某人"}
    return fields | {"cooked": cooked, "actions_summary": actions, "reply_to_post_number": None} | more


def test_discourse(site, crawl):
    quoting = (
        '<aside class="quote"><blockquote>米饭总是夹生</blockquote></aside><p>多泡半小时</p><pre>x = 1</pre>'
    )
    posts = [
        post(1, "<p>米饭总是夹生<br>怎么办</p>", 3),
        post(2, quoting, 41),
        post(3, "<p>已置顶</p>", post_type=3),
        post(4, "<p>被举报的话</p>", hidden=True),
        post(5, '<p><a class="mention">@某人</a> 试了，管用<img alt=":rice:"></p>', reply_to_post_number=2),
        post(6, "<p>说得太过分了</p>", reply_to_post_number=4),
    ]
    topic, deleted = {"id": 7, "title": "煮饭", "like_count": 44}, {"id": 8, "title": "已删除"}
    site.pages = {
        "/latest.json": {"topic_list": {"topics": [deleted], "more_topics_url": "/latest?page=1"}},
        "/latest.json?page=1": {"topic_list": {"topics": [topic]}},
        "/top.json?period=all": {"topic_list": {"topics": [topic]}},
        "/t/7.json": {"post_stream": {"posts": posts[:4], "stream": [each["id"] for each in posts]}},
        "/t/7/posts.json?post_ids[]=105&post_ids[]=106": {"post_stream": {"posts": posts[4:]}},
    }
    done = crawl(spider="discourse", url=f"{site.url}/", save_pairs=True)
    assert (done.failure, done.errors) == (None, 1)
    assert [(row.text, row.likes) for row in done.rows] == [
        ("米饭总是夹生\n怎么办", 3),
        ("多泡半小时", 41),
        ("试了，管用", 0),
        ("说得太过分了", 0),
    ]
    assert (done.rows[1].title, done.rows[1].origin) == ("煮饭", f"{site.url}/t/7/2")
    assert [(pair.context, pair.response) for pair in done.pairs] == [
        ("米饭总是夹生\n怎么办", "多泡半小时"),
        ("多泡半小时", "试了，管用"),
    ]
    assert "某人" not in repr(done.rows)
    assert site.take_paths().count("/t/7.json") == 1


def test_zhihu_daily(site, crawl):
    def comments(*entries):
        return {
            "comments": [{"id": id, "content": text, "likes": id, "author": "某人"} for id, text in entries]
        }

    site.pages = {
        "/stories/latest": {"date": "20200102", "stories": [{"id": 1, "title": "今天"}]},
        "/stories/before/20200102": {"date": "20200101", "stories": [{"id": 2, "title": "昨天"}]},
        "/story/1/short-comments": comments((13, "短评一"), (12, "短评二")),
        "/story/1/short-comments/before/12": comments((11, "短评三")),
        "/story/1/short-comments/before/11": comments(),
        "/story/1/long-comments": comments(),
        "/story/2/short-comments": comments(),
        "/story/2/long-comments": comments((5, "长评")),
        "/story/2/long-comments/before/5": comments(),
    }
    done = crawl(spider="zhihu_daily", url=site.url, days=2)
    assert (done.failure, done.errors) == (None, 0)
    assert sorted((row.likes, row.text, row.title) for row in done.rows) == [
        (5, "长评", "昨天"),
        (11, "短评三", "今天"),
        (12, "短评二", "今天"),
        (13, "短评一", "今天"),
    ]
    assert "某人" not in repr(done.rows)


def test_weread(site, other_site, crawl, weread):
    def listing(*books):
        return {
            "books": [{"readingCount": n, "bookInfo": {"bookId": id, "title": f"书{id}"}} for id, n in books]
        }

    def gateway(request):
        call = json.loads(request.body)
        if len(site.requests) == 3:
            return 499, {"errcode": -2014, "errmsg": "太快了"}
        if call["api_name"] == "/book/chapterinfo":
            return {"chapters": [{"chapterUid": 1}, {"chapterUid": 2}]}
        key = f"{call['bookId']}{call['chapterUid']}"
        marks = {"totalCount": 2, "items": [{"bookmarkId": key, "markText": f"划线{key}", "totalCount": 80}]}
        return [marks, {"bestBookMarks": marks}, {"synckey": 1}][call["chapterUid"]]

    site.pages["/gateway"] = gateway
    other_site.pages = {
        "/100000?maxIndex=0": listing(("a", 5), ("b", 9)),
        "/100000?maxIndex=2": listing(),
        "/all?maxIndex=0&rank=1": listing(("b", 9), ("c", 7)),
        "/all?maxIndex=2&rank=1": listing(),
    }
    done = crawl(**weread | {"lists_url": other_site.url}, lists=[100000, "all"], books=2)
    assert (done.failure, sorted(done.texts)) == (None, ["划线b0", "划线b1", "划线c0", "划线c1"])
    assert (done.rows[0].likes, done.rows[0].kind, done.rows[0].title) == (80, "highlight", "书b")
    first = {"api_name": "/book/bestbookmarks", "bookId": "b", "chapterUid": 0, "skill_version": "1.0.6"}
    assert json.loads(site.requests[1].body) == first
    assert [request.headers["Authorization"] for request in site.requests[:2]] == [None, "Bearer wrk-secret"]
    assert not any(request.headers["Authorization"] for request in other_site.requests)


def test_wikiquote(site, crawl):
    def article(items):
        contents = '<div id="toc"><ul><li>目录</li></ul></div>'
        return (
            f'<div id="mw-content-text"><div class="mw-parser-output">{contents}<ul>{items}</ul></div></div>'
        )

    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /w/\n\nUser-agent: docs\nDisallow: /",
        "/zh-cn/甲": article(
            '<li>灯还亮着。<sup class="reference">[1]</sup><dl><dd>——《夜记》</dd></dl></li>'
        ),
        "/wiki/Category:作家": """<div id="mw-pages"><li><a title="甲">甲</a></li>
            <a href="/w/index.php?title=Category:X&amp;pagefrom=乙#mw-pages">下一页</a></div>
            <div id="mw-subcategories"><li><a title="Category:诗人">诗人</a></li></div>""",
        "/wiki/Category:作家?pagefrom=乙": '<div id="mw-pages"><li><a title="乙">乙</a></li></div>',
        "/wiki/Category:诗人": """<div id="mw-pages"><li><a title="丙 丁">丙</a></li></div>
            <div id="mw-subcategories"><li><a title="Category:太深">太深</a></li></div>""",
        "/zh-cn/乙": article("<li>乙说的话。（《随笔》）</li>"),
        "/zh-cn/丙_丁": article("<li>丙说的话。</li>"),
    }
    done = crawl(
        spider="wikiquote", url=site.url, pages=["甲", "Category:作家"], contact="https://example.com/docs"
    )
    assert (done.failure, done.errors) == (None, 0)
    assert sorted(done.texts) == sorted(["灯还亮着。", "乙说的话。", "丙说的话。"])
    assert site.requests[0].headers["User-Agent"].endswith("(https://example.com/docs)")


@pytest.mark.parametrize(
    ("answer", "cause", "calls"),
    [
        (
            {"errcode": -2010, "errmsg": "wrk-secret\x1b[2J 不存在"},
            "key is wrong (errcode -2010, $WEREAD_API_KEY[2J",
            1,
        ),
        ((403, {"errcode": -2014}), "still rate-limited", 4),
        ({"upgrade_info": {"message": "请升级"}}, "请升级", 1),
    ],
)
def test_weread_stops_when_told_to(site, crawl, weread, answer, cause, calls):
    site.pages["/gateway"] = answer
    assert cause in crawl(**weread, book_ids=[1, 2, 3]).failure
    assert len(site.take_paths()) == calls


def test_weread_without_a_key_asks_for_nothing(site, crawl, weread, monkeypatch):
    monkeypatch.delenv("WEREAD_API_KEY")
    assert "WEREAD_API_KEY is not set" in crawl(**weread).failure
    assert not site.requests


def test_json_follows_a_cursor_until_the_site_says_it_ends(site, crawl):
    def page(id, cursor, end):
        return {"data": [{"id": id, "body": f"<p>第{id}条</p>", "up": "1.5万"}], "cursor": cursor, "end": end}

    site.pages = {"/c?after=": page(1, "a b", False), "/c?after=a b": page(2, "a b", True)}
    selectors = {
        "rows": "data",
        "text": "body",
        "likes": "up",
        "item": "id",
        "next": "cursor",
        "more": "!end",
    }
    done = crawl(spider="json", url=site.url + "/c?after={cursor}", markup=True, **selectors)
    assert done.failure is None
    assert [(row.item, row.text, row.likes) for row in done.rows] == [
        ("1", "第1条", 15000),
        ("2", "第2条", 15000),
    ]


OWN_SPIDER = """
import scrapy

class Mine(scrapy.Spider):
    custom_settings = {
        "COOKIES_ENABLED": True, "TELNETCONSOLE_ENABLED": True, "USER_AGENT": "Mozilla", "EXTENSIONS": {},
        "DOWNLOADER_MIDDLEWARES": {"caifeng.crawlers.access.Access": None},
    }

    def parse(self, response):
        print("noise on stdout")
        assert not (self.settings["TELNETCONSOLE_ENABLED"] or self.settings["REMOTE_CONTROL_ENABLED"])
        yield {"text": response.css("p::text").get() + self.ending, "likes": "12", "author": "某人"}
        for link in response.css("a::attr(href)").getall():
            yield scrapy.Request(response.urljoin(link), headers={"User-Agent": "Mozilla"})

class Old(scrapy.Spider):
    def start_requests(self):
        return []
"""


def test_a_users_spider_is_held_to_the_same_rules(site, other_site, crawl, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_SPIDER)
    (tmp_path / "private.html").write_text("<p>private</p>")
    links = ["/2", other_site.url, (tmp_path / "private.html").as_uri()]
    site.pages["/"] = (
        200,
        "<p>一</p>" + "".join(f'<a href="{url}">' for url in links),
        {"Set-Cookie": "a=b"},
    )
    site.pages["/2"] = "<p>二</p>"
    done = crawl(spider="mine.Mine", url=site.url, args={"ending": "。"}, kind="saying")
    assert done.failure is None
    assert [(row.text, row.likes, row.kind) for row in done.rows] == [
        ("一。", 12, "saying"),
        ("二。", 12, "saying"),
    ]
    assert not other_site.requests
    assert site.requests[-1].headers["Cookie"] is None
    assert site.requests[-1].headers["User-Agent"].startswith("caifeng/")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("mine.Old", "start_requests"), ("absent.Spider", "cannot import"), ("mine.Mine", "AttributeError")],
)
def test_a_broken_spider_fails_with_its_cause(site, crawl, tmp_path, path, cause):
    (tmp_path / "mine.py").write_text(OWN_SPIDER)
    site.pages["/"] = "<p>一</p>"
    assert cause in crawl(spider=path, url=site.url).failure


def test_a_users_spider_has_a_free_stdin_and_may_print_anything(site, crawl, tmp_path, monkeypatch):
    """On Windows, an import hangs while another thread reads stdin, and a pipe has the local code page."""
    monkeypatch.setenv("PYTHONIOENCODING", "cp936")
    (tmp_path / "mine.py").write_text(
        "import os, sys, scrapy\n"
        "class Mine(scrapy.Spider):\n"
        "    def parse(self, response):\n"
        "        print('\\N{GRINNING FACE}')\n"
        "        yield {'text': str(os.path.samestat(os.fstat(0), os.stat(os.devnull)))}\n"
    )
    site.pages["/"] = "<p>一</p>"
    assert crawl(spider="mine.Mine", url=site.url).texts == ["True"]
