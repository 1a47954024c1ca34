import random

import pytest

from caifeng.models.batches import Pairs
from caifeng.models.folder import Shape


@pytest.fixture(scope="session")
def tiny():
    return Shape(width=64, layers=1, inner=64)


@pytest.fixture(scope="session")
def toy_pairs():
    """Pairs in which each side names the same three animals."""

    def make(count):
        chosen = ["".join(random.Random(row).sample("猫狗鱼鸟马牛羊鹿熊虎兔蛇", 3)) for row in range(count)]
        return Pairs([f"你喜欢{things}吗" for things in chosen], [f"{things}是我的最爱" for things in chosen])

    return make
