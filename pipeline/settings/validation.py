"""Settings objects from what a user wrote."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, TypeVar, get_origin

Table = TypeVar("Table")


def suggest(wrong: str, known: Iterable[str]) -> str:
    """What to write in place of a `wrong` name."""
    known = list(known)
    close = get_close_matches(wrong, known, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def build(kind: type[Table], values: Mapping[str, Any]) -> Table:
    """The dataclass `kind`, with these values. An unknown key or a bad value raises ValueError."""
    if not values:
        with suppress(TypeError):  # a key is needed, which is named below
            return kind()
    from pydantic import TypeAdapter, ValidationError  # it is slow to import, and most runs set nothing

    types = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    checked = {}
    for key, value in values.items():
        if key not in types:
            raise ValueError(f"{key} is not a setting. {suggest(key, types)}")
        if isinstance(value, bool) and types[key] not in (bool, bool | None):
            raise ValueError(f"{key} cannot be {str(value).lower()}")
        checked[key] = _as_texts(value) if get_origin(types[key]) is tuple else value
    try:
        return TypeAdapter(kind).validate_python(checked)
    except ValidationError as errors:
        error = errors.errors()[0]
        if error["type"] == "value_error":
            raise error["ctx"]["error"] from None
        problem = " is needed" if error["type"] == "missing" else f": {error['msg'].lower()}"
        raise ValueError(f"{error['loc'][0]}{problem}") from None


def object_of(kind: type[Table], given: Any) -> Table:
    """`given` if it is a `kind` already, else one built from a dict, or the default one for None."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping | None):
        raise ValueError(
            f"must be a {kind.__name__} or a table of its settings, not a {type(given).__name__}"
        )
    return build(kind, given or {})


def sentence(message: object) -> str:
    """The message with a closing mark."""
    return str(message) if str(message).endswith((".", "?")) else f"{message}."


def _as_texts(value: Any) -> list[Any]:
    """One value stands for a list of one, and a number for its digits."""
    return [
        str(one) if type(one) is int else one for one in (value if type(value) in (list, tuple) else [value])
    ]
