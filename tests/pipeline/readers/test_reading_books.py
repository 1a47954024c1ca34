import json
import textwrap
from pathlib import Path

import pytest

from caifeng import CaifengError

DATA = Path(__file__).parent / "data"
A, B, C = "山里的日子过得很慢。", "海水退了，石头还在。", "灯一盏一盏地亮了起来。"
PARAGRAPHS = [f"第{n}天，{A}{B}{C}" * 3 for n in "一二三四五六"]
BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="OPS/book.opf"/></container>',
    "OPS/book.opf": '<package xmlns:dc="dc"><dc:title>山居笔记</dc:title><item id="a" href="t/a%201.xhtml"/>'
    '<item id="b" href="b.xhtml"/><itemref idref="b"/><itemref idref="a"/></package>',
    "OPS/b.xhtml": f'<?xml version="1.0" encoding="utf-8"?><html><head><title/></head><body><h2>第一章</h2>'
    f'<p><a href="a">目录</a></p><p>&nbsp;<b>{A[:2]}</b>{A[2:]}<sup>1</sup></p>'
    '<p epub:type="footnote">一条注释</p></body></html>',
    "OPS/t/a 1.xhtml": f"<html><body><div>{B}<br/>{C}</div></body></html>",
}


def highlights(got):
    assert set(got.rows["kind"].to_pylist()) == {"highlight"}
    return got.texts


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_novel_gives_its_paragraphs_as_highlights(read, write, wrapped):
    lines = [f"\u3000\u3000{paragraph}" for paragraph in PARAGRAPHS]
    lines = [textwrap.fill(line, 35, drop_whitespace=False) for line in lines] if wrapped else lines
    assert highlights(read(write("a.txt", "\n".join(lines).encode("gbk")))) == PARAGRAPHS


def test_a_chapter_heading_shows_a_book(read, write):
    path = write("a.txt", "\n".join(["第一章 进山", *PARAGRAPHS]))
    assert highlights(read(path))[1:] == PARAGRAPHS
    assert set(read(path, format="text").rows["kind"].to_pylist()) == {"comment"}


def test_other_long_lines_get_a_hint(read, write, caplog):
    path = write("a.txt", "\n".join(PARAGRAPHS))
    assert highlights(read(path, kind="highlight")) == PARAGRAPHS
    assert not caplog.text
    assert set(read(path).rows["kind"].to_pylist()) == {"comment"}
    assert "give --kind highlight" in caplog.text


def test_an_epub_in_reading_order_without_its_notes(read, write_zip):
    got = read(write_zip("a.epub", BOOK))
    assert (highlights(got), set(got.rows["title"].to_pylist())) == ([A, B, C], {"山居笔记"})
    lock = '<encryption><CipherReference URI="OPS/b.xhtml"/></encryption>'
    with pytest.raises(CaifengError, match="DRM"):
        read(write_zip("b.epub", BOOK | {"META-INF/encryption.xml": lock}))


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        (
            f"# 山居笔记\n\n## 第一章\n\n- **{A}**\n- {B} — location: [12](kindle://x) ^ref-1\n\n```\nx\n```",
            0,
        ),
        (f"# 《山居笔记》\n\n> {A}\n\n我的想法\n\n> {B}\n> 位置 12\n", 1),
        (
            "---\nauthor: 李某\n---\n# 山居笔记\n> [!abstract] 书\n> - 简介： 一本好书\n\n# 高亮划线\n"
            f"> 📌 {A} \n> ⏱ 2020-05-01 12:00:00 ^1-2-3\n\n- 📌 {B}  ^4-5\n    - 💭 我的想法\n\n很好看",
            1,
        ),
    ],
)
def test_markdown_as_note_tools_write_it(read, write, content, notes):
    got = read(write("a.md", content))
    assert (highlights(got), len(got.aside)) == ([A, B], notes)
    assert set(got.rows["title"].to_pylist()) == {"山居笔记"}


def test_weread_s_answers_are_highlights(read, write):
    got = read(DATA / "weread_api.json")
    assert (len(highlights(got)), got.aside, got.rows["title"][0].as_py()) == (2, [], "小城四季")
    marks = [{"markText": A, "type": 1}, {"markText": "第一章", "type": 0}]
    own = {"synckey": 1, "updated": marks, "book": {"title": "山居笔记", "intro": "一本好书"}}
    assert highlights(read(write("a.json", json.dumps(own)))) == [A]
    saved = [{"title": "山居笔记", "intro": "一本好书", "chapters": [{"title": "第一章", "marks": marks}]}]
    assert highlights(read(write("b.json", json.dumps(saved)))) == [A]


@pytest.mark.parametrize(
    ("name", "texts"),
    {
        "kindle_extended.txt": [
            "真正的从容不是没有风浪，而是风浪来了也能安心吃饭。",
            "人总要先学会一个人走路，才懂得同行的可贵。",
        ],
        "kindle_ragged_ends.txt": ["早睡的人总能多得一个清晨。", "两条不同的路不会通向同一个终点。"],
    }.items(),
)
def test_kindle_s_stubs_and_ragged_ends_go(read, name, texts):
    assert highlights(read(DATA / name)) == texts


def test_kindle_s_note_numbers_go(read):
    assert not any(map(str.isdigit, "".join(read(DATA / "kindle_note_numbers.txt").texts)))


def test_kindle_keeps_what_only_looks_like_a_stub_or_a_note(read, write):
    entries = [(1, A), (1, B), (90, A + C), (95, "他笑了。1990年的雪很大。"), (99, "日子还长，不必着急")]
    clippings = "".join(
        f"书\n- 您在位置 #{at}的标注 | 添加于\n\n{text}\n==========\n" for at, text in entries
    )
    assert read(write("a.txt", clippings)).texts == [text for _, text in entries]
