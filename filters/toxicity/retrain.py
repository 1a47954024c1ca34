"""Fit the classifier's n-gram weights to labelled rows."""

import numpy as np
from scipy import optimize, sparse, special

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.toxicity.classifier import SLOTS, ngram_scale, ngram_slots


def ngram_matrix(text: CodePoints) -> sparse.csr_array:
    """(rows, slots): what each weight is multiplied by in each row's log-odds."""
    values = np.repeat(ngram_scale(text), 3 * np.diff(text.offsets)).astype(np.float32)
    shape = len(text.offsets) - 1, SLOTS
    return sparse.csr_array((values, ngram_slots(text).ravel(), 3 * text.offsets), shape)


def fit_logistic(
    features: sparse.csr_array, labels: np.ndarray, weights: np.ndarray, start: np.ndarray, penalty: float
) -> np.ndarray:
    """The coefficients that, added to the log-odds `start`, best predict `labels` under an L2 `penalty`."""
    used = np.unique(features.indices)
    columns = features[:, used]

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = start + columns @ coefficients.astype(np.float32)
        value = (
            weights @ (np.logaddexp(0, logits) - labels * logits) + penalty / 2 * coefficients @ coefficients
        )
        errors = (weights * (special.expit(logits) - labels)).astype(np.float32)
        return value, errors @ columns + penalty * coefficients

    fitted = np.zeros(features.shape[1])
    fitted[used] = optimize.minimize(
        loss, np.zeros(len(used)), jac=True, method="L-BFGS-B", options={"maxiter": 60}
    ).x
    return fitted
