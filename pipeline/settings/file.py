"""caifeng.toml: its template, reading it, and saving a setting in it."""

import inspect
import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomlkit

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.pipeline.settings.settings import Settings
from caifeng.pipeline.settings.sources import check_sources
from caifeng.pipeline.settings.validation import sentence

EXAMPLES = """
[licences]  # The terms of each source, for the dataset card.
# "my.csv" = "CC BY 4.0"

# [mix]  # Shares of the export, by source or kind. All other rows share what is left.
# films = 0.25

# [per_source.films]  # One source's own likes, length and quality settings.
# length.max = 60

# [stages.no_cake]  # A stage of your own.
# function = "mine.py:no_cake"
"""


def template() -> str:
    """Every stage setting, commented out at its default."""
    defaults = Settings()
    lines = ["# Settings of a caifeng project. A commented line shows a default.", "", *_commented(defaults)]
    for name, table in defaults.tables():
        summary = inspect.cleandoc(table.__doc__).splitlines()[0]
        lines += ["", f"[{name}]  # {summary}", *_commented(table)]
    return "\n".join([*lines, EXAMPLES])


def _commented(table: Any) -> list[str]:
    return [
        f"# {field.name} = {json.dumps('...' if field.default is None else field.default)}  # {text}"
        for field in fields(table)
        if (text := field.metadata.get("help"))
    ]


def load(path: Path) -> Settings:
    """Paths in the file are relative to its folder."""
    return parse(_text(path), path)


def parse(text: str, path: Path) -> Settings:
    try:
        settings = Settings.of(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise CaifengError(f"{path} is not valid TOML: {error}.") from None
    except ValueError as error:
        raise CaifengError(f"{path}: {sentence(error)}") from None
    check_sources(settings.sources)
    return settings.anchored(path.parent)


def edited(path: Path, table: Sequence[str], values: Mapping[str, Any]) -> str:
    """The file's text with these values in the table that has this dotted name. Comments stay."""
    document = tomlkit.parse(_text(path) if path.exists() else template())
    place: Any = document
    for depth, name in enumerate(table, 1):
        if name not in place:
            place[name] = tomlkit.table(is_super_table=depth < len(table))
        place = place[name]
    for key, value in values.items():
        place[key] = _as_written(key, value, path.parent)
    return tomlkit.dumps(document)


def write(path: Path, text: str) -> None:
    with replacing(path.resolve(), durable=True) as file:  # a link to a shared file stays a link
        file.write(text.encode())


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CaifengError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def _as_written(key: str, value: Any, folder: Path) -> Any:
    """A path that starts from the current folder is made to start from the file's."""
    if isinstance(value, list | tuple):
        return [_as_written(key, one, folder) for one in value]
    if key == "second_opinion" and Path(value).is_dir():
        value = Path(value)
    if not isinstance(value, Path):
        return value
    if value.is_absolute() or (value.name == "bundled" and not value.exists()):
        return value.as_posix()
    if value.resolve().drive != folder.resolve().drive:
        return value.resolve().as_posix()
    return Path(os.path.relpath(value.resolve(), folder.resolve())).as_posix()
