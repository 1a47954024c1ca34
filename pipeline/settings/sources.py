"""From the `[sources.NAME]` tables of the settings file to checked sources."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from caifeng import CaifengError
from caifeng.crawlers.list_settings import Html, Json
from caifeng.crawlers.settings import Custom, Discourse, SourceSettings, WeRead, Wikiquote, ZhihuDaily
from caifeng.pipeline.settings.validation import build

SPIDERS: dict[str, type[SourceSettings]] = {
    "discourse": Discourse,
    "zhihu_daily": ZhihuDaily,
    "weread": WeRead,
    "wikiquote": Wikiquote,
    "html": Html,
    "json": Json,
}


def _data(name: str) -> str:
    return (files("caifeng.crawlers") / "data" / name).read_text(encoding="utf-8")


def sources_template() -> str:
    return _data("sources.toml")


@cache
def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(_data("presets.toml"))


def check_sources(sources: dict[str, dict[str, Any]]) -> None:
    for name, table in sources.items():
        parse_source(name, table)


def parse_source(name: str, table: dict[str, Any]) -> SourceSettings:
    if not re.fullmatch(r"\w[\w-]{0,59}", name):
        raise CaifengError(
            f"caifeng.toml: the source name {name!r} must be up to 60 letters, digits, - and _."
        )
    try:
        source = build(*_choose_spider(table))
        if source.schedule is not None or source.timezone is not None:
            from caifeng.pipeline.settings.cron import cron_trigger

            cron_trigger("@daily" if source.schedule is None else source.schedule, source.timezone)
    except ValueError as error:
        raise CaifengError(f"caifeng.toml: [sources.{name}]: {error}") from None
    return source


def _choose_spider(table: dict[str, Any]) -> tuple[type[SourceSettings], dict[str, Any]]:
    values = dict(table)
    if "preset" in values:
        preset = str(values.pop("preset"))
        if preset not in presets():
            raise ValueError(f"there is no preset {preset!r}. Choose from {', '.join(presets())}")
        values = presets()[preset] | values
    spider = str(values.get("spider", ""))
    if spider in SPIDERS:
        del values["spider"]
        return SPIDERS[spider], values
    if re.fullmatch(r"\w+(\.\w+)*[.:]\w+", spider):
        return Custom, values
    if spider in presets():
        raise ValueError(f'{spider} is a preset: write preset = "{spider}"')
    raise ValueError(f"set spider to one of {', '.join(SPIDERS)} or an import path, or name a preset")
