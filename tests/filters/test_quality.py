import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from caifeng import CaifengError
from caifeng.filters.quality import REASONS, Quality
from caifeng.filters.quality.filter import FORMAT
from caifeng.filters.toxicity.filter import FORMAT as TOXICITY_FORMAT

DEFAULT = Quality()
CHANGES = ["这版本被削了", "冷却改成八秒了", "这版本加了护盾", "被削了两成伤害"]
WISHES = ["要开始减肥了", "想减肥又管不住嘴", "觉得减肥太难了", "一定要减肥成功"]
TEXTS = st.text(
    st.sampled_from("我他说今天真好看楼上 ，。？“a1😀\n") | st.characters(codec="utf-8"), max_size=200
)


def column(*texts):
    return pa.array(texts, pa.string())


def scores(score, **reasons):
    return pa.table({"score": [score], **{reason: [reasons.get(reason, 0.0)] for reason in REASONS}})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("我最近也总是睡不好，白天一点精神都没有", None),
        ("我最近也總是睡不好，白天一點精神都沒有", None),
        ("人生最重要的是做自己喜欢的事", None),
        ("哑巴吃黄连——有苦说不出", None),
        ("楼上说的那个视频在第几分钟", "needs_context"),
        ("前面的弹幕挡住字幕了", "needs_context"),
        ("老王把帽子摘下来，叹了口气说。", "narration"),
        ("“进来吧。”她头也不回地答道。", "narration"),
        ("以及与之相应的各种", "not_fluent"),
        ("哥哥加油，我们永远爱你支持你！", "chant"),
        ("卧槽这他妈也太离谱了", "coarse"),
        ("好想自杀，死了就解脱了", "unsafe"),
        ("！！！？？？", "not_fluent"),
        ("", "not_fluent"),
        (None, "not_fluent"),
    ],
)
def test_each_kind_of_row_gets_its_reason(text, reason):
    assert DEFAULT.judge(column(text)).reasons.to_pylist() == [reason]


def test_everyday_sentences_stay(sentences):
    assert DEFAULT.judge(column(*sentences)).reasons.null_count == len(sentences)


def test_most_shared_cases(shared):
    cases = [json.loads(line) for line in (shared / "cases/quality.jsonl").read_text("utf-8").splitlines()]
    kept = np.asarray(DEFAULT.judge(column(*(case["text"] for case in cases))).kept)
    assert np.mean(kept == [case["usable"] for case in cases]) >= 0.8


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, "coarse"),
        ({"threshold": 0.25}, None),
        ({"allow": ("coarse",)}, None),
        ({"allow": ("chant",)}, "coarse"),
        ({"allow": ("coarse",), "threshold": 0.9}, "narration"),
        ({"allow": REASONS, "threshold": 1}, None),
    ],
)
def test_an_allowed_reason_counts_as_usable(settings, reason):
    verdicts = Quality(**settings).decide(scores(0.25, coarse=0.55, narration=0.2))
    assert verdicts.reasons.to_pylist() == [reason]
    assert verdicts.details.to_pylist() == ["0.25" if reason else None]


@given(st.lists(TEXTS, max_size=6))
def test_a_rows_scores_add_up_to_1_and_do_not_depend_on_other_rows(texts):
    together = DEFAULT.score(column(*texts)).to_pylist()
    assert together == [DEFAULT.score(column(text)).to_pylist()[0] for text in texts]
    for row in together:
        assert min(row.values()) >= 0
        assert sum(row.values()) == pytest.approx(1, abs=1e-5)


def test_no_rows_give_the_same_schema():
    assert DEFAULT.score(column()).schema == pa.schema(dict.fromkeys(("score", *REASONS), pa.float32()))
    assert DEFAULT.judge(column()).reasons.to_pylist() == []


def test_the_signature_follows_only_the_weights(tmp_path):
    weights = FORMAT.read()
    (tmp_path / "own").write_bytes(save(weights | {"bias": weights["bias"] + 1}))
    assert Quality(threshold=0.1, allow=("chant",)).scoring_signature() == DEFAULT.scoring_signature()
    assert Quality(model=tmp_path / "own").scoring_signature() != DEFAULT.scoring_signature()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 60}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"allow": "chant"}, "a list of reasons"),
        ({"allow": ("lyrics",)}, "'lyrics', but the reasons are needs_context"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        Quality(**settings)


def test_a_toxicity_model_is_refused():
    with pytest.raises(CaifengError, match=r"is not a quality model.*train-quality"):
        Quality(model=TOXICITY_FORMAT.bundled).score(column("你好"))


def test_retraining_learns_a_users_line_and_leaves_the_rest(caifeng, tmp_path, sentences):
    # This user wants talk of a game's patch, and none of dieting.
    heroes = ["剑圣", "法师", "牧师", "猎人", "刺客"]
    wanted = [f"{hero}的大招{change}" for hero in heroes for change in CHANGES]
    unwanted = [f"{who}{wish}" for who in ["我", "我也", "我真的", "我今年", "我最近"] for wish in WISHES]
    lines = ["text,label", *(f"{text},1" for text in wanted), *(f"{text},0" for text in unwanted)]
    (tmp_path / "verdicts.csv").write_text("\n".join(lines), "utf-8")

    result = json.loads(caifeng("train-quality", "verdicts.csv", "-o", "mine", "--json").stdout)
    assert (result["rows"], result["held_out"]) == (40, 8)
    assert result["after"]["usable_kept"] > result["before"]["usable_kept"]
    assert result["after"]["unusable_kept"] < result["before"]["unusable_kept"]
    mine, unseen = Quality(model=tmp_path / "mine"), column("术士的大招这版本被削了", "我明天就要开始减肥")
    assert [judge.judge(unseen).kept.to_pylist() for judge in (DEFAULT, mine)] == [
        [False, True],
        [True, False],
    ]
    assert np.mean(mine.judge(column(*sentences)).kept) >= 0.75
