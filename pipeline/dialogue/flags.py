"""Settings as the user gave them: by name, with None or nothing for one that was not given."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from caifeng import CaifengError

Flags = Mapping[str, Any]
Options = TypeVar("Options")


def overridden(base: Options, flags: Flags) -> Options:
    """The dataclass `base`, with those of its fields changed that were given."""
    given = {name: flags[name] for name in vars(base) if flags.get(name) is not None}
    try:
        return type(base)(**vars(base) | given)
    except ValueError as error:
        raise CaifengError(f"{error}.") from None


def flagged(names: Iterable[str], flags: Flags) -> str:
    """Those of these settings that were given, as they are typed on the command line."""
    return ", ".join(f"--{name.replace('_', '-')}" for name in sorted(names) if flags.get(name) is not None)
