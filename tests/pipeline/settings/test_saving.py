"""In a project, a flag that is a setting is saved."""

import pytest

from caifeng import CaifengError
from caifeng.pipeline import Project


@pytest.fixture
def project(configured, any_context, write_rows, sentences):
    made = configured(f"# 我的项目\n[export]  # for the trainer\nseed = 3  # lucky\n{any_context}")
    made.import_files([write_rows("a.parquet", sentences)])
    return made


def test_a_split_outlasts_the_next_run_and_comments_stay(project, caifeng):
    assert "Saved test under [export]" in caifeng("export", "-p", "p", "--test", 0.5).stderr
    held_out = next(project.root.glob("export/sentences/test-*")).read_bytes()
    Project(project.root).run(skip=["backtranslate"])
    assert next(project.root.glob("export/sentences/test-*")).read_bytes() == held_out
    text = (project.root / "caifeng.toml").read_text("utf-8")
    assert text.startswith("# 我的项目\n[export]  # for the trainer\nseed = 3  # lucky\ntest = 0.5\n")


def test_contexts_written_under_a_flag_are_exported(project, caifeng, manifest):
    caifeng("backtranslate", "-p", "p", "--candidates", 2)
    Project(project.root).update(generate=False)
    assert manifest(project)["pairs"] > 0
    assert manifest(project)["settings"]["backtranslate"]["candidates"] == 2


@pytest.mark.parametrize(
    ("table", "values"),
    [("length", {"min": 99}), ("backtranslate", {"model": "nowhere"}), ("export", {"x": 1})],
)
def test_a_value_that_a_run_would_refuse_is_not_saved(project, table, values):
    before = (project.root / "caifeng.toml").read_bytes()
    with pytest.raises(CaifengError):
        project.save_settings(table, values)
    assert (project.root / "caifeng.toml").read_bytes() == before


def test_a_path_is_saved_as_seen_from_the_project(project, tmp_path, caifeng, sentences):
    (tmp_path / "exam.txt").write_text(sentences[0], "utf-8")
    caifeng("decontaminate", "-p", "p", "--file", "exam.txt")
    assert 'files = ["../exam.txt"]' in (project.root / "caifeng.toml").read_text("utf-8")


def test_a_stage_alone_saves_nothing(project, caifeng):
    before = (project.root / "caifeng.toml").read_bytes()
    caifeng("length", "a.parquet", "-o", "b.parquet", "-p", "p", "--max", 13)
    assert (project.root / "caifeng.toml").read_bytes() == before


def test_the_manifest_shows_only_what_ran(project, manifest):
    project.update(["toxicity"])
    shown = manifest(project)["settings"]
    assert "toxicity" not in shown
    assert shown["backtranslate"]["method"] == "beam"
    assert not shown["backtranslate"].keys() & {"top_p", "seed", "temperature", "retries"}
