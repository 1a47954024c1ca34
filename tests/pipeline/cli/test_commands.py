import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from caifeng import CaifengError
from caifeng.filters.length import Length
from caifeng.pipeline import ReadOptions, Settings, curate
from caifeng.pipeline.cli import COMMANDS, build
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.settings.file import load, template
from caifeng.pipeline.standalone import stage_files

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
        "--min-score=-99",
        "--min-gain=-99",
        "--max-copied=1",
    )
    [pair] = pd.read_parquet(tmp_path / "c.parquet").to_dict("records")
    assert (pair["response"], pair["likes"], pair["origin"]) == (
        "世上无难事，只怕有心人",
        12_000,
        "评论.csv:3",
    )
    assert {path.name for path in tmp_path.iterdir()} == {"评论.csv", *(f"{name}.parquet" for name in "abcr")}


def test_a_chain_keeps_the_toxicity_score_until_the_text_changes(tmp_path, write_rows, sentences):
    def alone(stage, file):
        stage_files(
            stage, [file], out := tmp_path / f"{stage}.parquet", None, Settings(), ReadOptions(), Progress()
        )
        return out

    scored = alone("toxicity", write_rows("a.parquet", sentences))
    scores = list(pd.read_parquet(scored).toxicity)
    assert list(pd.read_parquet(alone("dedup", alone("length", scored))).toxicity) == scores
    assert "toxicity" not in pd.read_parquet(alone("clean", scored))


def test_a_stage_that_keeps_nothing_spares_its_output(tmp_path, write_rows, sentences):
    rows, good, rejects = write_rows("a.parquet", sentences), tmp_path / "b.parquet", tmp_path / "r.parquet"
    good.write_bytes(b"earlier")
    with pytest.raises(CaifengError, match=r"length dropped all 12 rows .*b\.parquet was not written"):
        stage_files(
            "length", [rows], good, rejects, Settings(length=Length(min=30)), ReadOptions(), Progress()
        )
    assert good.read_bytes() == b"earlier"
    assert list(pd.read_parquet(rejects).reason) == ["too_short"] * 12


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


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[length]\nmni = 3", r"\[length\] mni is not a setting"),
        ("[lenght]", "lenght is not a setting"),
        ("[length]\nmin = 'ten'", r"\[length\] min: .*integer"),
        ("[dedup]\nsimilarity = 60", "between 0.1 and 1"),
        ("[length\n", "not valid TOML"),
    ],
)
def test_bad_settings_name_the_file_and_the_key(tmp_path, text, cause):
    (tmp_path / "caifeng.toml").write_text(text)
    with pytest.raises(CaifengError, match=f"caifeng.toml.*{cause}"):
        load(tmp_path / "caifeng.toml")


def test_the_template_shows_the_true_defaults(tmp_path):
    lines = template().split("[licences]")[0].splitlines()[1:]
    uncommented = "\r\n".join(line.removeprefix("# ") for line in lines if '"..."' not in line)
    (tmp_path / "caifeng.toml").write_text(uncommented, "utf-8-sig")
    assert "similarity = 0.6" in uncommented
    assert load(tmp_path / "caifeng.toml") == Settings()


def test_curate_gives_frames_back_under_their_index(sentences):
    frame = pd.DataFrame(
        {"评论": [sentences[0], None, f"{sentences[0]}！", sentences[1]]}, index=list("wxyz")
    )
    result = curate(frame)
    assert result.kept.text.to_dict() == {"w": sentences[0], "z": sentences[1]}
    assert result.rejected.stage.to_dict() == {"x": "clean", "y": "dedup"}


@pytest.mark.parametrize(("kind", "kept"), [("saying", 1), ("post", 0)])
def test_a_kind_column_counts_if_it_holds_kinds(sentences, kind, kept):
    assert len(curate(pa.table({"text": sentences[:1], "likes": [0], "kind": [kind]})).kept) == kept


def test_curate_takes_arrow_settings_and_no_rows(sentences):
    table = pa.table({"text": sentences})
    assert curate(table, Settings(length=Length(max=12))).kept["text"].to_pylist() == [sentences[0]]
    assert len(curate(table[:0]).kept) == 0
