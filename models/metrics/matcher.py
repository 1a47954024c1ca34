"""A small model that tells real pairs from made-up ones. It trains in seconds, without PyTorch."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from caifeng.logistic import fit_logistic
from caifeng.models.tfidf import ngram_counts, tfidf_rows

BUCKET_BITS = 18  # n-grams are hashed to this many bits
COMMONEST = 8000  # n-grams that topics are made of
TOPICS = 96
POWER_STEPS = 4
REGRESSION_PAIRS = 10_000
ECHO_CHARS = (2, 4)
ECHO_ODDS = 2  # real replies repeat words too, so an echo must be this much likelier before it counts as one
RIDGE = 1.0


class Matcher:
    """Two logistic regressions on a few similarities of a context and a reply, and a pair must pass both.

    One tells real pairs from mismatched ones. Alone it would accept any text that repeats a word of the
    context, so the other tells real pairs from such echoes.
    """

    def __init__(self, contexts: Sequence[str], responses: Sequence[str]) -> None:
        """The pairs come in random order. Most give the topics and IDF; the rest fit the regressions."""
        cut = len(contexts) - min(len(contexts) // 4, REGRESSION_PAIRS)
        left, right = (_presence(side[:cut], 1) + _presence(side[:cut], 2) for side in (contexts, responses))
        seen = left.sum(0) + right.sum(0)
        self._idf = np.log((2 * cut + 1) / (seen + 0.5)).astype(np.float32)
        self._common = np.argsort(-seen, kind="stable")[: min(COMMONEST, np.count_nonzero(seen))]
        left, right = (tfidf_rows(side, self._idf)[:, self._common] for side in (left, right))
        self._centre = (left.mean(0) + right.mean(0)) / 2
        self._topics = _topics(left, right, self._centre)
        self._usual_size = _sizes([*contexts[:cut], *responses[:cut]]).mean()

        contexts, responses = contexts[cut:], responses[cut:]
        wrong = mismatched(responses)
        real = self._features(contexts, responses)
        self._not_mismatched = _logistic(real, self._features(contexts, wrong))
        self._not_echo = _logistic(real, self._features(contexts, echoes(contexts, wrong)))

    def accepts(self, contexts: Sequence[str], replies: Sequence[str]) -> np.ndarray:
        rows = self._features(contexts, replies)
        return np.asarray((rows @ self._not_mismatched > 0) & (rows @ self._not_echo > -np.log(ECHO_ODDS)))

    def _features(self, contexts: Sequence[str], replies: Sequence[str]) -> np.ndarray:
        characters, bigrams = ([_presence(side, n) for side in (contexts, replies)] for n in (1, 2))
        cosines = [
            (tfidf_rows(a, self._idf) * tfidf_rows(b, self._idf)).sum(1) for a, b in (characters, bigrams)
        ]
        same_characters, same_bigrams = ((a * b).sum(1) for a, b in (characters, bigrams))
        runs = [same_bigrams > size for size in (0, 1, 3)]
        scattered = np.log1p(np.maximum(same_characters - same_bigrams, 0))
        asked, said = (a + b for a, b in zip(characters, bigrams, strict=True))
        added = said - said * asked.sign()  # the reply's n-grams that the context lacks
        topic = (self._topic_vectors(asked) * self._topic_vectors(added)).sum(1)
        sizes = (_sizes(contexts) - self._usual_size) * (_sizes(replies) - self._usual_size)
        return np.column_stack(
            [np.ones(len(sizes)), *cosines, *np.sqrt(cosines), *runs, scattered, topic, sizes]
        )

    def _topic_vectors(self, present: sparse.csr_array) -> np.ndarray:
        """(text, topic), with rows of length 1."""
        places = tfidf_rows(present, self._idf)[:, self._common] @ self._topics - self._centre @ self._topics
        return np.asarray(places / (np.linalg.norm(places, axis=1, keepdims=True) + 1e-12))


def mismatched(responses: Sequence[str]) -> list[str]:
    """The responses in a seeded order in which none keeps its place."""
    order = np.random.default_rng(0).permutation(len(responses))
    return [responses[row] for row in np.roll(order, 1)[np.argsort(order)]]


def echoes(contexts: Sequence[str], replies: Sequence[str]) -> list[str]:
    """The replies, each with a few characters overwritten by a piece of the context."""
    random, echoed = np.random.default_rng(0), []
    for context, reply in zip(contexts, replies, strict=True):
        size = int(random.integers(*ECHO_CHARS, endpoint=True))
        start, at = (random.integers(max(len(text) - size, 0) + 1) for text in (context, reply))
        echoed.append(reply[:at] + context[start : start + size] + reply[at + size :])
    return echoed


def _presence(texts: Sequence[str], n: int) -> sparse.csr_array:
    """Which n-grams each text holds: (text, bucket)."""
    return ngram_counts(texts, n, BUCKET_BITS).sign()


def _sizes(texts: Sequence[str]) -> np.ndarray:
    return np.log1p([len(text) for text in texts])


def _topics(left: sparse.csr_array, right: sparse.csr_array, centre: np.ndarray) -> np.ndarray:
    """Mixes of n-grams that go together across the two sides of a pair: (n-gram, topic).

    They are the leading eigenvectors of the sides' covariance, found by subspace iteration.
    """
    # Without it the commonest n-grams make every topic; with a higher power the rarest do.
    scale = ((left * left + right * right).mean(0) + 1e-12)[:, None] ** -0.25
    moved = np.random.default_rng(0).standard_normal((len(centre), TOPICS), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(moved)[0]
        mixes = scale * basis
        usual = centre @ mixes
        moved = scale * (left.T @ (right @ mixes - usual) + right.T @ (left @ mixes - usual))
    strengths, turns = np.linalg.eigh(basis.T @ moved)
    # A mix of negative strength sets a context apart from its own response, and would cancel the others.
    return np.asarray(mixes @ (turns * np.sqrt(np.maximum(strengths, 0))))


def _logistic(real: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    rows, labels = np.vstack([real, wrong]), np.repeat([1, 0], [len(real), len(wrong)])
    return fit_logistic(rows, labels, penalty=RIDGE)
