"""The examples of every page, in the order of the page, in a folder with the files that they name."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

from caifeng.pipeline import Project
from caifeng.pipeline.cli import build
from caifeng.pipeline.settings.file import parse, template

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These take minutes, wait for a person, or need a server, a cluster or what such a command made. Their
# flags are checked here, and other tests run them at a small size.
ONLY_PARSED = re.compile(
    r"^(demo|train\S*|compare|schedule|crawl)\b|^review(?!.* --(apply|sheet|labels))"
    r"|--(server|ray|key|model|start)\b"
)
NEEDS_A_DOWNLOAD = re.compile("SFTTrainer|from_pretrained")  # tests/pipeline/export runs a tiny one


def blocks(page):
    return re.findall(r"```(python|toml|sh|console)\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, sentences):
    folder = tmp_path_factory.mktemp("docs")
    for name, texts in {"评论.csv": sentences[:8], "影评.csv": sentences[8:]}.items():
        pd.DataFrame({"内容": texts, "点赞数": 50}).to_csv(folder / name, index=False)
    shutil.copy(folder / "评论.csv", folder / "comments.csv")
    for name in ("sentences.txt", "takedown.txt"):
        (folder / name).write_text("\n".join(sentences[4:8]), "utf-8")
    pd.DataFrame({"简介": sentences[9:]}).to_excel(folder / "books.xlsx")
    (folder / "comments.json").write_text(json.dumps([{"text": text} for text in sentences]))
    (folder / "exam.jsonl").write_text(json.dumps({"context": "在忙吗", "response": sentences[0]}))
    (folder / "exports").mkdir()
    (folder / "exports/more.txt").write_text(sentences[1], "utf-8")
    clipping = "书 (作者)\n- 您在位置 #1-2的标注 | 添加于 2020年1月1日星期三 上午1:00:00\n\n{}\n==========\n"
    (folder / "My Clippings.txt").write_text(clipping.format(sentences[2]), "utf-8")
    pairs = pd.DataFrame({"context": sentences, "response": sentences[::-1]})
    pairs.to_parquet(folder / "unseen.parquet")
    (folder / "theirs.txt").write_text("\n".join(sentences), "utf-8")
    verdicts = {"id": ["1-1"], "verdict": "accept", "context": "你看窗外"}
    pd.DataFrame(verdicts).to_excel(folder / "filled.xlsx", index=False)
    Project(folder / "work").run([folder / "评论.csv"])
    return folder


def run_command(line):
    words = shlex.split(line, comments=True)[1:]
    app = build(words[0])
    if ONLY_PARSED.search(" ".join(words)):
        typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
    else:
        assert not app(words, standalone_mode=False), line


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here"))
    names = {}
    for language, text in blocks(page):
        if language == "toml":
            assert parse(text, Path("caifeng.toml"))
        elif language == "python":
            code = compile(text, page.name, "exec")
            if not NEEDS_A_DOWNLOAD.search(text):
                exec(code, names)
        else:
            for line in re.findall(r"^(?:\$ )?(caifeng .*)", text.replace("\\\n", " "), re.M):
                run_command(line)


def test_the_settings_page_shows_the_true_defaults():
    assert template() in (ROOT / "docs/settings.md").read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.is_file(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
