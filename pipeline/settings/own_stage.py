"""A `[stages.NAME]` table: a user's own stage."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

Function = Callable[..., Any]
OwnStages = Mapping[str, Any] | Iterable[Function] | Function


@dataclass(frozen=True)
class OwnStage:
    function: str | Function  # FILE.py:NAME, MODULE:NAME, or the function itself
    after: str | None = None  # by default it runs last before dedup
    arguments: dict[str, Any] = field(default_factory=dict)
    folder: Path = Path()  # where the file or the module is looked for
    version: str = ""  # of a function given as itself, once a run has worked it out

    def __post_init__(self) -> None:
        named = isinstance(self.function, str) and re.fullmatch(r".+\.py:\w+|[\w.]+[.:]\w+", self.function)
        if not (named or callable(self.function)):
            raise ValueError('function must name a file or a module and a function, as in "mine.py:no_cake"')
        if not isinstance(self.after, str | None):
            raise ValueError('after must be the name of a stage, such as "length"')

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a table, whose other keys are the arguments, or from a function alone."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            return cls(given)
        arguments = dict(given)
        return cls(arguments.pop("function", ""), arguments.pop("after", None), arguments)


def own_stages(given: OwnStages) -> dict[str, OwnStage]:
    """By name. Functions that are given without names go by their own."""
    if not isinstance(given, Mapping):
        functions = [given] if callable(given) else list(given)
        given = {_name(function): function for function in functions}
        if len(given) < len(functions):
            raise ValueError('two stages have one name. Give them as a dict: {"name": function}')
    stages = {}
    for name, stage in given.items():
        if not re.fullmatch(r"\w[\w-]{0,59}", name):
            raise ValueError(f"the stage name {name!r} must be up to 60 letters, digits, - and _")
        try:
            stages[name] = OwnStage.of(stage)
        except ValueError as error:
            raise ValueError(f"[stages.{name}] {error}") from None
    return stages


def _name(function: Function) -> str:
    named = getattr(function, "func", function)  # of a partial
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")
