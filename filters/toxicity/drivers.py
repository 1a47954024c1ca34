"""Which parts of a text raise its score: blank them, and see how far the score falls."""

from itertools import pairwise

import numpy as np

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import Classifier, pieces
from caifeng.filters.scorer.folding import GAP, PAUSE, QUESTION
from caifeng.filters.toxicity import lexicon

LEAST_GAIN = 0.5  # log-odds
MOST_SPANS = 5


def driving_spans(classifier: Classifier, text: CodePoints) -> list[tuple[int, int, float]]:
    """The start, end and added log-odds of the strongest spans of one folded row."""
    parts, _ = pieces(text)
    tags, _ = lexicon.bundled().find(text)
    worst = classifier.piece_logits(parts, tags)[:, 0].argmax()
    first, last = parts.offsets[worst : worst + 2].tolist()
    codes, tags = text.codes[first:last].copy(), tags[first:last]
    spans = _candidates(codes, tags)
    chosen: list[tuple[int, int, float]] = []
    # Blanking the spans in turn keeps one insult from hiding another.
    while spans and len(chosen) < MOST_SPANS:
        gains = _gains(classifier, codes, spans)
        start, end = spans[gains.argmax()]
        if gains.max() < LEAST_GAIN:
            break
        chosen.append((first + start, first + end, round(float(gains.max()), 2)))
        codes[start:end] = PAUSE
        spans = [(low, high) for low, high in spans if high <= start or low >= end]
    return sorted(chosen, key=lambda span: -span[2])


def _candidates(codes: np.ndarray, tags: np.ndarray) -> list[tuple[int, int]]:
    """Listed words and Latin words whole, and the text between them by pairs of characters."""
    kinds = np.where(np.isin(codes, (GAP, PAUSE, QUESTION)), -1, np.where(codes < 0x80, -2, 0))
    kinds = np.where(tags > 0, tags, kinds)
    edges = [0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(codes)]
    spans = []
    for start, end in pairwise(edges):
        if start == end or kinds[start] == -1:
            continue
        whole = kinds[start] != 0 or end - start == 1
        spans += [(start, end)] if whole else [(at, at + 2) for at in range(start, end - 1)]
    return spans


def _gains(classifier: Classifier, codes: np.ndarray, spans: list[tuple[int, int]]) -> np.ndarray:
    variants = np.tile(codes, (len(spans) + 1, 1))
    for variant, (start, end) in zip(variants[1:], spans, strict=True):
        variant[start:end] = PAUSE
    text = CodePoints(variants.ravel(), np.arange(len(variants) + 1) * len(codes))
    logits = classifier.logits(text, lexicon.bundled().find(text)[0])[:, 0]
    return np.asarray(logits[0] - logits[1:])
