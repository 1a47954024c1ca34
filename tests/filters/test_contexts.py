import numpy as np
import pyarrow as pa
import pytest

from caifeng.filters.contexts import Contexts

RESPONSE = "这家店的牛肉面比以前贵了不少"


def judge(context, likelihood, prior):
    return Contexts().judge(
        pa.array([context]), pa.array([RESPONSE]), np.array([likelihood]), np.array([prior])
    )


@pytest.mark.parametrize(
    ("context", "likelihood", "prior", "reason"),
    [
        ("中午去吃面怎么样", -15, -21, None),
        ("牛肉面比以前贵吗", -9, -40, "parroting"),
        ("好吃好吃好吃好吃", -15, -21, "repetitive"),
        ("中午去吃面怎么样", -40, -46, "weak"),
        ("这是什么意思啊？", -10, -10.5, "generic"),
    ],
)
def test_reasons(context, likelihood, prior, reason):
    assert judge(context, likelihood, prior)[1].reasons.to_pylist() == [reason]


@pytest.mark.parametrize(("prior", "score"), [(-21, -1), (-99, -7 / 9)])
def test_the_score_counts_gain_only_up_to_a_point(prior, score):
    assert judge("中午去吃面怎么样", -15, prior)[0] == pytest.approx([score])


@pytest.mark.parametrize(
    ("context", "rules", "reason"),
    [
        ("中午去吃面怎么样", Contexts(), None),
        ("中午去吃面怎么样", Contexts(min_score=0), "weak"),
        ("牛肉面比以前贵吗", Contexts(), "parroting"),
        (f"昨天下班路过街角时听见两位老顾客一直在小声抱怨说{RESPONSE}", Contexts(), "parroting"),
    ],
)
def test_another_models_context_is_only_ranked_by_ours(context, rules, reason):
    scores, verdicts = rules.judge(
        pa.array([context]), pa.array([RESPONSE + "。"]), np.array([-60.0]), np.array([-59.0]), own=False
    )
    assert (scores[0], verdicts.reasons[0].as_py()) == (-1 / (len(context) + 1), reason)
