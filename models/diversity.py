"""How varied some texts are: Dist-n (Li et al. 2016) and Ent-n (Zhang et al. 2018), over characters."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

BREAK = ord("\n")  # between texts; no n-gram holds it
MIXER = np.uint64(0x9E3779B97F4A7C15)


class Diversity(NamedTuple):
    """Each figure moves with the amount of text, so compare only samples of one size."""

    dist_1: float
    dist_2: float
    ent_4: float

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        codes = _characters(texts)
        return cls(_distinct(codes, 1), _distinct(codes, 2), _entropy(codes, 4))


def distinct(texts: Iterable[str], n: int) -> float:
    """Distinct n-grams over all n-grams, or 0 if there are none. White space is ignored."""
    return _distinct(_characters(texts), n)


def entropy(texts: Iterable[str], n: int) -> float:
    """The entropy of the n-grams, in nats. White space is ignored."""
    return _entropy(_characters(texts), n)


def distinct_without_each(texts: Sequence[str], n: int) -> np.ndarray:
    """For each text, `distinct` of all the others."""
    rows, own, overall = _shares(texts, n)
    only_here = np.bincount(rows, own == overall, len(texts))
    left = own.sum() - np.bincount(rows, own, len(texts))
    return np.asarray((np.rint((own / overall).sum()) - only_here) / np.maximum(left, 1))


def entropy_without_each(texts: Sequence[str], n: int) -> np.ndarray:
    """For each text, `entropy` of all the others. Entropy is ln N - sum(c ln c) / N, for counts c."""
    rows, own, overall = _shares(texts, n)
    rest = overall - own
    lost = np.bincount(rows, overall * np.log(overall) - rest * np.log(np.maximum(rest, 1)), len(texts))
    left = np.maximum(own.sum() - np.bincount(rows, own, len(texts)), 1)
    return np.asarray(np.log(left) - ((own * np.log(overall)).sum() - lost) / left)


def placed_ngrams(texts: Iterable[str], n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each n-gram, the number of its text and its hash. White space is ignored."""
    codes = _characters(texts)
    hashes, whole = ngrams(codes, n)
    return np.cumsum(codes == BREAK)[: len(whole)][whole], hashes[whole]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def ngrams(codes: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """A 64-bit hash of the n-gram that starts at each place, and whether it lies within one text."""
    size = max(len(codes) - n + 1, 0)
    hashes, whole, inside = np.zeros(size, np.uint64), np.ones(size, np.bool_), codes != BREAK
    for at in range(n):
        hashes += codes[at : at + size]
        hashes *= MIXER
        whole &= inside[at : at + size]
    return hashes, whole


def _characters(texts: Iterable[str]) -> np.ndarray:
    return code_points("\n".join("".join(text.split()) for text in texts))


def _counts(codes: np.ndarray, n: int) -> np.ndarray:
    hashes, whole = ngrams(codes, n)
    return np.unique(hashes[whole], return_counts=True)[1]


def _shares(texts: Sequence[str], n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each distinct n-gram of each text: the text's number, and the count in it and in all texts."""
    rows, hashes = placed_ngrams(texts, n)
    _, kinds, overall = np.unique(hashes, return_inverse=True, return_counts=True)
    _, first, own = np.unique(rows * len(overall) + kinds, return_index=True, return_counts=True)
    return rows[first], own, overall[kinds[first]]


def _distinct(codes: np.ndarray, n: int) -> float:
    counts = _counts(codes, n)
    return len(counts) / max(int(counts.sum()), 1)


def _entropy(codes: np.ndarray, n: int) -> float:
    counts = _counts(codes, n)
    return float((counts / counts.sum() * np.log(counts.sum() / counts)).sum())
