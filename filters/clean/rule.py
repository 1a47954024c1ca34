"""What a rule is made of. Patterns are RE2's, which runs in linear time but cannot look around."""

from collections.abc import Callable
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

    def search(self, texts: pa.Array) -> tuple[np.ndarray, list[str] | None]:
        """Which rows match, and the phrase in each of these."""
        if self.private:
            return np.asarray(pc.match_substring_regex(texts, self.pattern)), None
        phrases = pc.extract_regex(texts, f"(?P<phrase>{self.pattern})")
        return np.asarray(phrases.is_valid()), phrases.drop_null().field(0).to_pylist()


def replace(pattern: str, replacement: str = "") -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pc.replace_substring_regex(texts, pattern, replacement)


def any_of(spaced: str) -> str:
    """A pattern for any of these space-separated patterns."""
    return f"(?:{'|'.join(spaced.split())})"
