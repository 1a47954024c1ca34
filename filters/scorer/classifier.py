"""The classifier: a linear model on hashed character n-grams, plus a one-layer convolution.

The convolution is linear in each character, so it is worked out once for the whole vocabulary, and scoring
only adds rows of small integers. That makes it quick, and a row's score the same in any batch.
"""

from typing import NamedTuple

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.scorer.ngrams import SLOTS, add_ngrams, ngram_scale, ngram_slots

VOCABULARY = 4096  # 0 pads a row, 1 is any other character
TAPS = 5
TAG_TAPS = 3  # two characters apart
CHANNELS = 128
HIDDEN = 32
PIECE = 160  # a longer row is scored in pieces
MEAN_GAIN = 4  # a channel's mean is multiplied by this, so that rounding it loses little


class Convolution(NamedTuple):
    """What each input adds to the channels at one place in a row."""

    tokens: np.ndarray  # the token of each code point
    by_token: np.ndarray  # (vocabulary * taps, channels)
    tags: int
    by_tags: np.ndarray  # (tags ** tag taps, channels)
    pairs: np.ndarray  # the pair of each 2-gram's slot
    by_pair: np.ndarray  # (pairs, channels)


class Head(NamedTuple):
    hidden: np.ndarray  # (hidden, 2 * channels), in integers
    unit: np.float32  # what 1 stands for in a sum of `hidden`
    by_length: np.ndarray  # (piece + 1, hidden)
    outputs: np.ndarray  # (hidden, 1 + reasons)
    biases: np.ndarray


class Classifier:
    """Scores text with one set of weights. Its logits are (rows, 1 + reasons): first the log-odds that the
    row should be dropped, then, if the model gives reasons, the softmax logits of why."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        real = {name: array.astype(np.float32) for name, array in weights.items()}
        self._ngrams = real["ngrams"]

        by_token = (real["embeddings"] @ real["taps"]).reshape(-1, CHANNELS)
        by_pair = real["pair_embeddings"] @ real["pair_taps"]
        before, at, after = np.split(real["tag_taps"], TAG_TAPS, axis=1)
        by_tags = (before[:, None, None] + at[:, None] + after + real["channel_bias"]).reshape(-1, CHANNELS)
        # Bytes keep the tables in the processor's cache. No channel passes 16 bits, and no hidden sum 32.
        unit = max(_largest(by_token) / 127, _largest(by_pair) / 127, _largest(by_tags) / 2000)
        pairs = np.ones(SLOTS, np.uint16)
        pairs[weights["pair_slots"]] = 2 + np.arange(len(weights["pair_slots"]))
        pairs[0] = 0
        self._convolution = Convolution(
            tokens=weights["tokens"].astype(np.uint16),
            by_token=_integers(by_token, unit, np.int8),
            tags=len(at),
            by_tags=_integers(by_tags, unit, np.int16),
            pairs=pairs,
            by_pair=_integers(by_pair, unit, np.int8),
        )

        hidden = np.vstack([real["hidden"][:CHANNELS], real["hidden_means"]]).T
        hidden_unit = _largest(hidden) / 1200
        lengths = np.log1p(np.arange(PIECE + 1, dtype=np.float32))
        self._head = Head(
            hidden=_integers(hidden, hidden_unit, np.int16),
            unit=np.float32(unit * hidden_unit),
            by_length=real["hidden_bias"] + lengths[:, None] * real["hidden"][CHANNELS],
            outputs=np.column_stack([real["output"], real["reasons"]]),
            biases=np.append(real["bias"], real["reason_bias"]),
        )

    def logits(self, text: CodePoints, tags: np.ndarray | None = None) -> np.ndarray:
        """Each row's logits, which are those of its worst piece. `tags` has one for each character."""
        parts, firsts = pieces(text)
        logits = self.piece_logits(parts, tags)
        if len(logits) == len(firsts):
            return logits
        rows = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(logits)))
        return np.asarray(logits[np.lexsort((-logits[:, 0], rows))[firsts]])

    def piece_logits(self, parts: CodePoints, tags: np.ndarray | None = None) -> np.ndarray:
        if tags is None:
            tags = np.zeros(len(parts.codes), np.uint8)
        slots = ngram_slots(parts)
        pooled = _pool(*parts, tags, slots, self._convolution)
        logits = _apply_head(pooled, np.diff(parts.offsets), self._head)
        add_ngrams(slots, parts.offsets, self._ngrams, ngram_scale(parts), logits[:, 0])
        return logits


def _largest(values: np.ndarray) -> float:
    return float(max(values.max(), -values.min()))


def _integers(values: np.ndarray, unit: float, kind: type) -> np.ndarray:
    scaled = values / unit
    return np.asarray(np.rint(scaled, out=scaled), kind, order="C")


def pieces(text: CodePoints) -> tuple[CodePoints, np.ndarray]:
    """The rows cut evenly into at most `PIECE` characters, and the number of each row's first piece."""
    sizes = np.diff(text.offsets)
    if sizes.max(initial=0) <= PIECE:
        return text, np.arange(len(sizes))
    counts = np.maximum(1, -(-sizes // PIECE))
    firsts = np.cumsum(counts) - counts
    rows = np.repeat(np.arange(len(sizes)), counts)
    starts = text.offsets[rows] + sizes[rows] * (np.arange(len(rows)) - firsts[rows]) // counts[rows]
    return CodePoints(text.codes, np.append(starts, text.offsets[-1])), firsts


@kernel
def _pool(
    codes: np.ndarray, offsets: np.ndarray, tags: np.ndarray, slots: np.ndarray, layer: Convolution
) -> np.ndarray:
    """(rows, 2 * channels): each channel's highest value in the row after a ReLU, then its mean."""
    tokens, by_token, tag_count, by_tags, pairs, by_pair = layer
    pooled = np.empty((len(offsets) - 1, 2 * CHANNELS), np.int16)
    window = np.zeros((3, PIECE + TAPS), np.uint16)  # a row's tokens, tags and pairs, after two zeros
    highest, sums = np.empty(CHANNELS, np.int16), np.empty(CHANNELS, np.int32)
    for row in range(len(pooled)):
        first, size = offsets[row], offsets[row + 1] - offsets[row]
        for at in range(size):
            window[0, at + 2] = tokens[min(codes[first + at], 0xFFFF)] * TAPS
            window[1, at + 2] = tags[first + at]
            window[2, at + 2] = pairs[slots[first + at, 1]]
        window[:, size + 2 : size + 4] = 0
        highest[:], sums[:] = 0, 0
        for at in range(size):
            a, b, c = window[0, at], np.uint16(window[0, at + 1] + 1), np.uint16(window[0, at + 2] + 2)
            d, e = np.uint16(window[0, at + 3] + 3), np.uint16(window[0, at + 4] + 4)
            tag = np.uint16((window[1, at] * tag_count + window[1, at + 2]) * tag_count + window[1, at + 4])
            pair = window[2, at + 2]
            for j in range(by_token.shape[1]):
                total = by_token[a, j] + by_token[b, j] + by_token[c, j] + by_token[d, j] + by_token[e, j]
                value = max(np.int16(total + by_tags[tag, j] + by_pair[pair, j]), np.int16(0))
                highest[j] = max(highest[j], value)
                sums[j] += value
        scale = np.float32(MEAN_GAIN / max(size, 1))
        for j in range(CHANNELS):
            pooled[row, j] = highest[j]
            pooled[row, CHANNELS + j] = np.int16(np.float32(sums[j]) * scale + np.float32(0.5))
    return pooled


@kernel
def _apply_head(pooled: np.ndarray, sizes: np.ndarray, head: Head) -> np.ndarray:
    """Two dense layers. NumPy has no quick integer product, and its float one varies with the batch."""
    weights, unit, by_length, outputs, biases = head
    logits = np.zeros((len(pooled), len(biases)), np.float32) + biases
    hidden = np.empty(HIDDEN, np.float32)
    for row in range(len(pooled)):
        for k in range(HIDDEN):
            total = 0
            for j in range(pooled.shape[1]):
                total += pooled[row, j] * weights[k, j]
            hidden[k] = max(np.float32(np.int32(total)) * unit + by_length[sizes[row], k], np.float32(0))
        for output in range(len(biases)):
            logit = np.float32(0)
            for k in range(HIDDEN):
                logit += hidden[k] * outputs[k, output]
            logits[row, output] += logit
    return np.asarray(logits)
