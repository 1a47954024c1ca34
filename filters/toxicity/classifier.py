"""The classifier: a linear model on hashed character n-grams, plus a one-layer convolution.

The convolution is linear in each character, so it is worked out once for the whole vocabulary, and scoring
only adds rows of small integers. That makes it quick, and a row's score the same in any batch.
"""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from caifeng import CaifengError
from caifeng.filters.codepoints import CodePoints, kernel
from caifeng.filters.toxicity.folding import DATA
from caifeng.filters.toxicity.lexicon import Tag

WEIGHTS = DATA / "classifier.safetensors"
WAY_OUT = "Name a file written by `caifeng train-toxicity`."

SLOTS = 1 << 19
VOCABULARY = 4096  # 0 pads a row, 1 is any other character
TAPS = 5
TAGS = len(Tag)
TAG_TAPS = 3  # two characters apart
CHANNELS = 128
HIDDEN = 32
PIECE = 160  # a longer row is scored in pieces

SHAPES = {
    "ngrams": (SLOTS,),
    "tokens": (0x10000,),
    "embeddings": (VOCABULARY, 64),
    "taps": (64, TAPS * CHANNELS),
    "tag_taps": (TAGS, TAG_TAPS * CHANNELS),
    "channel_bias": (CHANNELS,),
    "hidden": (CHANNELS + 1, HIDDEN),  # the last row weighs the log of the length
    "hidden_bias": (HIDDEN,),
    "output": (HIDDEN,),
    "bias": (1,),
}


def model_bytes(path: Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CaifengError(f"{path} cannot be read: {error.strerror}. {WAY_OUT}") from error


def read_weights(path: Path) -> dict[str, np.ndarray]:
    try:
        weights = load(model_bytes(path))
    except (SafetensorError, KeyError) as error:  # KeyError: a type that NumPy lacks
        raise CaifengError(f"{path} is not a toxicity model. {WAY_OUT}") from error
    if {name: array.shape for name, array in weights.items()} != SHAPES or weights[
        "tokens"
    ].max() >= VOCABULARY:
        raise CaifengError(f"{path} is not a toxicity model of this version. {WAY_OUT}")
    return weights


class Classifier:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._real = real = {name: array.astype(np.float32) for name, array in weights.items()}
        self._tokens = weights["tokens"].astype(np.uint16)
        table = (real["embeddings"] @ real["taps"]).reshape(-1, CHANNELS)
        before, at, after = np.split(real["tag_taps"], TAG_TAPS, axis=1)
        tag_table = (before[:, None, None] + at[:, None] + after + real["channel_bias"]).reshape(-1, CHANNELS)
        hidden = real["hidden"][:CHANNELS].T
        # Bytes keep the table in the processor's cache. No channel passes 16 bits, and no hidden sum 32.
        unit = max(table.max() / 127, table.min() / -127, np.abs(tag_table).max() / 2000)
        hidden_unit = np.abs(hidden).max() / 4000
        self._tables = _integers(table, unit, np.int8), _integers(tag_table, unit, np.int16)
        self._hidden, self._hidden_unit = _integers(hidden, hidden_unit, np.int16), unit * hidden_unit
        lengths = np.log1p(np.arange(PIECE + 1, dtype=np.float32))
        self._length_bias = real["hidden_bias"] + lengths[:, None] * real["hidden"][CHANNELS]

    def logits(self, text: CodePoints, tags: np.ndarray) -> np.ndarray:
        """The log-odds that each row is toxic: those of its worst piece."""
        parts, firsts = pieces(text)
        return np.maximum.reduceat(self.piece_logits(parts, tags), firsts)

    def piece_logits(self, parts: CodePoints, tags: np.ndarray) -> np.ndarray:
        real, sizes = self._real, np.diff(parts.offsets)
        pooled = np.zeros((len(sizes), CHANNELS), np.int16)  # starting from zero is the ReLU
        _pool(*parts, tags, self._tokens, *self._tables, np.zeros((2, PIECE + TAPS), np.uint16), pooled)
        hidden = np.empty((len(sizes), HIDDEN), np.float32)
        _head(pooled, self._hidden, hidden)
        hidden *= self._hidden_unit
        hidden += self._length_bias[sizes]
        np.maximum(hidden, 0, out=hidden)
        hidden *= real["output"]
        logits: np.ndarray = hidden.sum(axis=1) + real["bias"]
        _add_ngrams(ngram_slots(parts), parts.offsets, real["ngrams"], ngram_scale(parts), logits)
        return logits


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


def ngram_slots(text: CodePoints) -> np.ndarray:
    """For each character, the slots of the 1-, 2- and 3-gram that end in it. A repeat gets slot 0."""
    slots = np.empty((len(text.codes), 3), np.uint32)
    _hash(*text, np.zeros(4096, np.int64), slots)
    return slots


def ngram_scale(text: CodePoints) -> np.ndarray:
    return np.asarray(1 / np.sqrt(np.diff(text.offsets) + 8))


@kernel
def _hash(codes: np.ndarray, offsets: np.ndarray, seen: np.ndarray, slots: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        one = two = 1
        for at in range(offsets[row], offsets[row + 1]):
            code = int(codes[at]) & 0x1FFFFF  # the mask widens it to 64 bits
            one, two, three = code, (one * 1_000_003 + code) & 0x7FFFFFFF, (two * 999_331 + code) & 0x7FFFFFFF
            for size, mixed in enumerate((one, two * 2_654_435_761 >> 13, three * 2_246_822_519 >> 13)):
                slot = mixed & (SLOTS - 1)
                stamp, place = row * SLOTS + slot, slot & (len(seen) - 1)
                slots[at, size] = 0 if seen[place] == stamp else slot
                seen[place] = stamp


@kernel
def _add_ngrams(
    slots: np.ndarray, offsets: np.ndarray, weights: np.ndarray, scale: np.ndarray, logits: np.ndarray
) -> None:
    for row in range(len(logits)):
        total = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            total += weights[slots[at, 0]] + weights[slots[at, 1]] + weights[slots[at, 2]]
        logits[row] += total * scale[row]


@kernel
def _pool(
    codes: np.ndarray,
    offsets: np.ndarray,
    tags: np.ndarray,
    tokens: np.ndarray,
    table: np.ndarray,  # (vocabulary * taps, channels)
    tag_table: np.ndarray,  # (tags ** tag taps, channels)
    window: np.ndarray,  # a row's tokens and tags, with two zeros on each side
    pooled: np.ndarray,  # (rows, channels)
) -> None:
    for row in range(len(pooled)):
        size = offsets[row + 1] - offsets[row]
        for at in range(size + 2):
            window[0, at + 2] = tokens[min(codes[offsets[row] + at], 0xFFFF)] * TAPS if at < size else 0
            window[1, at + 2] = tags[offsets[row] + at] if at < size else 0
        for at in range(size):
            a, b, c = window[0, at], np.uint16(window[0, at + 1] + 1), np.uint16(window[0, at + 2] + 2)
            d, e = np.uint16(window[0, at + 3] + 3), np.uint16(window[0, at + 4] + 4)
            tag = np.uint16((window[1, at] * TAGS + window[1, at + 2]) * TAGS + window[1, at + 4])
            for j in range(pooled.shape[1]):
                total = (
                    table[a, j] + table[b, j] + table[c, j] + table[d, j] + table[e, j] + tag_table[tag, j]
                )
                pooled[row, j] = max(pooled[row, j], np.int16(total))


@kernel
def _head(pooled: np.ndarray, weights: np.ndarray, hidden: np.ndarray) -> None:
    """`pooled @ weights.T` in integers, for which NumPy has no quick way."""
    for row in range(len(pooled)):
        for k in range(len(weights)):
            total = 0
            for j in range(pooled.shape[1]):
                total += pooled[row, j] * weights[k, j]
            hidden[row, k] = np.int32(total)
