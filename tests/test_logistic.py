import numpy as np
import pytest
from scipy import sparse, special

from caifeng.logistic import fit_logistic

FEATURES = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1, 0]
TRUE = np.array([1.5, -0.5, 0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_finds_the_coefficients_behind_the_labels(form):
    labels = special.expit(FEATURES @ TRUE - 1)
    assert fit_logistic(form(FEATURES), labels, penalty=0, start=-1.0) == pytest.approx(TRUE, abs=0.001)


def test_weights_and_the_penalty_pull_against_each_other():
    [fitted] = fit_logistic(np.ones((2, 1)), np.array([1, 0]), penalty=1, weights=np.array([3, 1]))
    assert 4 * special.expit(fitted) - 3 + fitted == pytest.approx(0, abs=0.001)


def test_empty_features_get_zeros():
    assert fit_logistic(np.zeros((2, 2)), np.array([1, 0]), penalty=1).tolist() == [0, 0]
