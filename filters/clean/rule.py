"""What a rule is made of. Patterns are RE2's, which runs in linear time but cannot look around."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.cues import Cue


class Rewrite(NamedTuple):
    """`change` must leave a row alone if it holds none of `cues`, since such rows are never shown to it."""

    name: str
    cues: list[Cue]
    change: Callable[[pa.Array], pa.Array]
    unless: str = ""  # rows that match this are left as they are


class Rejection(NamedTuple):
    """Reject rows that match `pattern`, which must not match without one of `cues`."""

    reason: str
    cues: list[Cue]
    pattern: str
    private: bool = False  # then what matched is not repeated as the detail
    unless: str = ""  # rows that match this are kept
    also: Sequence[Cue] = ()  # if given, it cannot match without one of these either

    def search(self, texts: pa.Array) -> tuple[np.ndarray, list[str] | None]:
        """Which rows match, and the phrase in each of these."""
        found = np.asarray(pc.match_substring_regex(texts, self.pattern)).copy()
        if self.unless and found.any():
            found[found] = ~np.asarray(pc.match_substring_regex(texts.filter(found), self.unless))
        if self.private or not found.any():
            return found, None
        return found, pc.extract_regex(texts.filter(found), f"(?P<phrase>{self.pattern})").field(
            0
        ).to_pylist()


def replace(pattern: str, replacement: str = "") -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pc.replace_substring_regex(texts, pattern, replacement)


def replace_twice(pattern: str, replacement: str) -> Callable[[pa.Array], pa.Array]:
    """For a pattern that matches its neighbours too, and so passes over the next match if they share one."""
    once = replace(pattern, replacement)
    return lambda texts: once(once(texts))


def replace_in_python(
    pattern: str, replacement: str | Callable[[re.Match[str]], str]
) -> Callable[[pa.Array], pa.Array]:
    """For rare rows that need Python's `re`, or whose replacement has to be worked out."""
    return row_by_row(lambda text: re.sub(pattern, replacement, text))


def row_by_row(change: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pa.array(map(change, texts.to_pylist()), texts.type)


def any_of(spaced: str) -> str:
    """A pattern for any of these space-separated patterns."""
    return f"(?:{'|'.join(spaced.split())})"
