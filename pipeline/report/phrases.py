"""Phrases that many sentences share: the spam and slogans that vary too much for dedup."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.models.diversity import BREAK, code_points, ngrams

SEED = 6  # hanzi in the shortest phrase
MIN_ROWS = 4
MOST_SEEDS = 250
AGREEING = 0.6  # a phrase grows while this share of its occurrences go on alike
EVEN_CROWDING = 0.58  # what rows at random places come to
SHOWN = 12


class Phrase(NamedTuple):
    text: str
    rows: int
    examples: list[str]


def shared_phrases(texts: pa.Array) -> list[Phrase]:
    """The most suspect first. Only hanzi are compared, so marks and digits in between change nothing."""
    lines = pa.ListArray.from_arrays([0, len(texts)], texts)
    joined = f"\n{pc.binary_join(lines, chr(BREAK))[0].as_py()}\n"
    ends = np.cumsum(pc.utf8_length(texts).to_numpy() + 1)
    every = code_points(joined)
    places = np.flatnonzero((every - np.uint32(0x3400) < 0xA000 - 0x3400) | (every == BREAK))
    codes = every[places]
    taken = np.zeros(len(codes), np.bool_)
    found = []
    for starts in _seeds(codes):
        starts = starts[~(taken[starts] | taken[starts + SEED - 1])]
        if len(starts) < MIN_ROWS:
            continue
        typical, size = _grown(codes, starts)
        taken[(starts[:, None] + np.arange(SEED))] = True
        taken[(typical[:, None] + np.arange(size))] = True
        rows = np.unique(np.searchsorted(ends, places[typical]))
        if len(rows) >= MIN_ROWS:
            spans = (joined[places[at] : places[at + size - 1] + 1] for at in typical[:20])
            examples = [texts[rows[at]].as_py() for at in (0, len(rows) // 2)]
            found.append(
                (_suspicion(rows, size, len(texts)), Phrase(min(spans, key=len), len(rows), examples))
            )
    return [phrase for _, phrase in sorted(found, reverse=True)[:SHOWN]]


def _seeds(codes: np.ndarray) -> list[np.ndarray]:
    """Where each of the commonest n-grams starts, commonest first."""
    hashes, whole = ngrams(codes, SEED)
    starts = np.flatnonzero(whole).view(np.uint64)
    # With its place in the low bits of each hash, a plain sort does the work of a far slower argsort.
    low = np.uint64(2 ** len(codes).bit_length() - 1)
    packed = np.sort(hashes[whole] & ~low | starts)
    edges = np.flatnonzero(np.r_[True, packed[1:] ^ packed[:-1] > low, True])
    counts = np.diff(edges)
    common = np.flatnonzero(counts >= MIN_ROWS)
    common = common[np.argsort(-counts[common], kind="stable")[:MOST_SEEDS]]
    return [(packed[edges[at] : edges[at + 1]] & low).astype(np.int64) for at in common]


def _grown(codes: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, int]:
    """The starts and size of the longest phrase that most occurrences of a seed are part of."""
    size, needed = SEED, max(AGREEING * len(starts), MIN_ROWS)
    for leftward in (True, False):
        while True:
            beside = codes[starts - 1 if leftward else starts + size]
            usual = np.sort(beside)[len(beside) // 2]  # a majority always holds the middle
            if usual == BREAK or np.count_nonzero(beside == usual) < needed:
                break
            starts, size = starts[beside == usual] - leftward, size + 1
    return starts, size


def _suspicion(rows: np.ndarray, size: int, total: int) -> float:
    """Idioms are spread through a corpus, but a campaign floods a few threads, so its rows lie close."""
    crowding = np.log(total / len(rows) / np.diff(rows)).mean()
    return float(len(rows) * (size - SEED + 2) * max(crowding, EVEN_CROWDING) ** 2)
