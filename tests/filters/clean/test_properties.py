import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from caifeng.filters.clean import Clean, mask
from caifeng.filters.clean.cues import Scanner

# Bits of every kind of noise, to be strung together at random.
CHARACTERS = (
    "我你的是和好人一二〇哈著乾這說們後，。！？、；：…—“”‘’「」《》（）【】()[]<>#@＠/／&;:.-_^=|~"
    "\\\"'` \n\t\u3000\u200b\0aoTCx０ｑ①⑵•ωの가é😂🐴🈶❤\ufe0f\ufffd𠮷0138"
)
PHRASES = """
今天天气真好 但是 回复 回复@小鹿: //@ @小鹿 <p> </p> <br/> <b> </a> <!-- --> &amp; &lt; &#10; amp; [doge]
[锦鲤] [12] [插图] [f:12] [b] [/b] [url=x] http:// https: www. t.cn/ .com av1234567 转发微博 查看图片 ——来自
iPhone 分享自 发表于 展开全文 本帖最后由 于 2020-1-1 编辑 #话题# （狗头） :smile: (^_^) →_→ 1、 （1） (zhǒng)
138 0013 8000 010- 电话 微信 加我 qq abc123 该评论已删除 第一章 欢迎光临 本店 06/11 1229 ä¸€ 。。。。 哈哈哈哈
—— ](http://a) %!的(MISSING) IP属地：北京 L我的微博视频 [赞R] /呲牙 &#64; 粉丝群 7654321
抖音 小红书号 vx 是我的 qing88 qingqing 叫 (at) example 点 找我 668899 幸福路 3号楼 2单元 501
_x000D_ （比喻 （chi）
"""
SCRAPS = [*CHARACTERS, *PHRASES.split()]


def jumble(size, seed=0):
    choose = random.Random(seed)
    return pa.array(["".join(choose.choices(SCRAPS, k=choose.randint(0, 14))) for _ in range(size)])


def run(texts):
    """Half of the rows are split, chosen by their own text."""
    cleaned = Clean().apply(texts, np.asarray(pc.utf8_length(texts)) % 2 == 0, max_chars=8)
    columns = cleaned.texts, cleaned.verdicts.reasons, cleaned.verdicts.details
    return list(zip(cleaned.rows.tolist(), *(column.to_pylist() for column in columns), strict=True))


@pytest.fixture(scope="module", params=["jumbled", "comments", "highlights", "sayings"])
def texts(request):
    if request.param == "jumbled":
        return jumble(40_000)
    path = request.getfixturevalue("shared") / f"data/corpus/{request.param}.parquet"
    column = pq.read_table(path, columns=["text"])["text"].combine_chunks()
    return column[:: len(column) // 15_000]


@settings(max_examples=150)
@given(st.lists(st.lists(st.text() | st.sampled_from(SCRAPS)).map("".join), max_size=20))
@example([])
@example([""])
def test_any_text_gives_at_least_one_valid_output(strings):
    texts = pa.array(strings, pa.string())
    cleaned = Clean().apply(texts, np.ones(len(texts), bool), max_chars=3)
    cleaned.texts.validate(full=True)
    assert cleaned.texts.type == pa.string()
    assert cleaned.texts.null_count == 0
    assert list(dict.fromkeys(cleaned.rows)) == list(range(len(texts)))
    assert list(cleaned.rows) == sorted(cleaned.rows)
    assert len(cleaned.rows) == len(cleaned.texts) == len(cleaned.verdicts.reasons)
    assert len(mask(texts)) == len(texts)


@pytest.mark.parametrize("split", [False, True])
def test_cleaning_twice_equals_cleaning_once(texts, split):
    once = Clean().apply(texts, np.full(len(texts), split))
    twice = Clean().apply(once.texts, np.full(len(once.texts), split))
    assert twice.texts.to_pylist() == once.texts.to_pylist()
    assert twice.verdicts.reasons.filter(once.verdicts.kept).drop_null().to_pylist() == []


def test_a_row_does_not_depend_on_its_neighbours(texts):
    order = np.random.default_rng(0).permutation(len(texts))
    with ThreadPoolExecutor(4) as pool:
        groups = np.array_split(order, 8)
        results = pool.map(run, [texts.take(group) for group in groups])
    apart = [(group[row], *rest) for group, rows in zip(groups, results, strict=True) for row, *rest in rows]
    assert sorted(apart, key=lambda output: output[0]) == run(texts)


def test_cues_only_save_time(texts, monkeypatch):
    with_cues = run(texts)
    # Even an empty row then counts as holding a cue; only replaced drafts hold none.
    monkeypatch.setattr(Scanner, "scan", lambda self, texts: ~np.zeros((len(texts), self.width), np.uint64))
    assert run(texts) == with_cues


def test_kept_text_has_nothing_to_mask(texts):
    cleaned = Clean().apply(texts)
    kept = cleaned.texts.filter(cleaned.verdicts.kept)
    # The mask also reads across a word in square brackets, which clean leaves as part of the sentence.
    kept = kept.filter(pc.invert(pc.match_substring(kept, "[")))
    assert mask(kept).to_pylist() == kept.to_pylist()


def test_trace_ends_where_apply_does():
    texts = jumble(60, seed=1)
    for text, cleaned in zip(texts.to_pylist(), Clean().apply(texts).texts.to_pylist(), strict=True):
        assert [("", text), *Clean().trace(text)][-1][1] == cleaned


def test_noise_nested_without_end_is_given_up_on():
    cleaned = Clean().apply(pa.array(["你好" + "<b" * 100_000 + "/>" * 100_000, "你好"]))
    assert cleaned.texts.to_pylist() == ["", "你好"]
    assert cleaned.verdicts.reasons.to_pylist() == ["garbled", None]
