"""A user's own function as a stage."""

import json
from functools import partial

import pandas as pd
import pytest

from caifeng import CaifengError
from caifeng.pipeline import Project, curate
from caifeng.pipeline.explain import explain

CURATE = ["backtranslate"]
MINE = """
def no_word(rows, word="猫"):
    return ~rows.text.str.contains(word)

def broken(rows):
    return rows.text.str.len() / undefined_name
"""


@pytest.fixture
def project_with(configured, tmp_path, write_rows, sentences):
    configured().import_files([write_rows("a.parquet", sentences)])
    (tmp_path / "p/mine.py").write_text(MINE, "utf-8")
    return configured


def test_it_has_a_place_in_the_funnel_the_rejected_rows_and_the_report(project_with, dropped, sentences):
    project = project_with('[stages.no_cat]\nfunction = "mine.py:no_word"')
    funnel = project.update(CURATE)
    assert list(funnel)[-3:] == ["quality", "no_cat", "dedup"]
    assert [(row["text"], row["reason"]) for row in dropped(project, "no_cat")] == [(sentences[8], "dropped")]
    assert "no_cat" in (project.root / "report.html").read_text("utf-8")
    assert explain(sentences[8], project).pieces[0].dropped.stage == "no_cat"
    assert project.update(["no_cat", *CURATE])["dedup"].kept == len(sentences)


def test_two_projects_each_run_their_own_module_of_one_name(tmp_path, write_rows, sentences):
    for name in ("first", "second"):
        (root := tmp_path / name).mkdir()
        (root / "rules.py").write_text(f"def drop(rows): return [{name!r}] + [None] * (len(rows) - 1)")
        (root / "caifeng.toml").write_text('[stages.mine]\nfunction = "rules:drop"')
        run = Project(root).run([write_rows("a.parquet", sentences)], skip=CURATE)
        assert run.funnel["mine"].reasons == {name: 1}


def test_other_keys_are_arguments_and_after_places_it(project_with, dropped):
    project = project_with('[stages.mine]\nfunction = "mine:no_word"\nafter = "length"\nword = "电影"')
    assert list(project.update(CURATE))[3:5] == ["length", "mine"]
    assert ["电影" in row["text"] for row in dropped(project, "mine")] == [True]


def test_editing_its_file_redoes_it_and_what_follows(project_with, snapshot, dropped):
    project = project_with('[stages.mine]\nfunction = "mine.py:no_word"')
    project.update(CURATE)
    before = snapshot(project.root / "stages")
    project.update(CURATE)
    assert snapshot(project.root / "stages") == before
    (project.root / "mine.py").write_text(MINE.replace("猫", "冬"), "utf-8")
    project.update(CURATE)
    assert {path.parent.name for path in snapshot(project.root / "stages").keys() - before} == {
        "mine",
        "dedup",
    }
    assert ["冬" in row["text"] for row in dropped(project, "mine")] == [True]


def test_a_removed_stage_leaves_no_rows_behind(project_with):
    project_with('[stages.mine]\nfunction = "mine.py:no_word"').update(CURATE)
    project = project_with("")
    assert project.update(CURATE)["dedup"].kept == 12
    assert not (project.root / "rejected/mine").exists()


def test_an_exception_names_the_stage_and_shows_the_users_line(project_with):
    with pytest.raises(CaifengError, match="the stage mine failed with NameError") as caught:
        project_with('[stages.mine]\nfunction = "mine.py:broken"').update(CURATE)
    [note] = caught.value.__notes__
    assert 'mine.py", line 6, in broken' in note
    assert note.count('  File "') == 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[stages.mine]\nfunction = "gone.py:no_word"', "gone.py, which is not there"),
        ('[stages.mine]\nfunction = "mine.py:gone"', "has no such function"),
        ('[stages.mine]\nfunction = "mine"', "must name a file or a module and a function"),
        ('[stages.mine]\nfunction = "mine.py:no_word"\nafter = "dedup"', "cannot come after 'dedup'"),
        ('[stages.mine]\nfunction = "mine.py:no_word"\nwrod = "x"', "unexpected keyword argument 'wrod'"),
        ('[stages.Clean]\nfunction = "mine.py:no_word"', "a name that is taken"),
        ('[stages."../up"]\nfunction = "mine.py:no_word"', "letters, digits"),
    ],
)
def test_a_bad_table_says_what_to_change(project_with, table, cause):
    with pytest.raises(CaifengError, match=cause):
        project_with(table).update(CURATE)


@pytest.mark.parametrize(
    ("function", "reasons"),
    [
        (lambda rows: [True, False], [None, "dropped"]),
        (lambda rows: rows.text.str.contains("晚霞").to_numpy(), [None, "dropped"]),
        (lambda rows: rows.text.str.contains("晚霞")[::-1], [None, "dropped"]),
        (lambda rows: ["dull", None], ["dull", None]),
        (lambda rows: rows.text.map({rows.text[1]: "dull"}), [None, "dull"]),
        (lambda rows: pd.Categorical(["dull", None]), ["dull", None]),
        (lambda rows: [None, None], [None, None]),
    ],
)
def test_it_answers_with_a_mask_or_with_reasons(sentences, function, reasons):
    found = curate(sentences[:2], stages={"mine": function}).rejected.reason.to_dict()
    assert [found.get(at) for at in range(2)] == reasons


@pytest.mark.parametrize("answer", [None, [True], [1, 0], "ab", pd.DataFrame({"a": [True, False]})], ids=repr)
def test_another_answer_is_refused(sentences, answer):
    with pytest.raises(CaifengError, match="must return True or False for each row"):
        curate(sentences[:2], stages={"mine": lambda rows: answer})


def no_word(rows, word):
    return ~rows.text.str.contains(word)


def test_a_project_takes_callables_and_sees_a_changed_one(project_with, dropped):
    root = project_with().root
    for word in ("猫", "冬"):
        project = Project(root, stages=[partial(no_word, word=word)])
        project.update(CURATE)
        assert [word in row["text"] for row in dropped(project, "no_word")] == [True]


def test_the_command_line_skips_and_explains_it(project_with, caifeng, sentences):
    project_with('[stages.no_cat]\nfunction = "mine.py:no_word"')
    assert "dropped by no_cat" in caifeng("explain", sentences[8], "-p", "p").stdout
    funnel = json.loads(caifeng("export", "-p", "p", "--skip", "no_cat", "--json").stdout)["funnel"]
    assert "no_cat" not in [tally["stage"] for tally in funnel]
