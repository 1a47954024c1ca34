"""Each preset against a small site in the shape of its own."""

import json


def test_hitokoto(site, crawl):
    site.pages = {
        "/version.json": {"sentences": [{"key": key, "path": f"./sentences/{key}.json"} for key in "adk"]},
        "/sentences/d.json": [],
        "/sentences/k.json": [
            {"uuid": "u1", "hitokoto": "路是走出来的。", "from": "随笔", "creator": "某人"}
        ],
    }
    done = crawl(preset="hitokoto", url=f"{site.url}/version.json")
    assert (done.failure, done.errors, done.pages) == (None, 0, 3)
    assert [(row.text, row.kind, row.title, row.item) for row in done.rows] == [
        ("路是走出来的。", "saying", "随笔", "u1")
    ]


def test_xinhua_xiehouyu(site, crawl):
    entries = [{"riddle": "雨天晒被子", "answer": "不是时候；白忙一场"}, {"riddle": "没有答案", "answer": ""}]
    content = json.dumps(entries, ensure_ascii=False)
    site.pages["/x.json"] = (200, content, {"Content-Type": "application/octet-stream"})
    done = crawl(preset="xinhua_xiehouyu", url=f"{site.url}/x.json")
    assert (done.failure, done.texts) == (None, ["雨天晒被子——不是时候", "雨天晒被子——白忙一场"])


def test_gushiwen(site, crawl):
    def page(verse, link):
        row = f'<div class="cont"><a href="/v">{verse}</a><span>——</span><a href="/p">某人《某诗》</a></div>'
        aside = '<div class="right"><div class="cont"><a>类型</a></div></div>'
        return f'<div class="left">{row}<a class="amore" {link}>下一页</a></div>{aside}'

    site.pages = {"/m?page=1": page("白日依山尽。", 'href="?page=2"'), "/m?page=2": page("黄河入海流。", "")}
    done = crawl(preset="gushiwen", url=f"{site.url}/m?page=1")
    assert (done.failure, done.texts) == (None, ["白日依山尽。", "黄河入海流。"])
    assert done.rows[0].title == "某人《某诗》"


def test_5156edu(site, crawl):
    table = (
        '<table><tr><td>谜面</td><td>答案</td></tr><tr bgcolor="#ffffff"><td>{}</td><td>{}</td></tr></table>'
    )
    site.pages["/1"] = (table.format("雨天晒被子", "不是时候") + '<a href="/2">下一页</a>').encode("gbk")
    site.pages["/2"] = table.format("电梯里打电话", "断断续续").encode("gbk")
    assert crawl(preset="5156edu", url=f"{site.url}/1").texts == [
        "雨天晒被子——不是时候",
        "电梯里打电话——断断续续",
    ]


def douban(site, crawl, preset, rows):
    site.pages = {"/7?start=0": f"<h1>一本书</h1>{rows}", "/7?start=20": "<p>没有更多了</p>"}
    done = crawl(preset=preset, url=site.url + "/{id}?start={page}", ids=[7])
    assert (done.failure, {row.title for row in done.rows}) == (None, {"一本书"})
    return done.rows


def test_douban_quotes(site, crawl):
    def quote(text, likes):
        meta = (
            f'<div class="blockquote-meta"><a>某人</a><span>3 回复</span>{likes}<span>2020-01-01</span></div>'
        )
        return f'<li><figure>{text} (<a>查看原文</a>)<div class="blockquote-extra">{meta}</div></figure></li>'

    quotes = quote("雪下了一夜。", "<span>116赞</span>") + quote("天亮了。他推开门，看见...", "")
    rows = douban(site, crawl, "douban_quotes", f'<ul class="blockquote-list">{quotes}</ul>')
    assert [(row.text, row.likes) for row in rows] == [("雪下了一夜。", 116), ("天亮了。", 0)]


def test_douban_comments(site, crawl):
    comment = """<li class="comment-item" data-cid="42"><span class="vote-count">1475</span><a>某人</a>
        <p><span class="short">读完想再读一遍</span></p></li>"""
    [row] = douban(site, crawl, "douban_comments", comment)
    assert (row.text, row.likes, row.item, row.kind) == ("读完想再读一遍", 1475, "42", "comment")
