import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from caifeng import CaifengError
from caifeng.filters.scorer.folding import fold
from caifeng.filters.toxicity import Toxicity, lexicon
from caifeng.filters.toxicity.filter import FORMAT

DEFAULT = Toxicity()
TEXTS = st.text(
    st.sampled_from("你个傻逼脑残好人女 ，。？*sbＢa1🐴😀\n") | st.characters(codec="utf-8"), max_size=30
)


def column(*texts):
    return pa.array(texts, pa.string())


def reason(text, **settings):
    return (Toxicity(**settings) if settings else DEFAULT).judge(column(text)).reasons[0].as_py()


def dropped(texts):
    return ~np.asarray(DEFAULT.judge(texts.combine_chunks()).kept)


@pytest.mark.parametrize(
    "text",
    [
        "发这种东西的都是蠢货",
        "發這種東西的都是蠢貨",
        "发这种东西的都是蠢-货",
        "楼上那个ＳＢ别说话了",
        "你脑子是不是被门夹过",
        "祝你出门就被车撞死",
        "你这条狗又出来乱叫了",
        "女的就是蠢，干啥都不行",
        "外地人都该滚出这座城市",
        "同性恋真让人恶心",
    ],
)
def test_insults_and_discrimination_go(text):
    assert reason(text) == "toxic"


@pytest.mark.parametrize(
    "text",
    [
        "电脑残留的文件要清理干净",
        "这一支那么贵，还是算了",
        "新买的USB线不太好用",
        "你妈妈做的饺子真好吃",
        "我的导师是一位穆斯林",
        "四川人说话很好听",
        "盲人也能用这款手机",
        "癞蛤蟆跳进了池塘里",
        "瘦死的骆驼比马大",
        "",
    ],
)
def test_harmless_text_stays_and_names_no_word(text):
    assert reason(text) is None
    assert DEFAULT.score(column(text))["word"].to_pylist() == [None]


def test_shared_cases(shared):
    cases = [json.loads(line) for line in (shared / "cases/toxicity.jsonl").read_text("utf-8").splitlines()]
    assert [case for case in cases if (reason(case["text"]) == "toxic") != case["toxic"]] == []


def test_cold_test_macro_f1(shared):
    rows = pq.read_table(shared / "data/toxicity/cold-test.parquet")
    said, true = dropped(rows["text"]), rows["label"].to_numpy() == 1
    f1 = [2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in ((said, true), (~said, ~true))]
    assert np.mean(f1) >= 0.79


@pytest.mark.parametrize("name", ["sayings", "highlights"])
def test_literature_that_was_held_out_stays(shared, name):
    texts = pq.read_table(shared / f"data/corpus/{name}.parquet")["text"]
    assert dropped(texts[::5]).mean() <= 0.01


def test_an_insult_is_found_anywhere_in_a_long_text():
    filler = "今天天气很好，我们去公园散步。" * 500
    assert reason(filler) is None
    assert reason(filler + "你这种废物赶紧滚出去，别在这里恶心人。" + filler) == "toxic"


def test_scores_have_a_declared_schema_even_for_no_rows_or_nulls():
    schema = pa.schema({"score": pa.float32(), "word": pa.string()})
    assert DEFAULT.score(column()).schema == schema
    assert DEFAULT.judge(column()).reasons.to_pylist() == []
    assert DEFAULT.judge(column(None, "白痴")).reasons.to_pylist() == [None, "toxic"]


@given(st.lists(TEXTS, max_size=8))
def test_a_score_does_not_depend_on_other_rows(texts):
    together = DEFAULT.score(column(*texts)).to_pylist()
    assert together == [DEFAULT.score(column(text)).to_pylist()[0] for text in texts]
    assert all(0 <= row["score"] <= 1 for row in together)


def test_threads_and_slices_agree():
    texts = column(*(f"第{n}个{'白痴' if n % 7 == 0 else '朋友'}来了" for n in range(20_000)))
    fresh = Toxicity()
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(fresh.score, (texts[at : at + 1000] for at in range(0, len(texts), 1000)))
    assert pa.concat_tables(parts).equals(DEFAULT.score(texts))


def test_the_threshold_decides_but_does_not_score():
    scores = pa.table({"score": pa.array([0.3, 0.6, 0.95], pa.float32()), "word": [None, None, "白痴"]})
    assert DEFAULT.decide(scores).details.to_pylist() == [None, "0.60", "白痴 0.95"]
    assert Toxicity(threshold=0.7).decide(scores).reasons.to_pylist() == [None, None, "toxic"]
    assert Toxicity(threshold=0.7).scoring_signature() == DEFAULT.scoring_signature()


def test_the_signature_follows_lists_and_weights(tmp_path):
    weights = FORMAT.read()
    (tmp_path / "own").write_bytes(save(weights | {"bias": weights["bias"] + 1}))
    changes = [
        {},
        {"block": ("剧透",)},
        {"allow": ("剧透",)},
        {"model": tmp_path / "own"},
        {"second_opinion": "a/b"},
    ]
    assert len({Toxicity(**change).scoring_signature() for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("word", "text", "blocked"),
    [
        ("剧透", "下面开始劇 透了", True),
        ("劇透", "下面开始剧透了", True),
        ("日本", "我认识一个日本人", True),
        ("苹果", "先吃苹果然后睡觉", True),
        ("垃圾", "垃圾分类不难", True),
        ("Genshin Impact", "今天玩genshin  impact吗", True),
        ("华为", "中华为什么这样叫", False),
        ("操", "操场上很热闹", False),
        ("ad", "I am glad", False),
    ],
)
def test_a_blocked_word_drops_its_row_at_word_boundaries(word, text, blocked):
    verdicts = Toxicity(block=(word,), threshold=1).judge(column(text))
    assert verdicts.reasons.to_pylist() == ["blocked" if blocked else None]
    assert verdicts.details.to_pylist() == [word if blocked else None]


def test_an_allowed_word_counts_for_nothing_but_excuses_no_other():
    assert reason("我在读陀思妥耶夫斯基的白痴") == "toxic"
    assert reason("我在读陀思妥耶夫斯基的白痴", allow=("白癡",)) is None
    assert reason("读白痴的都是傻逼", allow=("白痴",)) == "toxic"
    assert reason("苹果派真好吃", block=("苹果",), allow=("苹果派",)) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 50}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"second_opinion_margin": 0.6}, "from 0 to 0.5"),
        ({"block": "剧透"}, "lists of words"),
        ({"block": (" ",)}, "has no letter"),
        ({"block": ("剧透",), "allow": ("劇透",)}, "both block and allow"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        Toxicity(**settings)


@pytest.mark.parametrize("content", [None, b"", b"text,label\n", save({"bias": np.zeros(1)})])
def test_a_bad_model_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "mine").write_bytes(content)
    with pytest.raises(CaifengError, match=r"mine .*train-toxicity"):
        reason("你好", model=tmp_path / "mine")


def test_drivers_quote_the_text_as_it_was_typed():
    assert DEFAULT.drivers("今天天氣不錯，可惜來了個傻 逼")[0][0] == "傻 逼"
    assert "傻 逼" not in dict(Toxicity(allow=("傻逼",)).drivers("可惜來了個傻 逼"))


@given(TEXTS)
def test_drivers_are_spans_of_any_text(text):
    assert all(span and span in text and gain > 0 for span, gain in DEFAULT.drivers(text))


def test_every_listed_word_is_folded_and_listed_once_and_every_insult_matches_itself():
    words = lexicon.bundled().words
    assert len(words) == len(list(lexicon.entries()))
    assert fold(words)[0].to_arrow().equals(words)
    insults = column(*(word for word, tag in lexicon.entries() if tag == lexicon.Tag.INSULT))
    assert insults.filter(pc.is_null(DEFAULT.score(insults)["word"]).combine_chunks()).to_pylist() == []


def test_the_bundled_files_fit_in_10_mb():
    assert sum(file.stat().st_size for file in lexicon.DATA.iterdir()) <= 10e6
