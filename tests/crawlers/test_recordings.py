"""Spiders and presets against recorded answers of their sites, where ../shared holds them."""

import json

import pytest


@pytest.fixture
def recording(shared):
    def read(name):
        content = (shared / "data" / "recordings" / name).read_text(encoding="utf-8")
        return json.loads(content) if name.endswith(".json") else content

    return read


def test_discourse(site, crawl, recording):
    names = ["linuxdo_topic_6849_posts", "linuxdo_topic_quotes", "zlb_topic_notice"]
    topics = [recording(f"discourse/{name}.json") for name in names]
    site.pages["/latest.json"] = recording("discourse/official_latest.json")
    site.pages["/top.json"] = recording("discourse/official_top.json")
    site.pages["/latest.json?page=1"] = {"topic_list": {"topics": topics}}
    site.pages["/t/1.json"] = (404, {"errors": []})
    for topic in topics:
        del topic["post_stream"]["stream"][21:]
        site.pages[f"/t/{topic['id']}.json"] = topic
        site.pages[f"/t/{topic['id']}/posts.json"] = recording("discourse/official_topic_posts.json")
    done = crawl(spider="discourse", url=f"{site.url}/", save_pairs=True)
    assert (done.failure, done.errors) == (None, 1)
    likes = {row.text: row.likes for row in done.rows}
    assert likes["前排前排，支持阁主！"] == 981
    assert likes["方便分享一些他们的github吗？我推特被封号，已经上不去了，谢谢。"] == 0
    assert likes["Some text."] == 3
    assert any(text.startswith("转播站使用方式\n论坛侧边栏也添加了转播站的链接\n通过") for text in likes)
    assert not any(mark in text for text in likes for mark in ["<p>", ":rofl:", "听了老友的话", "KB"])
    pairs = {pair.response[:7]: pair.context[:9] for pair in done.pairs}
    assert pairs["我也是这么认为"] == "我觉得与其说是技巧"
    assert site.take_paths().count(f"/t/{topics[0]['id']}.json") == 1


def test_zhihu_daily(site, crawl, recording):
    latest, comments = (
        recording(f"zhihu_daily/{n}.json") for n in ["stories_latest_20260816", "short_comments_2016"]
    )
    site.pages["/stories/latest"] = latest
    site.pages["/stories/before/20260816"] = {"date": "20260815", "stories": [{"id": 7, "title": "昨天"}]}
    for story in [7, *(story["id"] for story in latest["stories"])]:
        site.pages[f"/story/{story}/short-comments"] = site.pages[f"/story/{story}/long-comments"] = {
            "comments": []
        }
    first = f"/story/{latest['stories'][0]['id']}/short-comments"
    site.pages[first] = comments
    site.pages[f"{first}/before/{comments['comments'][-1]['id']}"] = {"comments": []}
    site.pages["/story/7/long-comments"] = {"comments": [{"id": 5, "content": "长评", "likes": 12}]}
    site.pages["/story/7/long-comments/before/5"] = {"comments": []}
    done = crawl(spider="zhihu_daily", url=site.url, days=2)
    assert (done.failure, done.errors) == (None, 0)
    expected = [(each["content"], each["likes"]) for each in comments["comments"]] + [("长评", 12)]
    assert [(row.text, row.likes) for row in done.rows] == expected
    assert comments["comments"][0]["author"] not in repr(done.rows)


def test_weread_takes_the_most_read_books_chapter_by_chapter(site, other_site, crawl, recording, weread):
    def listing(*books):
        return {
            "books": [{"readingCount": n, "bookInfo": {"bookId": id, "title": f"书{id}"}} for id, n in books]
        }

    def gateway(request):
        call = json.loads(request.body)
        if len(site.requests) == 3:
            return 499, recording("weread/gateway_error_499_rate_limit.json")
        if call["api_name"] == "/book/chapterinfo":
            return recording("weread/gateway_chapterinfo.docexample.json")
        if call["chapterUid"] == 0:
            return recording("weread/gateway_bestbookmarks.docexample.json")
        return (
            recording("weread/web_bestbookmarks_3300129049.json")
            if call["chapterUid"] == 94
            else {"synckey": 1}
        )

    site.pages["/gateway"] = gateway
    other_site.pages = {
        "/100000?maxIndex=0": listing(("a", 5), ("b", 9)),
        "/100000?maxIndex=2": listing(),
        "/all?maxIndex=0&rank=1": listing(("b", 9), ("c", 7)),
        "/all?maxIndex=2&rank=1": listing(),
    }
    done = crawl(**weread | {"lists_url": other_site.url}, lists=[100000, "all"], books=2)
    assert done.failure is None
    assert (done.rows[0].likes, done.rows[0].kind, done.rows[0].title) == (58136, "highlight", "书b")
    assert any(text.startswith("当然了，这项练习") for text in done.texts)
    calls = [json.loads(request.body) for request in site.requests[1:]]
    assert calls[0] == {
        "api_name": "/book/bestbookmarks",
        "bookId": "b",
        "chapterUid": 0,
        "skill_version": "1.0.6",
    }
    asked = {(call["bookId"], call.get("chapterUid")) for call in calls}
    assert asked == {(book, chapter) for book in "bc" for chapter in (0, None, 90, 94, 110)}
    assert [request.headers["Authorization"] for request in site.requests[:2]] == [None, "Bearer wrk-secret"]
    assert not any(request.headers["Authorization"] for request in other_site.requests)


def test_wikiquote(site, crawl, recording):
    def article(*fragments):
        body = "".join(each if each.startswith("<ul>") else f"<ul>{each}</ul>" for each in fragments)
        contents = '<div id="toc"><ul><li>目录</li></ul></div>'
        return f'<div id="mw-content-text"><div class="mw-parser-output">{contents}{body}</div></div>'

    site.pages = {
        "/robots.txt": recording("wikimedia/robots.txt"),
        "/zh-cn/鲁迅": article(*recording("wikimedia/zh_wikiquote_html_fragments.json")),
        "/wiki/Category:作家": """<div id="mw-pages"><li><a title="鲁迅">鲁迅</a></li>
            <a href="/w/index.php?title=Category:X&amp;pagefrom=乙#mw-pages">下一页</a></div>
            <div id="mw-subcategories"><li><a title="Category:诗人">诗人</a></li></div>""",
        "/wiki/Category:作家?pagefrom=乙": '<div id="mw-pages"><li><a title="乙">乙</a></li></div>',
        "/wiki/Category:诗人": """<div id="mw-pages"><li><a title="丙 丁">丙</a></li></div>
            <div id="mw-subcategories"><li><a title="Category:太深">太深</a></li></div>""",
        "/zh-cn/乙": article("<li>乙说的话。</li>"),
        "/zh-cn/丙_丁": article("<li>丙说的话。</li>"),
    }
    done = crawl(
        spider="wikiquote", url=site.url, pages=["鲁迅", "Category:作家"], contact="https://example.com/docs"
    )
    assert (done.failure, done.errors, len(done.rows)) == (None, 0, 15)
    assert done.texts[:2] == ["这种争斗我，也看得够了，由他去吧！", "岂有豪情似旧时，花开花落两由之。"]
    assert done.texts[4] == "寄意寒星荃不察，我以我血荐轩辕。"
    assert done.texts[12] == "我们的梦醒了，我们知道就要上岸了；我们心里充满了幻灭的情思。"
    assert not any(mark in text for text in done.texts for mark in ["[", "出自", "注：", ":39"])
    assert site.requests[0].headers["User-Agent"].endswith("(https://example.com/docs)")


def test_hitokoto(site, crawl, recording):
    site.pages = {f"/sentences/{key}.json": [] for key in "difl"}
    site.pages["/version.json"] = recording("hitokoto/version.json")
    site.pages["/sentences/k.json"] = recording("hitokoto/sentences_k.json")
    done = crawl(preset="hitokoto", url=f"{site.url}/version.json")
    assert (done.failure, done.errors, done.pages, len(done.rows)) == (None, 0, 6, 60)
    row = done.rows[0]
    assert (row.text, row.kind, row.title) == (
        "一本书上每多一个公式，就会减少一半读者。",
        "saying",
        "名人名言",
    )


def test_xinhua_xiehouyu(site, crawl, recording):
    content = json.dumps(recording("xiehouyu/xinhua_xiehouyu_first200.json"), ensure_ascii=False)
    site.pages["/x.json"] = (200, content, {"Content-Type": "application/octet-stream"})
    done = crawl(preset="xinhua_xiehouyu", url=f"{site.url}/x.json")
    assert done.texts[1:4] == ["做贼碰上劫路人——坏到一块了", "做贼碰上劫路人——冤家路窄", "做贼的说梦话——想偷"]


def test_gushiwen(site, crawl, recording):
    fragment = recording("gushiwen/mingju_fragment_2020.html")
    site.pages["/m?page=1"] = f'<div class="left">{fragment}<a class="amore" href="?page=2">下一页</a></div>'
    site.pages["/m?page=2"] = (
        '<div class="left"><div class="cont"><a>末句。</a></div><a class="amore">下一页</a></div>'
    )
    done = crawl(preset="gushiwen", url=f"{site.url}/m?page=1")
    assert done.failure is None
    assert done.texts[2:] == ["人生如逆旅，我亦是行人。", "末句。"]
    assert done.rows[2].title == "苏轼《临江仙·送钱穆父》"


@pytest.fixture
def douban(site, recording):
    site.pages["/robots.txt"] = recording("douban/robots_www_2022.txt")
    site.pages["/subject/1089243?start=0"] = recording("douban/book_subject_1089243.html")
    site.pages["/subject/1089243?start=20"] = "<p>没有更多了</p>"
    return {"url": site.url + "/subject/{id}?start={page}", "ids": [1089243]}


def test_douban_quotes(crawl, douban):
    done = crawl(preset="douban_quotes", **douban)
    assert (done.failure, [row.likes for row in done.rows]) == (None, [116, 116])
    assert done.texts[0].endswith("也没有无缘无故的恨。")
    assert done.texts[1].endswith("就当咱们俩在一块吃个桃。")


def test_douban_comments(crawl, douban):
    done = crawl(preset="douban_comments", **douban)
    row = done.rows[1]
    assert (done.failure, row.likes, row.item, row.title) == (None, 1475, "418470498", "黄金时代")
    assert row.text.startswith("陈清扬极力想把")
