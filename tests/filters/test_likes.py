import pyarrow as pa
import pytest

from caifeng.filters.likes import Likes


@pytest.mark.parametrize(
    ("likes", "kind", "reason"),
    [
        (10, "comment", "few_likes"),
        (11, "comment", None),
        (None, "comment", None),
        (0, "saying", None),
        (0, "highlight", None),
    ],
)
def test_only_comments_with_known_likes_are_judged(likes, kind, reason):
    assert Likes().judge(pa.array([likes], pa.int64()), pa.array([kind])).reasons.to_pylist() == [reason]
