"""Teach a classifier a user's own labels, by moving its n-gram weights. It needs no PyTorch."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.toxicity import lexicon
from caifeng.filters.toxicity.classifier import (
    SLOTS,
    WEIGHTS,
    ngram_scale,
    ngram_slots,
    pieces,
    read_weights,
)
from caifeng.filters.toxicity.filter import Toxicity
from caifeng.filters.toxicity.folding import tables
from caifeng.logistic import fit_logistic

PENALTY = 0.1
ANCHORS, ANCHOR_WORDS = 10_000, 12


def retrain(start: Toxicity, texts: pa.Array, labels: np.ndarray) -> dict[str, np.ndarray]:
    """The weights of `start`, moved towards `labels` (true for toxic) and otherwise as little as can be."""
    folded, _, _ = start.read(texts)
    parts, firsts = pieces(folded)
    counts = np.diff(firsts, append=len(parts.offsets) - 1)
    logits = start.classifier.piece_logits(parts, lexicon.bundled().find(folded)[0])
    # An anchor starts at even odds and wants to stay there, so it resists any change to its score.
    change = fit_logistic(
        sparse.vstack([ngram_matrix(parts), ngram_matrix(_anchors())], "csr"),
        labels=np.append(np.repeat(labels, counts), np.full(ANCHORS, 0.5)),
        weights=np.append(np.repeat(1 / counts, counts), np.ones(ANCHORS)),
        start=np.append(logits, np.zeros(ANCHORS)),
        penalty=PENALTY,
    )
    weights = read_weights(start.model or WEIGHTS)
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
