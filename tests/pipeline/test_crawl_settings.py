import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest

from caifeng import CaifengError
from caifeng.crawlers.settings import Custom
from caifeng.pipeline.settings.sources import SPIDERS, check_sources, parse_source, presets, sources_template

DOCS = Path(__file__).parents[2] / "docs"
FORUM = {"spider": "discourse", "url": "https://forum.example.com"}
PAGES = {"spider": "html", "url": "https://example.com", "rows": "li"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "set spider to one of"),
        ({"spider": "hitokoto"}, 'preset = "hitokoto"'),
        ({"preset": "nope"}, "no preset 'nope'"),
        ({"spider": "discourse"}, "url is needed"),
        (FORUM | {"dealy": 2}, "Did you mean delay?"),
        (FORUM | {"delay": "two"}, "delay: input should be a valid number"),
        (FORUM | {"delay": -1}, "delay must be"),
        (FORUM | {"delay": float("nan")}, "delay"),
        (FORUM | {"max_pages": 0}, "at least 1"),
        (FORUM | {"kind": "poem"}, "kind must be"),
        (FORUM | {"url": "forum.example.com"}, "starts with https://"),
        (FORUM | {"url": "file:///etc/hostname"}, "starts with https://"),
        (FORUM | {"url": "https://me:secret@example.com"}, "password"),
        (PAGES | {"url": "https://example.com/?api_key=secret"}, "must not hold api_key"),
        (FORUM | {"headers": {"Api-Key": "secret"}}, "in the environment"),
        (FORUM | {"headers": {"Cookie": "$C"}}, "no cookies"),
        (FORUM | {"url": "http://example.com", "headers": {"Api-Key": "$K"}}, "only over https"),
        ({"spider": "weread", "key_env": "wrk-secret"}, "not the key"),
        (FORUM | {"schedule": "3am"}, "five fields"),
        (FORUM | {"schedule": "0 25 * * *"}, "no cron expression"),
        (FORUM | {"schedule": "0 0 30 2 *"}, "never comes"),
        (FORUM | {"schedule": "0 3 * * *", "timezone": "Beijing"}, "timezone 'Beijing' is unknown"),
        (PAGES | {"text": "p["}, "text = 'p[' is not a CSS selector"),
        (PAGES | {"rows": "li::text"}, "cannot be used here"),
        (PAGES | {"spider": "json", "rows": "数据"}, "double quotes"),
        (PAGES | {"url": "https://example.com/{n}"}, "not {n}"),
        ({"preset": "douban_quotes"}, "ids and an {id}"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(table, cause):
    with pytest.raises(CaifengError, match=re.escape(cause)) as caught:
        check_sources({"mine": table})
    assert "[sources.mine]" in str(caught.value)
    assert "secret" not in str(caught.value)


def test_a_name_cannot_lead_out_of_the_project():
    with pytest.raises(CaifengError, match="source name"):
        check_sources({"../x": FORUM})


def test_the_template_enables_only_sources_without_a_key_and_shows_the_rest():
    enabled = [parse_source(*each) for each in tomllib.loads(sources_template())["sources"].items()]
    assert {source.kind for source in enabled} == {"comment", "saying", "highlight"}
    assert not any(source.all_headers for source in enabled)
    tables = tomllib.loads(re.sub(r"(?m)^# (?=\[sources|\w+ = )", "", sources_template()))["sources"]
    check_sources(tables)
    assert {table.get("spider") or table["preset"] for table in tables.values()} == {*SPIDERS, *presets()}


def test_the_docs_name_every_setting_and_their_examples_are_valid():
    text = "".join(
        (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ["crawling", "sources", "scheduling"]
    )
    names = {field.name for kind in [*SPIDERS.values(), Custom] for field in fields(kind)}
    assert {name for name in [*names, *presets()] if f"`{name}`" not in text} == set()
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        check_sources(tomllib.loads(example)["sources"])


def test_importing_loads_neither_scrapy_nor_apscheduler():
    code = "import sys, caifeng.pipeline.crawl; print({'scrapy', 'apscheduler'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
