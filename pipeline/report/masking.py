"""Make every string of the findings fit to show, so that no field can be forgotten."""

import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import pyarrow as pa

from caifeng.filters.clean import mask

Value = TypeVar("Value")

MOST_CHARS = 140
UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def masked(value: Value) -> Value:
    """`value` with each string in its lists and named tuples on one line, masked, and only then cut."""
    texts: list[str] = []
    _each(value, texts.append)
    # One call for all, since compiling the patterns costs more than matching them.
    hidden = mask(pa.array([" ".join(UNSEEN.sub("", text).split()) for text in texts], pa.large_string()))
    shown = (text if len(text) <= MOST_CHARS else text[:MOST_CHARS] + "…" for text in hidden.to_pylist())
    return cast(Value, _each(value, lambda _: next(shown)))


def _each(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_each(item, change) for item in value]
    if isinstance(value, tuple):
        return type(value)(*(_each(item, change) for item in value))
    if isinstance(value, int | float | None):
        return value
    raise TypeError(f"a {type(value).__name__} in the findings would go unmasked")
