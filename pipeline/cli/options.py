"""Options that commands share, and options derived from settings objects."""

import inspect
import typing
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from caifeng import CaifengError

Table = TypeVar("Table")
Command = TypeVar("Command", bound=Callable[..., None])

ProjectOption = Annotated[Path, typer.Option("--project", "-p", help="The project folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
SkipOption = Annotated[list[str] | None, typer.Option(help="Leave this stage out. Repeat it for more.")]
ModelOption = Annotated[
    Path | None, typer.Option(help="A folder made by `caifeng train`; else the bundled model.")
]
PairFormatOption = Annotated[
    str | None, typer.Option(help="The layout of the files, where it cannot be told.")
]
SentencesOption = Annotated[
    list[Path] | None, typer.Option(help="A file of sentences to learn from. Repeat it for more.")
]
CorpusOption = Annotated[
    Path | None, typer.Option("--project", "-p", help="Learn from this project's exported sentences.")
]
GivenOption = Annotated[
    list[Path] | None, typer.Option(help="A trained model to use, not to train again. Repeat it for more.")
]
BlendOption = Annotated[
    str | None, typer.Option(help="A weight for each file of pairs, such as 2,1,1; else their sizes.")
]
SystemOption = Annotated[
    str | None, typer.Option(help="Reply as this system, such as mmi; else as the model was trained.")
]
EncodingOption = Annotated[str | None, typer.Option(help="The encoding of text files, such as gb18030.")]


def with_flags(*settings_types: type) -> Callable[[Command], Command]:
    """Give a command a flag for each field of these dataclasses. It gets them as `**flags`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        derived = [parameter for kind in settings_types for parameter in _parameters(kind)]
        command.__signature__ = signature.replace(parameters=own + derived)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + derived}
        return command

    return add


def given(settings_type: type, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags of one dataclass that the user gave."""
    return {f.name: flags[f.name] for f in fields(settings_type) if flags.get(f.name) is not None}


def flagged(names: Iterable[str], flags: dict[str, Any]) -> str:
    """Those of these settings that the user gave, as they are typed."""
    return ", ".join(f"--{name.replace('_', '-')}" for name in sorted(names) if flags.get(name) is not None)


def split_names(words: list[str] | None) -> list[str]:
    """The values of a repeated option, each of which may hold several with commas between."""
    return [name for word in words or [] for name in word.replace("，", ",").replace(",", " ").split()]


def from_flags(settings_type: type[Table], flags: dict[str, Any], base: Table | None = None) -> Table:
    """The flags that the user gave, over `base` or the defaults."""
    try:
        return settings_type(**(vars(base) if base else {}) | given(settings_type, flags))
    except ValueError as error:
        raise CaifengError(f"{error}.") from None


def _parameters(settings_type: type) -> list[inspect.Parameter]:
    hints = typing.get_type_hints(settings_type)
    parameters = []
    for field in fields(settings_type):
        if field.metadata.get("internal"):
            continue
        hint = hints[field.name]
        if typing.get_origin(hint) is tuple:
            hint = list[typing.get_args(hint)[0]]  # type: ignore[misc]
        shown = False if field.default in (None, (), "") else str(field.default)
        names = [field.metadata["flag"]] if "flag" in field.metadata else []
        text = field.metadata.get("help")  # a retired setting has none
        option = typer.Option(*names, help=text, show_default=shown, hidden=not text)
        annotation = Annotated[hint | None, option]  # type: ignore[valid-type]
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(field.name, kind, default=None, annotation=annotation))
    return parameters
