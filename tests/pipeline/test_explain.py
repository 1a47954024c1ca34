import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.filters.toxicity import Toxicity
from caifeng.pipeline import Project, ReadOptions, Settings, curate
from caifeng.pipeline.explain import explain

UNPAIRED = ["backtranslate"]
SUNSET, WALK = "看看晚霞心情就会变得很好的", "慢慢走总会到达想去的地方"
UNLIKED = "没人点赞的一句普通的话"


def fates(found):
    return [piece.dropped and (piece.dropped.stage, piece.dropped.reason) for piece in found.pieces]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "a.csv").write_text(f"text,likes\n{SUNSET}[doge],50\n{UNLIKED},2\n", "utf-8")
    (tmp_path / "b.csv").write_text(f"text,likes\n{WALK},50\n{SUNSET}[doge],70\n", "utf-8")
    made = Project(tmp_path / "project")
    made.run([tmp_path / "a.csv", tmp_path / "b.csv"], skip=UNPAIRED)
    return made


@pytest.mark.parametrize(
    ("text", "likes", "fate"),
    [
        (SUNSET, None, None),
        (SUNSET, 11, None),
        (SUNSET, 10, ("likes", "few_likes")),
        ("转发微博", None, ("clean", "boilerplate")),
        ("", None, ("clean", "empty")),
        ("\udcff", None, ("clean", "empty")),
        ("太短了", None, ("length", "too_short")),
        ("你这个傻逼真是没救了啊", None, ("toxicity", "toxic")),
    ],
)
def test_verdicts(text, likes, fate):
    assert fates(explain(text, likes=likes, skip=UNPAIRED)) == [fate]


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from([SUNSET, WALK, "。", "。", "但是", "[doge]", "傻逼", "@小鹿 ", "這樣"]), min_size=1
    ),
    st.sampled_from(["comment", "highlight"]),
)
def test_it_agrees_with_a_run(scraps, kind):
    text = "".join(scraps)
    run = curate(pa.table({"text": [text]}), options=ReadOptions(kind=kind))
    found = explain(text, kind=kind, skip=UNPAIRED)
    assert [piece.text for piece in found.pieces if not piece.dropped] == run.kept["text"].to_pylist()
    assert sorted(filter(None, fates(found))) == sorted(
        (row["stage"], row["reason"]) for row in run.rejected.to_pylist()
    )


def test_each_rewrite_is_shown():
    found = explain("回复@小鹿:這樣也好[doge]", skip=UNPAIRED)
    assert [rewrite.name for rewrite in found.rewrites] == ["reply", "emoji_code", "simplify"]
    assert found.rewrites[-1].text == found.pieces[0].text == "这样也好"


def test_a_dropped_row_is_still_scored():
    [piece] = explain("你个傻逼").pieces
    assert [(step.reason, step.reached) for step in piece.steps[2:4]] == [
        ("too_short", True),
        ("toxic", False),
    ]
    assert (piece.facts["length"], piece.facts["listed_word"], piece.context) == (4, "傻逼", None)
    assert piece.facts["toxicity"] > 0.5
    assert "傻逼" in piece.facts["drivers"][0]["text"]


def test_settings_are_followed():
    found = explain(SUNSET, Settings(toxicity=Toxicity(block=("晚霞",))))
    assert (fates(found), found.pieces[0].dropped.detail) == ([("toxicity", "blocked")], "晚霞")


def test_each_piece_of_a_highlight_is_judged():
    found = explain(f"{SUNSET}。但是{WALK}。{SUNSET}啊。{'短句。' * 2}", kind="highlight", skip=UNPAIRED)
    assert fates(found)[:4] == [None, ("clean", "fragment"), ("dedup", "duplicate"), ("length", "too_short")]
    assert found.pieces[2].facts["twin"]["text"] == f"{SUNSET}。"


def test_the_kept_twin_is_found(project):
    found = explain(f"{WALK}呀", project)
    assert fates(found) == [("dedup", "duplicate")]
    assert found.pieces[0].facts["twin"] == {"id": "2-1", "text": WALK, "origin": "b.csv:2", "same": False}


def test_a_row_of_the_project_is_recognised(project):
    found = explain(f"{SUNSET}[doge]", project, skip=UNPAIRED)
    assert fates(found) == [None]
    assert found.pieces[0].facts["twin"] == {"id": "1-1", "text": SUNSET, "origin": "a.csv:2", "same": True}
    assert [(copy.id, [step.reason for step in copy.dropped]) for copy in found.copies] == [
        ("1-1", []),
        ("2-2", ["duplicate"]),
    ]
    [copy] = explain(UNLIKED, project, skip=UNPAIRED).copies
    assert (copy.origin, copy.likes, copy.dropped[0].reason) == ("a.csv:3", 2, "few_likes")


def test_rows_that_await_a_run_are_said_to(project, tmp_path):
    (tmp_path / "c.txt").write_text("楼下的桂花一夜之间全开了\n", "utf-8")
    project.import_files([tmp_path / "c.txt"])
    found = explain("楼下的桂花一夜之间全开了", project, skip=UNPAIRED)
    assert (found.unsearched_parts, found.copies[0].waiting_for) == (1, "likes")


def test_the_chosen_context_is_that_of_a_run_and_nothing_is_written(project):
    project.settings = project.settings.changed("backtranslate", {"candidates": 12})  # some are cut off
    before = sorted(project.root.rglob("*"))
    [piece] = explain(WALK, project).pieces
    assert sorted(project.root.rglob("*")) == before
    assert len(contexts := piece.facts["contexts"]) > 1
    project.stage("backtranslate")
    parts = project.root.glob("*/backtranslate/000002-*.parquet")
    [row] = [row for path in parts for row in pq.read_table(path).to_pylist()]
    assert (contexts[0]["text"], contexts[0]["reason"]) == (row["context"], row.get("reason"))


@pytest.mark.parametrize("bad", [{"kind": "poem"}, {"likes": -1}, {"likes": 10**30}, {"skip": ["nothing"]}])
def test_bad_arguments_are_refused(bad):
    with pytest.raises(CaifengError):
        explain(SUNSET, **bad)


def test_the_terminal_gets_text_and_no_markup(caifeng):
    shown = caifeng("explain", "[red]你好[/red][doge]:smile:\x1b[31m", "--likes", 3).stdout
    assert "[red]你好[/red][doge]:smile:\\x1b[31m" in shown
    assert "\x1b" not in shown
    assert "dropped by likes as few_likes" in shown


@pytest.mark.usefixtures("project")
def test_the_command_in_a_project(caifeng):
    assert f"its twin is 2-1 (b.csv:2): {WALK}" in caifeng("explain", f"{WALK}呀", "-p", "project").stdout
    result = json.loads(caifeng("explain", f"{WALK}呀", "-p", "project", "--json").stdout)
    assert result["pieces"][0]["twin"]["id"] == "2-1"
    assert "is not a project" in caifeng("explain", WALK, "-p", "elsewhere", fails=True).stderr
