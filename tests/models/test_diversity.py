import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caifeng.models.diversity import Diversity, distinct, entropy


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["好好好好"], (1 / 4, 1 / 3, 0)),
        (["春夏秋冬", "东南西北"], (1, 1, math.log(2))),
        (["春夏", "秋冬"], (1, 1, 0)),  # no n-gram spans two texts
        (["春 夏\n秋冬", "春夏秋冬"], (1 / 2, 1 / 2, 0)),
        (["𠮷𠮷"], (1 / 2, 1, 0)),
        ([""], (0, 0, 0)),
        ([], (0, 0, 0)),
    ],
)
def test_known_values(texts, expected):
    assert Diversity.of(iter(texts)) == pytest.approx(expected)


@given(st.lists(st.text("你好啊𠮷a\x00， \n", max_size=12) | st.text(), max_size=20), st.integers(1, 6))
def test_agrees_with_plain_counting(texts, n):
    tight = ["".join(text.split()) for text in texts]
    counts = Counter(text[at : at + n] for text in tight for at in range(len(text) - n + 1))
    total = counts.total()
    assert distinct(texts, n) == pytest.approx(len(counts) / max(total, 1))
    assert entropy(texts, n) == pytest.approx(-sum(c / total * math.log(c / total) for c in counts.values()))
