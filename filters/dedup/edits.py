"""Find keys one character away from a reference. In short sentences, bigram similarity misses these."""

import numpy as np

from caifeng.filters.codepoints import CodePoints, kernel

SHORT_KEY = 5  # a reference whose key is at most this long matches only an equal key
END = 3  # characters. One edit of a longer key leaves this many intact at its start or at its end


def one_edit_apart(keys: CodePoints, references: CodePoints) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a key and a reference that are equal or one edit apart. Equal pairs come first."""
    found = []
    for own, wanted in zip(_ends(*keys), _ends(*references), strict=True):
        order = np.argsort(wanted, kind="stable")
        lows, highs = (wanted[order].searchsorted(own, side) for side in ("left", "right"))
        found.append(_pairs(*keys, *references, order, lows, highs))
    edits, rows, others = np.concatenate(found).T
    order = np.lexsort((others, edits))
    return rows[order], others[order]


@kernel
def _ends(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each key's first characters as one number, and its last characters as another."""
    ends = np.zeros((2, len(offsets) - 1), np.int64)
    for row in range(len(offsets) - 1):
        for at in range(min(END, offsets[row + 1] - offsets[row])):
            ends[0, row] = ends[0, row] << 21 | codes[offsets[row] + at]
            ends[1, row] = ends[1, row] << 21 | codes[offsets[row + 1] - 1 - at]
    return ends


@kernel
def _pairs(
    codes: np.ndarray,
    offsets: np.ndarray,
    reference_codes: np.ndarray,
    reference_offsets: np.ndarray,
    order: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> np.ndarray:
    """Check each key against `order[low:high]`, up to its first equal. Returns (edits, key, reference)."""
    found = []
    for row in range(len(lows)):
        key = codes[offsets[row] : offsets[row + 1]]
        for other in order[lows[row] : highs[row]]:
            start, stop = reference_offsets[other], reference_offsets[other + 1]
            allowed = int(stop - start > SHORT_KEY)
            if abs(stop - start - len(key)) > allowed:
                continue
            edits = _differing(key, reference_codes[start:stop])
            if edits <= allowed:
                found.extend([edits, row, other])
            if edits == 0:
                break
    return np.array(found, np.int64).reshape(-1, 3)


@kernel
def _differing(first: np.ndarray, second: np.ndarray) -> int:
    """How many characters of the longer key lie between the start and the end that both share."""
    shorter, head, tail = min(len(first), len(second)), 0, 0
    while head < shorter and first[head] == second[head]:
        head += 1
    while head + tail < shorter and first[-1 - tail] == second[-1 - tail]:
        tail += 1
    return max(len(first), len(second)) - head - tail
