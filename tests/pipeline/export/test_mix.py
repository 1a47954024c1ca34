import json
import shutil
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.pipeline import Settings, curate
from caifeng.pipeline.export.mix import ShareNotMet, mix_pairs, mix_sentences
from caifeng.pipeline.schema import PAIR, make_table

UNSCORED = ["toxicity", "quality"]
EVEN = "[mix]\nfilms = 0.5\n"


def rows_of(**sizes):
    """Later rows score better. The source `lore` has sayings."""
    sources = [source for source, size in sizes.items() for _ in range(size)]
    ranks = list(range(len(sources)))
    kinds = ["saying" if source == "lore" else "comment" for source in sources]
    ids = list(map(str, ranks))
    return make_table(PAIR, len(ids), id=ids, source=sources, kind=kinds, score=ranks, quality=ranks[::-1])


@pytest.mark.parametrize(
    ("mix", "most", "taken", "left_out"),
    [
        ({"films": 0.25}, 0, {"films": 10, "books": 10, "lore": 20}, {"over_share": 90}),
        ({"films": 0.25}, 8, {"films": 2, "lore": 6}, {"over_share": 90, "over_max_rows": 32}),
        ({"films": 0.5, "saying": 0.5}, 0, {"films": 10, "lore": 10}, {"no_share": 100, "over_share": 10}),
        ({"films": 0.2, "comment": 0.8}, 0, {"films": 10, "books": 40}, {"no_share": 20, "over_share": 60}),
        ({"books": 0}, 0, {"films": 10, "lore": 20}, {"no_share": 100}),
        (
            dict.fromkeys(["films", "books", "lore"], 0.33),
            0,
            dict.fromkeys(["films", "books", "lore"], 10),
            {"over_share": 100},
        ),
        ({}, 25, {"books": 5, "lore": 20}, {"over_max_rows": 105}),
        ({}, 500, {"films": 10, "books": 100, "lore": 20}, {}),
    ],
)
def test_shares_hold_and_the_best_rows_fill_them(mix, most, taken, left_out):
    rows = rows_of(films=10, books=100, lore=20)
    verdicts, summary = mix_pairs(rows, Settings.of({"mix": mix, "export": {"max_rows": most}}))
    kept = rows.filter(verdicts.kept).to_pylist()
    assert Counter(row["source"] for row in kept) == taken
    assert summary["left_out"] == left_out
    books = [row["score"] for row in kept if row["source"] == "books"]
    assert books == list(range(110 - len(books), 110))


@given(
    st.lists(st.tuples(st.integers(1, 30), st.integers(0, 30), st.integers(1, 33)), min_size=3, max_size=3),
    st.integers(0, 60),
)
def test_every_pair_keeps_its_sentence(groups, most):
    sentences = rows_of(
        **{name: paired + more for name, (paired, more, _) in zip("abc", groups, strict=True)}
    )
    paired = pa.array([row < pairs for pairs, more, _ in groups for row in range(pairs + more)])
    mix = {"a": groups[0][2] / 100, "b": groups[1][2] / 100}
    settings = Settings.of({"mix": mix, "export": {"max_rows": most}})
    pairs = sentences.filter(paired)
    pairs = pairs.filter(mix_pairs(pairs, settings).verdicts.kept)
    taken = sentences.filter(mix_sentences(sentences, settings, pairs).verdicts.kept)
    assert set(pairs["id"].to_pylist()) <= set(taken["id"].to_pylist())
    for rows in (pairs, taken):
        assert 0 < len(rows) <= (most or len(sentences))
        assert all(abs(rows["source"].to_pylist().count(name) - mix[name] * len(rows)) <= 1 for name in mix)


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ({"highlight": 0.1}, "gives highlight a share, but it has no pairs"),
        ({"films": 0.2, "books": 0.3}, "add up to 0.5, and there are no other pairs"),
    ],
)
def test_a_share_with_no_rows_is_refused(mix, cause):
    with pytest.raises(ShareNotMet, match=cause):
        mix_pairs(rows_of(films=3, books=3), Settings.of({"mix": mix}))


@pytest.fixture
def mixed(configured, any_context, write_rows, sentences):
    """Open a project of 4 films and 8 books, with more settings."""
    project = configured()
    project.import_files([write_rows("a.parquet", sentences[:4])], {"source": "films"})
    project.import_files([write_rows("b.parquet", sentences[4:])], {"source": "books"})
    return lambda text="": configured(any_context + text)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("[mix]\nflims = 0.5", "no such source. Did you mean films?"),
        ("[mix]\nsayings = 0.5", "Did you mean saying?"),
        ("[mix]\nfilms = 25", "films must be a share from 0 to 1, such as 0.25, not 25"),
        ("[mix]\nfilms = '25%'", "films must be a share"),
        ("[mix]\nfilms = nan", "films must be a share"),
        ("[mix]\nfilms = 0.6\nbooks = 0.6", "add up to 1.2. Lower them"),
        ("[mix]\na.csv = 0.5", 'as in "a.csv" = 0.25'),
        ("[export]\nmax_rows = -1", "max_rows must be 1 or more"),
    ],
)
def test_a_wrong_name_or_share_is_refused_before_any_stage(mixed, tmp_path, table, cause):
    with pytest.raises(CaifengError, match=cause):
        mixed(table).update()
    assert not (tmp_path / "p/stages").exists()


def test_moving_the_mix_runs_no_stage_and_shows_everywhere(mixed, caifeng, snapshot, exported, manifest):
    project = mixed()
    project.update(UNSCORED)
    every = Counter(pair["source"] for pair in exported(project.root, "pairs"))
    before = snapshot(project.root / "stages"), snapshot(project.root / "cache")
    assert not mixed(EVEN).status()["export"]["current"]
    shown = caifeng("run", "-p", "p", "--skip", "toxicity", "--skip", "quality").stdout
    assert (snapshot(project.root / "stages"), snapshot(project.root / "cache")) == before
    each = min(every.values())
    assert Counter(pair["source"] for pair in exported(project.root, "pairs")) == {
        "films": each,
        "books": each,
    }
    assert manifest(project)["mix"]["sentences"]["left_out"] == {"over_share": 4}
    card = (project.root / "export/README.md").read_text("utf-8").replace("\\", "")
    for text in (shown, caifeng("status", "-p", "p").stdout, card):
        assert "Left out 4 sentences (over_share 4), as films ran out." in text
        assert "4 of 8 (50.0%)" in text


def test_a_share_that_cannot_be_met_spares_the_export(mixed, snapshot):
    project = mixed()
    project.update(["backtranslate"])
    before = snapshot(project.root / "export")
    [failure] = mixed("[mix]\nsaying = 0.5").run(skip=["backtranslate"]).failures
    assert failure.startswith("[mix] gives saying a share, but it has no sentences. Set its share to 0.")
    assert snapshot(project.root / "export") == before


def test_mixed_pairs_are_carried_over_when_their_contexts_are_gone(mixed, exported):
    project = mixed(EVEN)
    project.update(UNSCORED)
    pairs = exported(project.root, "pairs")
    shutil.rmtree(project.root / "cache")
    project.update([*UNSCORED, "backtranslate"])
    assert exported(project.root, "pairs") == pairs != []


def test_forget_refills_a_current_mix_and_prunes_one_that_cannot_hold(mixed, exported, manifest):
    project = mixed(EVEN + "[export]\nmax_rows = 2\nsystem = '你是朋友'")
    project.update(UNSCORED)
    gone = exported(project.root, "pairs")[0]["response"]
    project.forget(texts=[gone])
    pairs = exported(project.root, "pairs")
    assert sorted(pair["source"] for pair in pairs if pair["response"] != gone) == ["books", "films"]
    project.forget(sources=["films"])
    assert exported(project.root, "pairs") == [pair for pair in pairs if pair["source"] == "books"]
    assert "films" not in json.dumps(manifest(project))


def test_curate_applies_the_mix_and_gives_the_rest_with_their_reason(sentences):
    table = pa.table({"text": sentences, "kind": ["saying"] * 2 + ["comment"] * 10})
    result = curate(table, {"mix": {"saying": 0.5}}, skip=[*UNSCORED, "backtranslate"])
    assert Counter(result.kept["kind"].to_pylist()) == {"saying": 2, "comment": 2}
    assert result.rejected["reason"].to_pylist() == ["over_share"] * 8
    assert result.funnel["export"].rejected == 8


def test_the_few_contexts_of_a_stopped_run_do_not_hold_the_sentences_back(mixed, tmp_path, manifest):
    previewed = len(mixed().preview([tmp_path / "a.parquet"], skip=UNSCORED).pairs)
    (mixed().root / "cache/previewed.json").unlink()  # what is left is as a stopped run leaves it
    (project := mixed(EVEN)).update([*UNSCORED, "backtranslate"])
    found = manifest(project)
    assert (found["sentences"], found["pairs"]) == (8, 0)
    assert found["mix"]["pairs"]["left_out"] == {"over_share": previewed}
