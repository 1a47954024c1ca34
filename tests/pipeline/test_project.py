import shutil
import signal
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.filters.toxicity import Toxicity
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.pipeline import Project, ReadOptions, Settings
from caifeng.pipeline.schema import PAIR, ROW, SCORED, Chunk, make_table

CURATE = ["backtranslate"]
ANY_CONTEXT = "[backtranslate]\nmin_score = 0\n"


@pytest.fixture
def project(tmp_path, write_rows, sentences):
    made = Project(tmp_path / "p")
    made.run([write_rows("a.parquet", sentences[:8])], skip=CURATE)
    return made


def configure(project, text):
    (project.root / "caifeng.toml").write_text(text, "utf-8")
    return Project(project.root)


def rejected(project, stage):
    return pq.read_table(project.root / "rejected" / stage).to_pylist()


def test_each_dropped_row_has_its_stage_reason_and_evidence(tmp_path, write_rows, exported):
    rows = [
        ("没有几个人给这条评论点赞啊", 10),
        ("转发微博", 99),
        ("太短了", 99),
        ("楼主就是个脑残，赶紧滚出去", 99),
        ("世上无难事，就怕有心人", 20),
        ("回复@小鹿:世上无难事，只怕有心人[doge]", 30),
        ("", 1),
        ("他转过身去，慢慢地走出了院子。", 99),
    ]
    project = Project(tmp_path / "p")
    funnel = project.run([write_rows("a.parquet", rows)], skip=CURATE).funnel

    found = {stage: [(row["id"], row["reason"]) for row in rejected(project, stage)] for stage in funnel}
    assert found == {
        "import": [(None, "empty")],
        "likes": [("1-1", "few_likes")],
        "clean": [("1-2", "boilerplate")],
        "length": [("1-3", "too_short")],
        "toxicity": [("1-4", "toxic")],
        "quality": [("1-7", "narration")],
        "dedup": [("1-5", "duplicate")],
    }
    [duplicate] = rejected(project, "dedup")
    assert (duplicate["twin"], duplicate["detail"]) == ("1-6", "世上无难事，只怕有心人")
    [kept] = exported(project.root)
    assert (kept["id"], kept["text"], kept["origin"]) == ("1-6", "世上无难事，只怕有心人", "a.parquet:6")
    assert pq.read_table(project.root / "export/sentences").schema == SCORED


def test_pieces_lead_back_to_their_row(tmp_path, write_rows, exported):
    text = "人总要学着和不完美的自己相处。但是这件事从来都不容易。真正的平静来自内心而不是远方。"
    project = Project(tmp_path / "p")
    run = project.run([write_rows("a.parquet", [(text, 1)])], ReadOptions(kind="highlight"), CURATE)
    assert sorted(row["id"] for row in exported(project.root)) == ["1-1-1", "1-1-3"]
    assert (run.funnel["clean"].pieces, run.funnel["clean"].reasons) == (2, {"fragment": 1})


def test_a_second_run_writes_nothing(project, tmp_path, snapshot):
    before = snapshot(project.root)
    Project(project.root).run([tmp_path / "a.parquet"], skip=CURATE)
    assert snapshot(project.root) == before


def test_a_stage_that_drops_nothing_holds_a_copy_of_its_input(project):
    [raw], [kept] = (project.root.glob(f"{folder}/0*.parquet") for folder in ("raw/*", "stages/likes"))
    assert kept.read_bytes() == raw.read_bytes()
    assert not kept.samefile(raw)


def test_the_same_file_under_another_name_adds_nothing(project, tmp_path):
    assert project.import_files([(tmp_path / "a.parquet").rename(tmp_path / "b.parquet")]) == []


def test_new_rows_leave_old_parts_and_old_rows_alone(project, write_rows, sentences, snapshot, exported):
    before = snapshot(project.root / "stages")
    project.run([write_rows("b.parquet", [(sentences[0] + "！", 9999), sentences[9]])], skip=CURATE)
    assert before.items() < snapshot(project.root / "stages").items()
    assert {row["text"] for row in exported(project.root)} == {*sentences[:8], sentences[9]}


def test_a_changed_setting_redoes_only_what_follows(project, snapshot):
    before = snapshot(project.root / "stages")
    assert configure(project, "[length]\nmax = 13").update(CURATE)["dedup"].kept == 4
    after = snapshot(project.root / "stages")
    assert {path.parent.name for path in after.keys() - before.keys()} == {
        "length",
        "toxicity",
        "quality",
        "dedup",
    }
    assert len(after) == len(before)


def test_a_moved_threshold_neither_scores_nor_generates_again(project, monkeypatch, exported):
    configure(project, ANY_CONTEXT).update()
    pairs = exported(project.root, "pairs")
    monkeypatch.delattr(DialogueModel, "write")
    scored, score = [], Toxicity.score
    monkeypatch.setattr(
        Toxicity, "score", lambda self, texts: scored.extend(texts.to_pylist()) or score(self, texts)
    )
    configure(project, ANY_CONTEXT + "[toxicity]\nthreshold = 0.51").update()
    assert exported(project.root, "pairs") == pairs
    assert not {pair["response"] for pair in pairs} & {*scored}


def test_pairs_keep_the_sentence_as_the_response(project, sentences):
    tally = configure(project, ANY_CONTEXT).update()["backtranslate"]
    pairs = pq.read_table(project.root / "export/pairs")
    assert pairs.drop_columns("messages").schema == PAIR
    assert 4 <= len(pairs) == tally.kept == 8 - tally.rejected
    for pair in pairs.to_pylist():
        assert pair["response"] == pair["text"] in sentences
        assert pair["context"] not in ("", pair["response"])
        assert pair["model"].startswith("bundled-")


def test_skipping_backtranslate_keeps_the_pairs_made_so_far(project, write_rows, sentences, exported):
    project = configure(project, ANY_CONTEXT)
    project.update()
    pairs = exported(project.root, "pairs")
    project.run([write_rows("b.parquet", sentences[8:])], skip=CURATE)
    assert (len(exported(project.root)), exported(project.root, "pairs")) == (12, pairs)


def test_a_run_that_keeps_nothing_names_the_stage_and_spares_the_export(project, snapshot):
    before = snapshot(project.root / "export")
    [failure] = configure(project, "[length]\nmin = 29").run(skip=CURATE).failures
    assert failure.startswith("length dropped all 8 rows")
    assert snapshot(project.root / "export") == before


def test_one_bad_file_adds_none(project, tmp_path, write_rows, sentences, snapshot):
    (tmp_path / "bad.parquet").write_bytes(b"PAR1 cut short")
    files = [write_rows("b.parquet", sentences[8:]), tmp_path / "bad.parquet"]
    before = snapshot(project.root)
    for root in (project.root, tmp_path / "new" / "project"):
        with pytest.raises(CaifengError, match=r"bad\.parquet"):
            Project(root).run(files)
    assert snapshot(project.root) == before
    assert not (tmp_path / "new").exists()


def test_a_folder_with_its_own_export_is_not_taken_over(tmp_path):
    (tmp_path / "export").mkdir()
    with pytest.raises(CaifengError, match="export may not be caifeng's"):
        Project(tmp_path)


def test_a_linked_export_is_refused(project, tmp_path):
    (project.root / "export").symlink_to((project.root / "export").rename(tmp_path / "elsewhere"))
    with pytest.raises(CaifengError, match="export is a link"):
        project.update()


def test_a_project_inside_an_imported_folder_is_not_imported(project, tmp_path):
    assert project.import_files(tmp_path) == []


def test_export_shows_the_latest_likes_of_a_crawled_item(tmp_path, sentences, exported):
    project = Project(tmp_path)
    for likes in (3, 12, 40):
        rows = make_table(ROW, 1, text=sentences[0], kind="comment", source="s", item="7", likes=likes)
        project.store.add_batch("s", [Chunk(rows)], str(likes))
    project.update(CURATE)
    assert [(row["id"], row["likes"]) for row in exported(tmp_path)] == [("2-1", 40)]


@pytest.mark.parametrize(
    ("crawls", "left"),
    [
        (["a0 b1", "a2"], "12"),
        (["a0", "a1", "a0"], "0"),  # edited back
        (["a0 b0", "a1"], "01"),  # b was dropped as a's duplicate, and still says it
        (["a0", "a"], "0"),  # the edit is too short
        (["a01", "a02"], "02"),  # one sentence of a highlight was edited
        (["a0 a1", "a2"], "012"),  # a key that rows share tells nothing
    ],
)
def test_export_holds_one_version_of_an_edited_item(tmp_path, sentences, exported, crawls, left):
    """A crawl lists its rows: a letter for the item, then the numbers of its sentences."""
    (tmp_path / "caifeng.toml").write_text("[length]\nmax = 20")
    project = Project(tmp_path)
    for at, crawl in enumerate(crawls):
        items = [row[0] for row in crawl.split()]
        texts = ["".join(f"{sentences[int(n)]}。" for n in row[1:]) or "算了" for row in crawl.split()]
        rows = make_table(
            ROW, len(items), text=texts, item=items, kind="highlight", source="s", collected_at=at
        )
        project.store.add_batch("s", [Chunk(rows)], str(at))
        project.update(CURATE)
    assert sorted(row["text"] for row in exported(tmp_path)) == sorted(f"{sentences[int(n)]}。" for n in left)


def test_status_follows_the_work(project, write_rows, sentences):
    assert project.status()["export"] == {"current": True, "sentences": 8, "pairs": 0}
    project.import_files([write_rows("b.parquet", sentences[8:])])
    project.stage("clean")
    status = project.status()
    assert list(status["pending_parts"].values()) == [0, 0, 1, 1, 1, 1, 2]
    assert not status["export"]["current"]


CLAUSES = [
    "今天天气很好",
    "我们去公园散步",
    "不想上班",
    "晚饭吃什么呢",
    "。",
    "[doge]",
    "第3天",
    "傻逼",
    "但是下雨了。",
]
ROWS = st.tuples(
    st.lists(st.sampled_from(CLAUSES), min_size=1, max_size=7).map("".join), st.none() | st.integers(8, 14)
)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["comment", "highlight"]), st.lists(ROWS, min_size=2, max_size=12)),
        min_size=1,
        max_size=3,
    )
)
def test_running_after_each_batch_equals_running_once(sentences, exported, batches):
    def build(root, eager):
        project = Project(root)
        project.settings = Settings(workers=1 if eager else 3)
        for number, (kind, rows) in enumerate([("saying", [(sentences[0], 0)] * 2), *batches]):
            parts = [rows[:1], rows[1:]]
            tables = [
                make_table(
                    ROW, len(p), text=[r[0] for r in p], likes=[r[1] for r in p], kind=kind, source="s"
                )
                for p in parts
            ]
            project.store.add_batch("s", map(Chunk, tables), str(number))
            if eager:
                project.update(CURATE)
        funnel = project.update(CURATE)
        return funnel, exported(root), [(row["id"], row["detail"]) for row in rejected(project, "dedup")]

    with tempfile.TemporaryDirectory() as folder:
        once = build(Path(folder, "once"), eager=False)
        assert build(Path(folder, "each"), eager=True) == once
        read = once[0]["import"].kept
        for stage, tally in list(once[0].items())[1:]:
            sizes = [len(pq.read_table(Path(folder, "once", side, stage))) for side in ("stages", "rejected")]
            assert (tally.read, [tally.kept, tally.rejected]) == (read, sizes)
            assert read + tally.pieces == sum(sizes)
            read = tally.kept


def test_a_project_stored_in_format_1_opens_whole(tmp_path, write_rows, exported):
    root = shutil.copytree(Path(__file__).parent / "data/format-1", tmp_path / "p")
    texts = ["这一句话后来被人要求删除了", "猫在窗台上睡了整整一个下午"]
    run = Project(root).run([write_rows("a.parquet", texts)], skip=["quality", *CURATE])
    assert run.funnel["import"].reasons == {"forgotten": 2, "empty": 1}
    assert sorted((row["id"], row["likes"]) for row in exported(root)) == [
        ("1-1", 20),
        ("1-3", 40),
        ("3-2", None),
    ]


@pytest.mark.parametrize("killed_at", [None, 0, 1, 2])
def test_paths_under_a_folder_leave_the_rows_of_format_1(tmp_path, exported, signalled, dropped, killed_at):
    root = shutil.copytree(Path(__file__).parent / "data/format-1-folder", tmp_path / "p")
    if killed_at is not None:
        assert signalled(signal.SIGKILL, str(root), killed_at, "likes", "-p", root).returncode < 0
    project = Project(root)
    project.run(skip=["quality", *CURATE])
    [row], [aside] = exported(root), dropped(project, "import")
    assert (row["id"], row["likes"], row["source"], row["origin"]) == ("1-1", 20, "weibo", "weibo/1:2")
    assert aside["origin"] == "weibo/1:3"
    for name in ("report.html", "export/README.md", "export/manifest.json"):
        assert "小鹿" not in (root / name).read_text("utf-8")
    assert project.forget(sources=["weibo/小鹿/1234.csv"]) == 1
