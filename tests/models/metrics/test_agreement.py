import numpy as np
import pytest

from caifeng.models.metrics.agreement import fleiss_kappa, krippendorff_alpha


def counted(*raters):
    """Each rater's marks as a string, with a dot for a blank."""
    return np.array([[marks.count(mark) for mark in "12345"] for marks in zip(*raters, strict=True)])


def test_krippendorffs_own_example_with_blanks():
    counts = counted("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
    assert krippendorff_alpha(counts) == pytest.approx(0.815, abs=5e-4)


@pytest.mark.parametrize(
    ("raters", "alpha", "kappa"),
    [
        (["1234", "1234"], 1, 1),
        (["1122", "1222"], 1 - (2 / 8) / (2 * 3 * 5 / 56), (3 / 4 - 34 / 64) / (1 - 34 / 64)),
        (["12", "21"], -0.5, -1),
        (["12", "12", "22"], 1 - (2 / 6) / (2 * 2 * 4 / 30), (2 / 3 - 5 / 9) / (1 - 5 / 9)),
        (["333", "333"], None, None),
        (["12345"], None, None),
        (["12..", "..12"], None, None),
    ],
)
def test_worked_values(raters, alpha, kappa):
    counts = counted(*raters)
    assert (krippendorff_alpha(counts), fleiss_kappa(counts)) == pytest.approx((alpha, kappa))
