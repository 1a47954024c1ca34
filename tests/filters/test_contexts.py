import numpy as np
import pyarrow as pa
import pytest

from caifeng.filters.contexts import Contexts

RESPONSE = "这家店的牛肉面比以前贵了不少。"


def reason_for(context, rules):
    return rules.judge(pa.array([context]), pa.array([RESPONSE]), np.float32([0.7])).reasons[0].as_py()


@pytest.mark.parametrize(
    ("context", "reason"),
    [
        ("中午去吃面怎么样", None),
        ("牛肉面比以前贵吗", "parroting"),
        (f"昨天下班路过街角时听见两位老顾客一直在小声抱怨说{RESPONSE[:-1]}", "parroting"),
        ("好吃好吃好吃好吃", "repetitive"),
    ],
)
def test_the_text_of_a_context_is_judged_whatever_its_score(context, reason):
    assert reason_for(context, Contexts()) == reason


@pytest.mark.parametrize(("least", "reason"), [(0.7, None), (0.701, "weak")])
def test_the_threshold_is_inclusive(least, reason):
    assert reason_for("中午去吃面怎么样", Contexts(min_score=least)) == reason


@pytest.mark.parametrize("value", [-0.075, 1.1, float("nan")])
def test_min_score_is_a_probability(value):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Contexts(min_score=value)
