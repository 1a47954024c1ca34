import pytest
from parsel import Selector

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.records import Row, decode, encode
from caifeng.crawlers.spiders.wikiquote import quotes
from caifeng.crawlers.text import count, html_text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>一<b>二</b>三</p>\n<p>四<br>\n五</p>", "一二三\n四\n五"),
        ("<p>a &lt; b\n   &amp; c</p>", "a < b & c"),
        ("前<aside><p>引用</p></aside>后<script>x()</script>", "前后"),
        ("前<!-- 注释 -->后<img alt=':smile:'>", "前后"),
        ('<meta charset="gbk">汉字', "汉字"),
        ("", ""),
    ],
)
def test_html_reads_as_in_a_browser(markup, text):
    assert html_text(markup, "aside") == text


@pytest.mark.parametrize(
    ("value", "number"),
    [
        (12, 12),
        ("116赞", 116),
        ("1,204", 1204),
        ("1.2万", 12000),
        ("3.5k", 3500),
        ("7 more", 7),
        ("赞", 0),
        ("回复", None),
        (None, None),
        ("已有 1.2 万人觉得有用", 12000),
        ("1 204", 1204),
    ],
)
def test_counts(value, number):
    assert count(value) == number


@pytest.mark.parametrize("value", ["1.000", "获得 1.000 个赞", "1,2", 4.5, "9" * 30])
def test_an_unclear_count_is_not_guessed(value):
    with pytest.raises(BadPage, match="no clear count"):
        count(value)


def test_half_a_surrogate_pair_is_stored_as_a_replacement_character():
    assert decode(encode(Row(text="好\ud83d"))).text.rstrip("\ufffd") == "好"


def test_wikiquote_leaves_out_sources_and_link_sections():
    page = """<div><ul><li>路在脚下（不在别处）。（《随笔》）</li><li>天亮了——该走了。</li></ul>
    <div class="mw-heading"><h2>參見</h2></div><ul><li>别的人</li></ul><h3>更多</h3><ul><li>另一个人</li></ul>
    <h2><span class="mw-headline">晚年</span></h2>
    <ul><li>灯还亮着。——某人<ul><li>出处</li></ul></li></ul></div>"""
    assert list(quotes(Selector(page).root)) == ["路在脚下（不在别处）。", "天亮了——该走了。", "灯还亮着。"]
