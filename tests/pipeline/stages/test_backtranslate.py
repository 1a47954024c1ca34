import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from caifeng import CaifengError
from caifeng.filters.toxicity import Toxicity
from caifeng.models.folder import BUNDLED
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JudgeFolder
from caifeng.pipeline import Settings, curate, generators, judges
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.stages.backtranslate import ranked
from caifeng.pipeline.storage.contexts import CANDIDATES, SCORED_CANDIDATES, ContextCache, flat_candidates

SENTENCE = "这家店的牛肉面比以前贵了不少"
SCORED = SCORED_CANDIDATES.field("candidates").type
SERVER = {"server": "http://127.0.0.1:9/v1", "model_name": "chat"}  # never asked


def paired(texts, cache=None, **values):
    settings = {"backtranslate": values, "workers": values.pop("workers", 1)}
    return curate(pa.table({"text": texts}), settings, skip=["quality"], cache=cache)


@pytest.mark.parametrize("values", [{}, {"model": Path("mine")}, {"model_name": "some/model"}])
def test_every_generator_has_the_bundled_judges_threshold(values):
    least = JudgeFolder.of().min_score
    offered = [("中午去吃面怎么样", -15, -21, None, score) for score in (least, least - 0.001)]
    found = ranked(pa.array([SENTENCE]), pa.array([offered], SCORED), Settings(backtranslate=values))
    assert found["reason"].to_pylist() == [None, "weak"]


def test_a_model_with_a_judge_has_its_threshold(tmp_path):
    config = shutil.copytree(BUNDLED / "judge", tmp_path / "judge") / "judge.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"min_score": 0.123}))
    assert Backtranslate(model=tmp_path).rules().min_score == 0.123
    assert Backtranslate(model=tmp_path, min_score=0).rules().min_score == 0
    config.write_text("{")
    with pytest.raises(CaifengError, match="damaged judge"):
        Backtranslate(model=tmp_path).rules()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("min_score", -0.075, {}),
        ("min_score", -98, {"min_score": 0}),
        ("min_gain", 7, {}),
        ("min_likelihood", -2, {}),
    ],
)
def test_a_threshold_of_an_earlier_release_loads_with_a_warning(name, old, new, caplog):
    assert Settings(backtranslate={name: old}).backtranslate.applied() == Backtranslate(**new).applied()
    assert name in caplog.text


def test_a_faulty_context_loses_to_a_sound_one_whatever_its_score():
    offered = [
        ("你这个脑残赶紧滚出去", -1, -9, None, 0.99),
        ("打我电话13800138000", -2, -10, None, 0.99),
        ("我昨天路过那里的时候还看见很多人在排队等", -4, -12, "unfinished", 0.99),
        ("有人剧透了结局吗", -3, -11, None, 0.99),
        ("晚饭吃点什么好呢", -17, -23, None, 0.9),
        ("中午去吃面怎么样", -18, -21, None, 0.95),
    ]
    settings = Settings(toxicity=Toxicity(block=("剧透",)))
    found = ranked(pa.array([SENTENCE]), pa.array([offered], SCORED), settings)
    assert found["context"][0].as_py() == "中午去吃面怎么样"
    assert found["reason"].to_pylist()[:2] == [None, None]
    assert sorted(found["reason"].to_pylist()[2:]) == ["toxic", "toxic", "unclean", "unfinished"]


def test_a_moved_threshold_writes_and_scores_nothing(tmp_path, sentences, monkeypatch):
    every = paired(sentences, tmp_path, min_score=0).kept
    monkeypatch.delattr(DialogueModel, "write")
    monkeypatch.delattr(judges, "probabilities")
    middle = sorted(every["score"].to_pylist())[6]
    kept = paired(sentences, tmp_path, min_score=middle).kept
    assert kept.to_pylist() == [pair for pair in every.to_pylist() if pair["score"] >= middle]


def test_pairs_do_not_depend_on_batching_or_workers(sentences):
    columns = ["context", "response", "score"]
    together = paired(sentences, min_score=0).kept.select(columns)
    assert paired(sentences[::-1], min_score=0, workers=4).kept.select(columns)[::-1] == together


def test_contexts_that_were_cached_without_scores_are_judged(tmp_path):
    # The signature is the one that releases without a judge gave to these settings.
    written = {
        "这部电影的结局我看了三遍才懂": [("这部电影你看懂了吗？", -9, -20, None)],
        SENTENCE: [("这句话不适合作为回复", -30, -31, None)],
    }
    released = pa.schema({"text": pa.string(), "candidates": pa.list_(generators.SIGNED)})
    ContextCache(tmp_path).add(
        "ba890293a5bbb9d6", pa.table([list(written), list(written.values())], schema=released)
    )
    result = paired(list(written), tmp_path, **SERVER)
    assert result.kept["context"].to_pylist() == ["这部电影你看懂了吗？"]
    assert result.rejected["reason"].to_pylist() == ["off_task"]


@pytest.mark.parametrize(
    ("values", "method"),
    [
        ({}, "beam"),
        ({"diversity": 1.0}, "beam"),
        ({"seed": 0}, "sample"),
        ({"top_p": 0.9}, "sample"),
        ({"model_name": "some/model"}, "sample"),
    ],
)
def test_the_method_follows_the_generator_and_the_options(values, method):
    assert generators.identity(Backtranslate(**values)) == generators.identity(
        Backtranslate(**values, method=method)
    )
    assert generators.identity(Backtranslate(method="beam")) != generators.identity(
        Backtranslate(method="sample")
    )


def test_a_stock_context_is_withheld_from_most_sentences():
    [(context, share), *_] = JudgeFolder.of().calibration.stock.items()
    texts = [f"第{number}次看，还是很喜欢" for number in range(1000)]
    written = pa.table([texts, [[(context, -3, 0.5, None)]] * len(texts)], schema=CANDIDATES)
    faults = flat_candidates(judges.Scorer(Settings())(written))["fault"].to_pylist()
    assert faults.count("generic") / len(texts) == pytest.approx(1 - share, abs=0.06)


def test_the_writers_own_verdicts_give_the_scores_of_a_judge_that_reads_the_pairs(sentences):
    pairs = paired(sentences, min_score=0).kept.to_pydict()
    read = Judge(JudgeFolder.of()).score(pairs["context"], pairs["response"])
    assert pairs["score"] == pytest.approx(read, abs=0.08)  # 8-bit rounding differs
