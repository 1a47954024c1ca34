from pathlib import Path

import pyarrow as pa
import pytest

from caifeng.filters.toxicity import Toxicity
from caifeng.pipeline import Settings, generators
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.stages.backtranslate import ranked
from caifeng.pipeline.storage.contexts import CANDIDATES

SENTENCE = pa.array(["这家店的牛肉面比以前贵了不少"])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({}, "weak"),
        ({"model": Path("bundled")}, "weak"),
        ({"min_gain": 4}, "weak"),
        ({"min_score": -2}, "generic"),
        ({"min_score": -2, "min_gain": 4}, None),
        ({"min_likelihood": -3, "min_gain": 4}, "weak"),
        ({"model": Path("mine")}, None),
        ({"model_name": "some/model"}, None),
    ],
)
def test_only_the_bundled_model_has_stricter_defaults(values, reason):
    lists = pa.array([[("中午去吃面怎么样", -15, -21, None)]], CANDIDATES.field("candidates").type)
    found = ranked(SENTENCE, lists, Settings(backtranslate=Backtranslate(**values)))
    assert found["reason"].to_pylist() == [reason]


def test_a_faulty_context_loses_to_a_sound_one_whatever_its_score():
    offered = [
        ("你这个脑残赶紧滚出去", -1, -9, None),
        ("打我电话13800138000", -2, -10, None),
        ("我昨天路过那里的时候还看见很多人在排队等", -4, -12, "unfinished"),
        ("有人剧透了结局吗", -3, -11, None),
        ("晚饭吃点什么好呢", -17, -23, None),
        ("中午去吃面怎么样", -15, -21, None),
    ]
    lists = pa.array([offered], CANDIDATES.field("candidates").type)
    settings = Settings(toxicity=Toxicity(block=("剧透",)), backtranslate=Backtranslate(model=Path("mine")))
    found = ranked(SENTENCE, lists, settings)
    assert found["context"][0].as_py() == "中午去吃面怎么样"
    assert found["reason"].to_pylist()[:2] == [None, None]
    assert sorted(found["reason"].to_pylist()[2:]) == ["toxic", "toxic", "unclean", "unfinished"]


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
