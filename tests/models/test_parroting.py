import pytest

from caifeng.models.parroting import parrots


@pytest.mark.parametrize(
    ("context", "reply", "expected"),
    [
        ("这家店的牛肉面很好吃", "这家店的牛肉面很好吃！", True),
        ("这家店的牛肉面很好吃", "牛肉面", True),
        ("这家店的牛肉面很好吃", "吃好很面肉牛", True),
        ("牛肉面很好吃", "我也觉得你说得对，牛肉面很好吃，真的是这样", True),
        ("ＰＳ５好玩", "ps5好玩", True),
        ("这家店的牛肉面很好吃", "牛肉面太贵了", False),
        ("晚安", "晚安，做个好梦", False),
        ("晚安", "", False),
    ],
)
def test_parroting(context, reply, expected):
    assert parrots(context, reply) == expected
