"""TF-IDF over characters and their bigrams: for shortlists, the retrievers' baseline and Adver."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from caifeng.models.diversity import placed_ngrams

BITS = 20  # of an n-gram's hash that choose its column


def ngram_counts(texts: Sequence[str], n: int, bits: int = BITS) -> sparse.csr_array:
    """(text, hashed n-gram): how often each text holds each n-gram, ignoring case."""
    rows, hashes = placed_ngrams(map(str.lower, texts), n)
    places = rows.astype(np.int32), (hashes >> np.uint64(64 - bits)).astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), places), (len(texts), 1 << bits))


def tfidf_rows(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Log counts times `idf`, with each row scaled to length 1."""
    rows = counts.copy()
    rows.data = ((1 + np.log(rows.data)) * idf[rows.indices]).astype(np.float32)
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(1)), np.diff(rows.indptr))
    return rows


class TfIdf:
    """An index of texts, searched by cosine."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = _counts(texts)
        self._idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices, minlength=1 << BITS)))
        self._postings = tfidf_rows(counts, self._idf).T.tocsr()

    def vectors(self, texts: Sequence[str]) -> sparse.csr_array:
        return tfidf_rows(_counts(texts), self._idf)

    def shortlist(self, query: str, size: int) -> np.ndarray:
        """The indices of the texts most like the query."""
        similarity = (self.vectors([query]) @ self._postings).toarray()[0]
        return np.argsort(-similarity, kind="stable")[:size]


def _counts(texts: Sequence[str]) -> sparse.csr_array:
    return ngram_counts(texts, 1) + ngram_counts(texts, 2)
