"""TF-IDF over characters and their bigrams: shortlists, and the baseline for retrievers."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from caifeng.models.diversity import placed_ngrams

BITS = 20  # of an n-gram's hash that choose its column


class TfIdf:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = _counts(texts)
        self._idf = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices, minlength=1 << BITS)))
        self._postings = self._weighted(counts).T.tocsr()

    def vectors(self, texts: Sequence[str]) -> sparse.csr_array:
        """A row of length 1 for each text."""
        return self._weighted(_counts(texts))

    def shortlist(self, query: str, size: int) -> np.ndarray:
        """The places of the texts most like the query."""
        similarity = (self.vectors([query]) @ self._postings).toarray()[0]
        return np.argsort(-similarity, kind="stable")[:size]

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        counts.data = ((1 + np.log(counts.data)) * self._idf[counts.indices]).astype(np.float32)
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(1)), np.diff(counts.indptr))
        return counts


def _counts(texts: Sequence[str]) -> sparse.csr_array:
    rows, columns = [], []
    for n in (1, 2):
        owners, hashes = placed_ngrams(map(str.lower, texts), n)
        rows.append(owners.astype(np.int32))
        columns.append((hashes >> np.uint64(64 - BITS)).astype(np.int32))
    places = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), (len(texts), 1 << BITS))
