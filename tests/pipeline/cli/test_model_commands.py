"""What train, reply, evaluate and compare refuse, before any work is done."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
from typer.testing import CliRunner

from caifeng import CaifengError
from caifeng.models.folder import CONFIG, WEIGHTS, ModelFolder
from caifeng.pipeline import generators
from caifeng.pipeline.cli import build
from caifeng.pipeline.settings.backtranslate import Backtranslate


@pytest.fixture
def run(tmp_path, monkeypatch, sentences):
    """In a folder with pairs.csv, a copy of it with other spacing, and sentences.txt."""
    monkeypatch.chdir(tmp_path)
    for name, layout in {"pairs.csv": "{},{}", "copy.csv": " {} , {} "}.items():
        rows = (layout.format(*pair) for pair in permutations(sentences[:6], 2))
        Path(name).write_text("\n".join(["context,response", *rows]), "utf-8")
    Path("other.csv").write_text(f"context,response\n{sentences[6]},{sentences[7]}", "utf-8")
    Path("sentences.txt").write_text("\n".join(sentences), "utf-8")

    def invoke(command):
        words = command.split()
        if words[0] in ("train", "compare"):
            pytest.importorskip("torch")
        return CliRunner().invoke(build(words[0]), words, catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reply 你好 --system nrm-hyb", "not as nrm-hyb"),
        ("evaluate pairs.csv --system standard,multi-task", "not as multi-task"),
        ("reply 你好 --mmi-weight 1", "--mmi-weight would do nothing for transformer"),
        ("reply 你好 --system standard --top-p 0.5", "--top-p would do nothing for standard"),
        ("evaluate pairs.csv --replies sentences.txt --seed 1", "--seed would do nothing for a file"),
        ("evaluate pairs.csv --sheet s.xlsx --adver-pairs copy.csv", "--sheet measures nothing"),
        ("evaluate pairs.csv --key k.json --no-likelihood", "--key scores filled sheets"),
        ("train pairs.csv -o m --start bundled --width 64", "Leave out --width"),
        ("train pairs.csv -o m --system weighted --given bundled --layers 99", "Leave out --layers"),
        ("train pairs.csv -o m --start bundled --embeddings .", "has its own embeddings"),
        ("train pairs.csv -o m --steps 1 --minutes 1", "in place of --minutes"),
        ("train pairs.csv -o m --gold 1", "--gold would do nothing for transformer"),
        ("train pairs.csv -o m --rounds 1 --backward 0.5", "Leave out --backward"),
        ("train pairs.csv -o m --initial 0.5", "--initial is for rounds"),
        ("train pairs.csv -o m --no-tag", "--tag is for rounds"),
        (
            "train pairs.csv -o m --system back-translation --rounds 0 --sentences sentences.txt",
            "Raise --rounds",
        ),
        ("train pairs.csv -o m --system phrase-based --minutes 60", "--minutes would do nothing"),
        ("train pairs.csv -o m --blend=", "--blend needs 1 numbers"),
        ("evaluate pairs.csv --key k.json --likelihood", "--key scores filled sheets"),
        ("evaluate pairs.csv --key k.json --no-references", "--key scores filled sheets"),
        ("train pairs.csv -o m --prefixes", "nothing for --prefixes to read"),
        ("compare pairs.csv -o m --on other.csv --system mmi --backward 0 --width 64", "needs a backward"),
        ("train pairs.csv -o m --frozen 12", "--frozen needs a bundled start"),
        ("train pairs.csv -o m --frozen 1 --start nothing", "--frozen needs a bundled start"),
        ("compare pairs.csv -o m --on other.csv --trial", "Give -p"),
        ("compare pairs.csv -o m --on other.csv --trial --system mmi", "Leave out --system"),
        ("compare pairs.csv -o m --on other.csv --trial -p . --rounds 2", "--rounds would do nothing"),
        ("compare pairs.csv -o m --on other.csv --trial -p .", "has exported no pairs"),
        ("compare pairs.csv -o m --on other.csv --given bundled --given bundled", "not the only"),
        ("compare pairs.csv -o m --on copy.csv", "30 of the 30 pairs to score of copy"),
        ("compare pairs.csv -o m --on other.csv --sentences sentences.txt", "1 of the 1 pairs"),
    ],
)
def test_what_would_be_ignored_or_would_mislead_is_refused(run, command, message):
    with pytest.raises(CaifengError, match=message):
        run(command)
    assert not Path("m").exists()


def test_a_flag_is_taken_if_one_of_the_systems_reads_it(run):
    done = run("evaluate other.csv --system standard,nucleus --top-p 0.5 --max-chars 3")
    assert "as nucleus" in done.stdout


def test_compare_overwrites_no_file_of_the_user_s(run):
    Path("results.md").write_text("mine")
    with pytest.raises(CaifengError, match=r"results\.md is not from a comparison"):
        run("compare pairs.csv --on other.csv -o .")


def test_a_direction_that_was_never_trained_is_refused(run):
    replace(ModelFolder.open(), history=[{"recipe": {"backward": 0}}]).copy(Path("m"))
    with pytest.raises(CaifengError, match="has no backward model"):
        run("reply 你好 --model m --system mmi")
    with pytest.raises(CaifengError, match="has no backward model"):
        generators.identity(Backtranslate(model=Path("m")))


@pytest.mark.parametrize("name", [CONFIG, WEIGHTS])
def test_a_model_that_was_copied_in_part_is_named(tmp_path, name):
    ModelFolder.open().copy(tmp_path)
    os.truncate(tmp_path / name, 1000)
    with pytest.raises(CaifengError, match="is a damaged model"):
        ModelFolder.open(tmp_path)


def test_telemetry_is_off_before_any_module_of_models_runs():
    script = "import os; os.environ.pop('ORT_DISABLE_TELEMETRY', None); import caifeng.models\n"
    script += "print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
