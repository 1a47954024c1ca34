"""Teach a classifier a user's own labels, by moving its n-gram weights. It needs no PyTorch."""

import numpy as np
from scipy import sparse

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import Classifier, pieces
from caifeng.filters.scorer.folding import tables
from caifeng.filters.scorer.ngrams import SLOTS, ngram_scale, ngram_slots
from caifeng.logistic import fit_logistic

ANCHORS, ANCHOR_WORDS = 10_000, 12


def retrain(
    weights: dict[str, np.ndarray],
    text: CodePoints,
    tags: np.ndarray | None,
    drop: np.ndarray,
    penalty: float,
) -> dict[str, np.ndarray]:
    """`weights`, moved towards dropping just the rows marked in `drop`, and otherwise as little as can be."""
    parts, firsts = pieces(text)
    counts = np.diff(firsts, append=len(parts.offsets) - 1)
    logits = Classifier(weights).piece_logits(parts, tags)[:, 0]
    # An anchor starts at even odds and wants to stay there, so it resists any change to its score.
    change = fit_logistic(
        sparse.vstack([ngram_matrix(parts), ngram_matrix(_anchors())], "csr"),
        labels=np.append(np.repeat(drop, counts), np.full(ANCHORS, 0.5)),
        weights=np.append(np.repeat(1 / counts, counts), np.ones(ANCHORS)),
        start=np.append(logits, np.zeros(ANCHORS)),
        penalty=penalty,
    )
    return weights | {"ngrams": (weights["ngrams"] + change).astype(np.float16)}


def _anchors() -> CodePoints:
    """Strings of dictionary words, drawn by frequency, to stand in for text that the user did not label."""
    odds = np.exp(tables()["costs"] / -8)
    words = np.random.default_rng(0).choice(tables()["words"], (ANCHORS, ANCHOR_WORDS), p=odds / odds.sum())
    codes = np.stack([words >> 21, words & 0x1FFFFF], axis=2).reshape(ANCHORS, -1).astype(np.int32)
    return CodePoints(codes[codes > 0], np.append(0, np.count_nonzero(codes, axis=1).cumsum()))


def ngram_matrix(text: CodePoints) -> sparse.csr_array:
    """(rows, slots): what each weight is multiplied by in each row's log-odds."""
    slots = ngram_slots(text).ravel()
    values = np.repeat(ngram_scale(text), 3 * np.diff(text.offsets)).astype(np.float32) * (slots > 0)
    shape = len(text.offsets) - 1, SLOTS
    return sparse.csr_array((values, slots, 3 * text.offsets), shape)
