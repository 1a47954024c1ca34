import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from caifeng.pipeline.cli import COMMANDS, build
from caifeng.pipeline.stages import STAGES

ROOT = Path(__file__).parents[3]


def imported_by(*args):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules))\n"
    script += "from caifeng.pipeline.cli import main; main()"
    return set(subprocess.check_output([sys.executable, "-c", script, *map(str, args)], text=True).split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"pyarrow", "numpy", "numba", "scrapy", "pydantic"}


def test_the_main_job_needs_no_pytorch_and_no_crawler(tmp_path, write_rows, sentences):
    modules = imported_by("run", write_rows("a.parquet", sentences), "-p", tmp_path / "p")
    assert "onnxruntime" in modules
    assert not modules & {"torch", "scrapy", "sklearn", "jieba", "ray"}


@pytest.mark.parametrize("name", [name for panel in COMMANDS.values() for name in panel])
def test_every_command_has_help(name, capsys):
    assert build(name)([name, "--help"], standalone_mode=False) == 0
    assert "Options" in capsys.readouterr().out


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    tops = ("crawlers", "filters", "models", "pipeline")
    found = {path.parent.relative_to(ROOT).parts for top in tops for path in (ROOT / top).rglob("*.py")}
    assert set(listed) == {".".join(["caifeng", *parts]) for parts in [(), *found]}


def test_stages_chain_on_files_with_no_project(tmp_path, caifeng):
    rows = [
        "内容,点赞数",
        "世上无难事，就怕有心人,20",
        "<p>世上無難事，只怕有心人</p>,1.2万",
        "转发微博,50",
        ",3",
    ]
    (tmp_path / "评论.csv").write_text("\n".join(rows), "gb18030")
    cleaned = caifeng("clean", "评论.csv", "-o", "a.parquet", "--rejected", "r.parquet", "--json")
    assert [(tally["kept"], tally["rejected"]) for tally in json.loads(cleaned.stdout)["funnel"]] == [
        (3, 1),
        (2, 1),
    ]
    assert list(pd.read_parquet(tmp_path / "r.parquet").reason) == ["boilerplate", "empty"]
    caifeng("dedup", "a.parquet", "-o", "b.parquet")
    caifeng(
        "backtranslate",
        "b.parquet",
        "-o",
        "c.parquet",
        "--min-score=0",
        "--max-copied=1",
    )
    [pair] = pd.read_parquet(tmp_path / "c.parquet").to_dict("records")
    assert (pair["response"], pair["likes"], pair["origin"]) == (
        "世上无难事，只怕有心人",
        12_000,
        "评论.csv:3",
    )
    assert {path.name for path in tmp_path.iterdir()} == {"评论.csv", *(f"{name}.parquet" for name in "abcr")}


def test_stages_run_one_by_one_in_a_project(tmp_path, caifeng, write_rows, sentences, exported):
    caifeng("import", write_rows("a.parquet", sentences), "-p", "p")
    funnel = json.loads(caifeng("length", "-p", "p", "--max", 12, "--json").stdout)["funnel"]
    assert [(tally["stage"], tally["kept"]) for tally in funnel][-2:] == [("clean", 12), ("length", 1)]
    assert "1 sentences, 0 pairs" in caifeng("export", "-p", "p").stdout
    assert len(exported(tmp_path / "p")) == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["run", "missing.csv"], "missing.csv"),
        (["run"], "is not a project"),
        (["run", "a.parquet", "--skip", "tidy"], "no stage 'tidy'"),
        (["run", "--kind", "saying"], "none is named"),
        (["dedup", "--skip", "dedup"], "both run and skipped"),
        (["dedup", "a.parquet", "-o", "b.parquet", "--skip", "clean"], "--skip works on a project"),
        (["dedup", "a.parquet", "-o", "a.parquet"], "would be overwritten"),
        (["clean", ".", "-o", "b.parquet"], "would be read as input"),
        (["length", "a.parquet", "-o", "b.parquet", "--min", "99"], "min (99)"),
        (
            ["backtranslate", "a.parquet", "-o", "b.parquet", "--model", "nowhere"],
            "nowhere has no model.json",
        ),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, caifeng, write_rows, sentences, args, cause):
    write_rows("a.parquet", sentences)
    line = caifeng(*args, fails=True).stderr.splitlines()[-1]
    assert line.startswith("error: ")
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


def test_a_file_name_is_not_markup_or_an_escape_code(caifeng, write_rows, sentences):
    caifeng("import", write_rows("[doge]\x1b[2J.parquet", sentences).name, "-p", "p")
    shown = caifeng("status", "-p", "p").stdout
    assert "[doge]" in shown
    assert "\x1b" not in shown


def test_each_stage_has_a_command():
    commands = {name for panel in COMMANDS.values() for name in panel}
    assert {stage.table_name for stage in STAGES} <= commands


def test_a_pipe_with_a_narrow_code_page_gets_text_and_utf8_json(tmp_path):
    def shown(*flags):
        command = [sys.executable, "-m", "caifeng", "explain", "好看😀", *flags]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp936"})

    assert "好看\\U0001f600" in shown().decode("cp936")
    assert json.loads(shown("--json").decode())["text"] == "好看😀"


def test_names_and_arguments_in_gbk_give_no_traceback(tmp_path, caifeng, sentences, exported):
    name = os.fsdecode("评论".encode("gbk"))
    (tmp_path / name).mkdir()
    (tmp_path / name / f"{name}.txt").write_text("\n".join(sentences), "utf-8")
    caifeng("run", name, "-p", "p", "--skip", "backtranslate")
    assert len(exported(tmp_path / "p")) == len(sentences)
    for args in (
        ["import", f"{name}.csv", "-p", "p"],
        ["import", name, "-p", "p", "--source", name],
        ["import", name, "-p", "p", "--text-column", name, "--format", "csv"],
        ["forget", name, "-p", "p"],
        ["toxicity", "-p", "p", "--block", name],
        ["run", name, "-p", f"p{name}"],
    ):
        assert caifeng(*args, fails=True).stderr.splitlines()[-1].startswith("error: ")


def test_closed_standard_input_gets_one_line(caifeng):
    done = caifeng("import", "-", "-p", "p", fails=True, preexec_fn=lambda: os.close(0))
    assert done.stderr.splitlines()[-1].startswith("error: ")


@pytest.mark.parametrize("module", ["typer", "pyarrow"])
def test_an_early_ctrl_c_ends_quietly(tmp_path, module):
    script = (
        "import runpy, signal, sys\n"
        f"sys.addaudithook(lambda event, args: (event, *args[:1]) == ('import', {module!r})"
        " and signal.raise_signal(signal.SIGINT))\n"
        "runpy.run_module('caifeng', run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", script, "status"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
