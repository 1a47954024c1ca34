"""All the settings of a project. Each table is the object that uses it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Self

from caifeng.filters.clean import Clean
from caifeng.filters.dedup import Dedup
from caifeng.filters.length import Length
from caifeng.filters.likes import Likes
from caifeng.filters.quality import Quality
from caifeng.filters.toxicity import Toxicity
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.settings.decontaminate import Decontaminate
from caifeng.pipeline.settings.export import Export, check_mix
from caifeng.pipeline.settings.judge import JudgeOptions
from caifeng.pipeline.settings.own_stage import OwnStage, OwnStages, own_stages
from caifeng.pipeline.settings.validation import object_of, suggest

PER_SOURCE = ("likes", "length", "quality")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each table may also be given as a dict of its keys."""

    workers: int = field(default=0, metadata={"help": "Threads; 0 is one for each core, up to 8."})
    likes: Likes = field(default_factory=Likes)
    clean: Clean = field(default_factory=Clean)
    length: Length = field(default_factory=Length)
    toxicity: Toxicity = field(default_factory=Toxicity)
    quality: Quality = field(default_factory=Quality)
    decontaminate: Decontaminate = field(default_factory=Decontaminate)
    dedup: Dedup = field(default_factory=Dedup)
    backtranslate: Backtranslate = field(default_factory=Backtranslate)
    judge: JudgeOptions = field(default_factory=JudgeOptions)
    export: Export = field(default_factory=Export)
    mix: dict[str, float] = field(default_factory=dict)  # each source's or kind's share of the export
    per_source: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)  # source, table, key
    stages: dict[str, OwnStage] = field(default_factory=dict)
    licences: dict[str, str] = field(default_factory=dict)  # by source, for the dataset card
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)  # those to crawl

    def __post_init__(self) -> None:
        if type(self.workers) is not int or self.workers < 0:
            raise ValueError("workers must be a whole number, 0 or more")
        for one in fields(self):
            value = getattr(self, one.name)
            if is_dataclass(one.type) and isinstance(one.type, type):
                object.__setattr__(self, one.name, _table(one.name, one.type, value))
        object.__setattr__(self, "stages", own_stages(self.stages))
        check_mix(self.mix)
        _check_entries("licences", self.licences, str, '"my.csv" = "CC BY 4.0"')
        _check_entries("sources", self.sources, Mapping, "[sources.NAME]")
        _check_entries("per_source", self.per_source, Mapping, "[per_source.NAME]")
        for source in self.per_source:
            self._tables_of(source)

    @classmethod
    def of(cls, given: "Settings | Mapping[str, Any] | None") -> "Settings":
        """From a dict shaped like caifeng.toml, or from nothing."""
        if isinstance(given, Settings):
            return given
        if not isinstance(given := given or {}, Mapping):
            raise ValueError(f"settings must be a Settings or a dict, not a {type(given).__name__}")
        known = [one.name for one in fields(cls)]
        for key in given:
            if key not in known:
                raise ValueError(f"{key} is not a setting. {suggest(key, known)}")
        return cls(**given)

    def tables(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in vars(self).items() if is_dataclass(value)]

    def changed(self, table: str, values: Mapping[str, Any]) -> Self:
        """A copy with these values in one table."""
        tables: dict[str, Any] = {table: _fields(getattr(self, table)) | dict(values)}
        return replace(self, **tables) if values else self

    def with_stages(self, stages: OwnStages) -> Self:
        return replace(self, stages=self.stages | own_stages(stages))

    def for_source(self, source: str) -> Self:
        """The settings that apply to the rows of this source."""
        return replace(self, per_source={}, **self._tables_of(source))

    def anchored(self, folder: Path) -> Self:
        """A copy whose paths start from `folder`, and which holds no loaded model."""
        tables = {name: _anchored(table, folder) for name, table in self.tables()}
        stages = {name: _anchored(stage, folder) for name, stage in self.stages.items()}
        return replace(self, stages=stages, **tables)

    def _tables_of(self, source: str) -> dict[str, Any]:
        tables = {}
        for name, values in self.per_source.get(source, {}).items():
            where = f"per_source.{source}"
            if name not in PER_SOURCE or not isinstance(values, Mapping) or "model" in values:
                raise ValueError(
                    f"[{where}] cannot set {name} that way. It takes the thresholds of "
                    f"{', '.join(PER_SOURCE)}, as in length.max = 60"
                )
            usual = getattr(self, name)
            tables[name] = _table(f"{where}.{name}", type(usual), _fields(usual) | dict(values))
        return tables


def _fields(table: Any) -> dict[str, Any]:
    return {one.name: getattr(table, one.name) for one in fields(table)}


def _table(name: str, kind: type, values: Any) -> Any:
    try:
        return object_of(kind, values)
    except ValueError as error:
        raise ValueError(f"[{name}] {error}") from None


def _check_entries(name: str, entries: Any, kind: type, example: str) -> None:
    if not (isinstance(entries, Mapping) and all(isinstance(entry, kind) for entry in entries.values())):
        raise ValueError(f"each entry of {name} must be written as {example}")


def _anchored(table: Any, folder: Path) -> Any:
    paths: dict[str, Any] = {}
    for name, value in _fields(table).items():
        if isinstance(value, Path):
            paths[name] = folder / value
        elif isinstance(value, tuple) and value and isinstance(value[0], Path):
            paths[name] = tuple(folder / path for path in value)
        elif name == "second_opinion" and value and (folder / value).is_dir():  # else a name on the Hub
            paths[name] = str((folder / value).resolve())
    return replace(table, **paths)
