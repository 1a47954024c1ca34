"""What verdicts do to the export, and what they outlast."""

import pytest

from caifeng import CaifengError
from caifeng.filters.quality import Quality
from caifeng.pipeline import Project, ReadOptions, Review
from caifeng.pipeline.explain import explain

DUPLICATE, SHORT, PHONE, UNLIKED = "1-13", "1-14", "1-15", "1-16"
EDIT = "你最近有什么开心的事情吗"


def test_a_project_without_verdicts_shows_no_review(project, review, snapshot):
    before = snapshot(project.root)
    assert review.rows()
    assert not [stage for stage in project.update() if "review" in stage]
    assert snapshot(project.root) == before


def test_a_rejected_sentence_is_out_and_its_duplicate_stays_out(project, review, export, dropped, sentences):
    review.reject("1-1", "sentence")
    funnel, kept, pairs = export()
    assert not {"1-1", DUPLICATE} & {*kept, *pairs}
    assert funnel["review"].reasons == {"rejected": 1}
    assert [row["id"] for row in dropped(project, "review")] == ["1-1"]
    step = explain(sentences[0], project).pieces[0].dropped
    assert (step.stage, step.reason) == ("review", "rejected")


def test_a_duplicate_that_dedup_prefers_does_not_replace_a_rejected_sentence(
    project, review, export, dropped, sentences
):
    review.reject(DUPLICATE, "sentence")
    assert "1-1" not in export()[1]
    [row] = dropped(project, "review")
    assert (row["reason"], row["detail"][:12]) == ("like_rejected", sentences[0])
    review.accept("1-1", subject="sentence")
    assert "1-1" in export()[1]


def test_pairs_are_rejected_edited_and_picked(project, review, paired, export, snapshot):
    gone, edited, picked = (row["id"] for row in paired[:3])
    other = review.candidates(picked)[-1]
    review.reject(gone)
    review.accept(edited, "加我微信abc12345\n聊聊")
    review.accept(picked, other["context"])
    before = snapshot(project.root / "cache"), snapshot(project.root / "stages")
    funnel, kept, pairs = export()
    assert gone in kept
    assert gone not in pairs
    assert funnel["review_pairs"].reasons == {"rejected": 1}
    assert (pairs[edited]["context"], pairs[edited]["model"]) == ("*** 聊聊", "review")
    assert (pairs[picked]["context"], pairs[picked]["score"]) == (other["context"], other["score"])
    assert snapshot(project.root / "cache") == before[0]
    assert snapshot(project.root / "stages").items() > before[1].items()  # no earlier stage ran again


def test_dropped_rows_are_rescued_cleaned_and_masked(project, review, export, monkeypatch):
    for name in (DUPLICATE, SHORT, PHONE, UNLIKED):
        review.accept(name)
    scored, score = [], Quality.score
    monkeypatch.setattr(Quality, "score", lambda self, texts: scored.extend(texts) or score(self, texts))
    funnel, kept, _ = export()
    assert len(scored) == 3  # only those that had never reached it
    assert len(kept) == 16
    assert kept[PHONE] == "有空的话打我***一起吃饭"
    assert kept[UNLIKED] == "下雨天最适合在家里听歌了"
    assert [funnel[name].rescued for name in ("likes", "clean", "length")] == [1, 1, 1]
    assert export(generate=True)[0]["backtranslate"].read == 16
    assert "rescued in review" in str(explain("我也好想去海边", project).pieces[0].steps)
    while review.undo():
        pass
    assert len(export()[1]) == 12


def test_a_rescued_row_with_a_typed_context_is_a_pair_at_once(review, paired, export):
    review.accept(SHORT, EDIT)
    pairs = export()[2]
    assert pairs[SHORT]["context"] == EDIT
    assert len(pairs) == len(paired) + 1


def test_copies_of_a_rescued_row_are_still_duplicates(project, review, export, write_rows):
    review.accept(SHORT)
    project.import_files([write_rows("more.parquet", ["我也好想去海边"] * 2)])
    assert list(export()[1].values()).count("我也好想去海边") == 1


@pytest.mark.parametrize("export_between", [False, True])
def test_a_rescued_duplicate_unseats_no_row_whenever_it_came(project, export, write_rows, export_between):
    first, near, far = ("其实周末我想和朋友一起去公园散步"[at : at + 12] for at in (0, 2, 4))
    project.import_files([write_rows("two.parquet", [first, near])])
    assert near not in export()[1].values()
    Review(project).accept("2-2")
    if export_between:
        export()
    project.import_files([write_rows("third.parquet", [far])])
    assert {first, near, far} <= set(export()[1].values())


def test_an_evaluation_set_outranks_a_verdict(project, review, export, sentences, tmp_path):
    review.accept("1-2", subject="sentence")
    (tmp_path / "exam.txt").write_text(sentences[1], "utf-8")
    project.save_settings("decontaminate", {"files": [tmp_path / "exam.txt"]})
    assert "1-2" not in export()[1]


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("backtranslate", {"min_score": 1.0}),
        ("backtranslate", {"method": "sample", "seed": 5}),
        ("quality", {"threshold": 1.0}),
        ("length", {"min": 29}),
    ],
)
def test_pairs_keep_their_verdicts_under_other_settings(project, review, paired, export, table, values):
    accepted, rejected = paired[:2]
    review.accept(accepted["id"])
    review.reject(rejected["id"])
    project.save_settings(table, values)
    for generate in (False, True):
        pairs = export(generate)[2]
        assert rejected["id"] not in pairs
        assert all(pairs[accepted["id"]][key] == accepted[key] for key in ("context", "score", "model"))


def test_verdicts_follow_their_rows_through_a_reimport_and_another_cleaner(project, review, export, tmp_path):
    review.reject("1-2", "sentence")
    review.accept(UNLIKED, EDIT)
    project.import_files([tmp_path / "rows.parquet"], ReadOptions(source="renamed"))
    project.save_settings("clean", {"simplify": False})
    _, kept, pairs = export(generate=True)
    assert "1-2" not in kept
    assert (pairs[UNLIKED]["context"], pairs[UNLIKED]["response"]) == (EDIT, "下雨天最適合在家裡聽歌了")


def test_pieces_of_a_highlight_are_judged_apart(project, review, export, write_rows):
    text = "山上的桃花今年开得特别早。真美啊。我们约好明年春天再一起来看它们开花。"
    project.import_files([write_rows("book.parquet", [text])], {"kind": "highlight"})
    review.reject("2-1-1")
    review.accept("2-1-2")
    assert sorted(name for name in export()[1] if name.startswith("2-")) == ["2-1-2", "2-1-3"]


def test_verdicts_are_taken_while_a_run_holds_the_project(project, paired, export):
    with project.locked():
        for row in paired[:2]:  # the second finds parts that are out of date
            Review(project.root).reject(row["id"], "sentence")
        Review(project.root).accept(paired[2]["id"], EDIT)
    funnel, _, pairs = export()
    assert (funnel["review"].rejected, pairs[paired[2]["id"]]["context"]) == (2, EDIT)


@pytest.mark.parametrize(("subject", "side"), [("sentence", 1), ("pair", 2)])
def test_an_accepted_row_is_taken_first(project, review, export, subject, side):
    project.save_settings("export", {"max_rows": 1 if subject == "pair" else len(export()[2]) + 1})
    name = SHORT if subject == "sentence" else review.rows(order="worst")[0]["id"]
    review.accept(name, subject=subject)
    assert name in export()[side]


def test_an_open_review_follows_the_settings_file(project, review):
    assert not review.rows(subject="sentence", reason="too_long")
    Project(project.root).save_settings("length", {"max": 12})
    assert review.rows(subject="sentence", reason="too_long")


def test_skipping_review_sets_every_verdict_aside(project, review, exported):
    before = exported(project.root), exported(project.root, "pairs")
    review.accept(SHORT, EDIT)
    review.reject("1-2", "sentence")
    project.update(["review"], generate=False)
    assert (exported(project.root), exported(project.root, "pairs")) == before
    assert review.export()["review"].rejected == 1


def test_undo_brings_back_the_verdict_before(review, paired):
    name = paired[0]["id"]
    review.accept(name, EDIT)
    review.reject(name)
    review.undo(name)
    assert [(row["id"], row["context"]) for row in review.rows(verdict="accepted")] == [(name, EDIT)]


def test_a_line_that_a_kill_cut_short_costs_no_other(project, review, export):
    review.reject("1-2", "sentence")
    path = project.root / "caifeng-verdicts.jsonl"
    path.write_bytes(path.read_bytes() + path.read_bytes()[:62])
    review.reject("1-3", "sentence")
    assert export()[0]["review"].rejected == 2
    path.write_bytes(b"oops\n" + path.read_bytes())
    with pytest.raises(CaifengError, match="jsonl:1 is damaged"):
        project.update()


@pytest.mark.parametrize("what", [{"batches": [2]}, {"sources": ["b.parquet"]}, {"texts": ["想去看极光"]}])
def test_forget_erases_verdicts_and_their_contexts(project, review, write_rows, what):
    project.import_files([write_rows("b.parquet", ["想去看极光"])])
    review.accept("2-1", EDIT)
    review.reject("1-2", "sentence")
    project.update(generate=False)
    Project(project.root).forget(**what)
    held = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert not any(text.encode() in held for text in ("想去看极光", EDIT))
    assert len(review.reviewed.verdicts) == 1
    with pytest.raises(CaifengError, match="no row with the id '2-1'"):
        review.accept("2-1")  # from a page that was open all along


def test_a_forgotten_context_goes_and_cannot_be_typed_again(project, review, paired, export):
    review.accept(paired[0]["id"], EDIT)
    export()
    project.forget(texts=[EDIT])
    assert EDIT not in str(export()[2]) + (project.root / "caifeng-verdicts.jsonl").read_text("utf-8")
    with pytest.raises(CaifengError, match="forgotten"):
        review.accept(paired[0]["id"], f"{EDIT}？")


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"reason": "too_short"}, [SHORT]),
        ({"fate": "dropped"}, [DUPLICATE, SHORT, PHONE, UNLIKED]),
        ({"search": "晚霞", "fate": "any"}, ["1-1", DUPLICATE]),
        ({"search": "#1-3"}, ["1-3"]),
        ({"source": "other"}, []),
        ({"min_score": 1.1}, []),
    ],
)
def test_filters(review, filters, ids):
    assert sorted(row["id"] for row in review.rows(subject="sentence", **filters)) == ids


@pytest.mark.parametrize(("subject", "side"), [("sentence", 1), ("pair", 2)])
def test_the_outlook_foretells_the_export(review, export, subject, side):
    rows = review.rows(subject=subject, order="best")
    value = (rows[3]["score"] + rows[4]["score"]) / 2
    review.reject(rows[0]["id"], subject)
    for row in (rows[1], rows[2], rows[-1]):
        review.accept(row["id"], subject=subject)
    found = review.outlook(subject, value)
    assert (found.precision.good, found.precision.judged) == (2, 3)
    assert found.precision.interval == pytest.approx((0.208, 0.939), abs=1e-3)
    review.save_threshold(subject, value)
    assert len(export()[side]) == found.kept
    assert Review(review.project.root).outlook(subject).saved == value
