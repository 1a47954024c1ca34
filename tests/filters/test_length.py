import pyarrow as pa
import pytest

from caifeng.filters.length import Length


@pytest.mark.parametrize(("size", "reason"), [(9, "too_short"), (10, None), (30, None), (31, "too_long")])
def test_bounds_are_inclusive(size, reason):
    assert Length().judge(pa.array(["𠮷" * size])).reasons.to_pylist() == [reason]


@pytest.mark.parametrize(("unit", "size"), [("chars", 15), ("hanzi", 7), ("words", 5)])
def test_units(unit, size):
    assert Length(unit=unit).measure(pa.array(["我们喜欢用Python，拍照。"])).to_pylist() == [size]


def test_crossed_bounds_are_refused():
    with pytest.raises(ValueError, match="min"):
        Length(min=40)
