import pytest

KINDLE = """\ufeff山居笔记 (李某 (Li))
- 您在位置 #1-2的标注 | 添加于 2020年1月1日

山里的日子过得很慢。
==========
\ufeff山居笔记 (李某 (Li))
- 您在位置 #2 的笔记 | 添加于 2020年1月1日

我自己的想法
==========
Sea Notes (Wang)
- Your Highlight on page 3 | Location 5-6 | Added on Monday

海水退了，
石头还在。
==========
"""
WEREAD = """《山居笔记》

李某
3个笔记

第一章

◆ 山里的日子过得很慢。

    慢到能听见雪落。

第二章

◆ 2020/09/01发表想法

我自己的想法

原文：海水退了。

◆ 海水退了，
石头还在。

-- 来自微信读书"""
OLD_WEREAD = "山居笔记\n李某\n2个笔记\n\n◆ 第一章\n\n>> 山里的日子过得很慢。\n\n◆ 第二章\n\n>> 海水退了。\n"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("content", "texts", "titles", "aside"),
    [
        (KINDLE, ["山里的日子过得很慢。", "海水退了，\n石头还在。"], ["山居笔记", "Sea Notes"], [7]),
        (
            WEREAD,
            ["山里的日子过得很慢。\n慢到能听见雪落。", "海水退了，\n石头还在。"],
            ["山居笔记"] * 2,
            [14],
        ),
        (OLD_WEREAD, ["山里的日子过得很慢。", "海水退了。"], ["山居笔记"] * 2, []),
    ],
    ids=["kindle", "weread", "old weread"],
)
def test_only_highlights_are_rows(read, write, end, content, texts, titles, aside):
    got = read(write("a.txt", content.replace("\n", end)))
    assert (got.texts, got.rows["title"].to_pylist()) == (texts, titles)
    assert set(got.rows["kind"].to_pylist()) == {"highlight"}
    assert got.aside == [(f"a.txt:{line}", "not_a_highlight") for line in aside]


def test_big5_text(read, write):
    lines = ["今天的天氣真的很不錯，適合出門", "我們一起去公園散步吧"]
    assert read(write("a.txt", "\n".join(lines).encode("big5"))).texts == lines
