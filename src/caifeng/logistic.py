"""Logistic regression, for the filters and the models alike."""

import numpy as np
from scipy import optimize, sparse, special

MOST_STEPS = 100


def fit_logistic(
    features: np.ndarray | sparse.csr_array,
    labels: np.ndarray,
    *,
    penalty: float,
    weights: np.ndarray | float = 1.0,
    start: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The coefficients that best predict `labels` (0 to 1) under an L2 `penalty`. There is no intercept.

    Each row counts by its `weights`, and has the log-odds `start` before the coefficients add theirs.
    """
    # Hashed features leave most columns empty, and the optimiser's work grows with the columns.
    used = np.flatnonzero((features != 0).sum(axis=0))
    columns = features[:, used]
    precision = np.result_type(columns.dtype, np.float32)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = start + (columns @ coefficients.astype(precision)).astype(np.float64)
        misfit = np.sum(weights * (np.logaddexp(0, logits) - labels * logits))
        errors = (weights * (special.expit(logits) - labels)).astype(precision)
        return misfit + penalty / 2 * coefficients @ coefficients, errors @ columns + penalty * coefficients

    fitted = np.zeros(features.shape[1])
    if len(used):
        options = {"maxiter": MOST_STEPS}
        fitted[used] = optimize.minimize(loss, fitted[used], jac=True, method="L-BFGS-B", options=options).x
    return fitted
