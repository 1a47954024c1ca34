"""caifeng.toml. Its tables and defaults derive from the objects that use them."""

import inspect
import json
import tomllib
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.dedup import Dedup
from caifeng.filters.length import Length
from caifeng.filters.likes import Likes
from caifeng.filters.toxicity import Toxicity
from caifeng.pipeline.export.options import Export
from caifeng.pipeline.stages.backtranslate import Backtranslate

Table = TypeVar("Table")


@dataclass(frozen=True, kw_only=True)
class Settings:
    workers: int = field(default=0, metadata={"help": "Threads; 0 is one for each core, up to 8."})
    likes: Likes = field(default_factory=Likes)
    clean: Clean = field(default_factory=Clean)
    length: Length = field(default_factory=Length)
    toxicity: Toxicity = field(default_factory=Toxicity)
    dedup: Dedup = field(default_factory=Dedup)
    backtranslate: Backtranslate = field(default_factory=Backtranslate)
    export: Export = field(default_factory=Export)
    licences: dict[str, str] = field(default_factory=dict)  # by source, for the dataset card
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.workers < 0:
            raise ValueError("workers cannot be negative")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a settings file. Paths in it are relative to its folder."""
        try:
            content = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError:
            raise CaifengError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise CaifengError(f"{path} is not valid TOML: {error}.") from None
        content = {key: value for key, value in content.items() if value != {} or not hasattr(cls(), key)}
        settings = build(cls, content, f"{path}: ")
        if settings.sources:
            from caifeng.pipeline.crawl import check_sources

            check_sources(settings.sources)
        return settings.anchored(path.parent)

    def anchored(self, folder: Path) -> Self:
        """A copy whose paths start from `folder`, and which holds no loaded model."""
        return replace(self, **{name: _anchored(table, folder) for name, table in self.tables()})

    def tables(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in vars(self).items() if is_dataclass(value)]

    def changed(self, stage: str, values: dict[str, Any]) -> Self:
        table = getattr(self, stage)
        known = {field.name: getattr(table, field.name) for field in fields(table)}
        return replace(self, **{stage: build(type(table), known | values)}) if values else self


def build(kind: type[Table], values: dict[str, Any], where: str = "") -> Table:
    """A settings object from what a user wrote. Unknown keys and bad values are errors."""
    if not values:
        return kind()
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(values, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        key, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unexpected_keyword_argument":
            raise CaifengError(f"{where}{key} is not a setting. docs/settings.md lists them all.") from None
        raise CaifengError(f"{where}{key}{key and ': '}{cause}.") from None


def _anchored(table: Any, folder: Path) -> Any:
    paths = {name: folder / value for name, value in vars(table).items() if isinstance(value, Path)}
    # This one may be a name on the Hub too, so it is no Path.
    if (name := vars(table).get("second_opinion")) and (folder / name).is_dir():
        table = replace(table, second_opinion=str((folder / name).resolve()))
    return replace(table, **paths)


def template() -> str:
    """Every stage setting, commented out at its default."""
    defaults = Settings()
    lines = ["# Settings of a caifeng project. A commented line shows a default.", "", *_commented(defaults)]
    for name, table in defaults.tables():
        summary = inspect.cleandoc(table.__doc__).splitlines()[0]
        lines += ["", f"[{name}]  # {summary}", *_commented(table)]
    lines += ["", "[licences]  # The terms of each source, for the dataset card.", '# "my.csv" = "CC BY 4.0"']
    return "\n".join(lines) + "\n"


def _commented(table: Any) -> list[str]:
    return [
        f"# {field.name} = {json.dumps('...' if field.default is None else field.default)}  # {text}"
        for field in fields(table)
        if (text := field.metadata.get("help"))
    ]
