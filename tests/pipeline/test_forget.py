import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.models.folder import ARRAY, CONFIG, TEXTS
from caifeng.pipeline import Project, ReadOptions
from caifeng.pipeline.schema import ROW, Chunk, make_table

SECRET = "那年我们在槐树巷偷偷养过一只乌龟"
DISGUISES = [
    SECRET,
    f"回复@小鹿:{SECRET}[doge]",
    "那年我們在槐樹巷偷偷養過一隻烏龜",
    "那年我们在槐树巷[哈哈]偷偷养过一只乌龟！",
    (SECRET, 0),
    f"{SECRET}，后来它爬走了，我们找了整整一个夏天也没有找到它的影子",
]


def decoded(root):
    """All that the folder holds, hidden files included, as one text."""
    files = [path for path in root.rglob("*") if path.is_file()]
    return "".join(
        str(pq.read_table(path).to_pylist())
        if path.read_bytes()[:4] == b"PAR1"
        else path.read_bytes().decode(errors="ignore")
        for path in files
    )


@pytest.fixture
def project(tmp_path, write_rows, sentences, any_context):
    (tmp_path / "p").mkdir()
    settings = "[quality]\nthreshold = 0\n[export]\njsonl = true\nmessages = true\n"
    (tmp_path / "p/caifeng.toml").write_text(settings + any_context)
    made = Project(tmp_path / "p")
    made.run([write_rows("a.parquet", sentences[:6]), write_rows("b.parquet", [*DISGUISES, sentences[6]])])
    assert "槐树巷" in decoded(made.root / "export")
    return made


def assert_gone(project):
    everything = decoded(project.root)
    assert "槐树巷" not in everything
    assert "槐樹巷" not in everything


def test_a_text_goes_from_the_whole_folder_and_nothing_else_does(project, exported, sentences):
    others = [pair for pair in exported(project.root, "pairs") if "槐" not in pair["text"]]
    assert project.forget(texts=[SECRET]) == len(DISGUISES)
    assert_gone(project)
    assert sorted(exported(project.root, "pairs"), key=str) == sorted(others, key=str)
    assert {(row["id"], row["text"]) for row in exported(project.root)} >= {("2-7", sentences[6])}
    assert not any(project.status()["pending_parts"].values())


def test_a_forgotten_text_does_not_come_back(project, write_rows, sentences):
    project.forget(texts=[SECRET])
    highlight = f"{sentences[8]}。{SECRET}。{sentences[9]}。"
    run = project.run(
        [write_rows("c.parquet", [*DISGUISES, highlight, sentences[7]])], ReadOptions(kind="highlight")
    )
    assert run.funnel["import"].reasons == {"forgotten": 2 * len(DISGUISES) + 1}
    assert_gone(project)


@pytest.mark.parametrize("what", [{"batches": [2]}, {"sources": ["b.parquet"]}])
def test_a_batch_or_source_goes_and_may_be_imported_again(project, tmp_path, exported, what):
    assert project.forget(**what) == len(DISGUISES) + 1
    assert_gone(project)
    assert len(exported(project.root)) == 6
    assert [batch.number for batch in project.import_files([tmp_path / "b.parquet"])] == [3]


def test_a_name_that_several_files_have_is_refused(project, tmp_path, write_rows, sentences, snapshot):
    (tmp_path / "other").mkdir()
    project.import_files([write_rows("other/b.parquet", sentences[7:9])])
    before = snapshot(project.root)
    with pytest.raises(CaifengError, match=r"2 imported files named 'b.parquet': batches 2, 3\. .* --batch"):
        project.forget(sources=["b.parquet"])
    assert snapshot(project.root) == before
    assert project.forget(batches=[3]) == 2
    assert project.forget(sources=["b.parquet"]) == len(DISGUISES) + 1


def test_a_crawled_source_goes_with_all_its_batches(tmp_path, sentences):
    project = Project(tmp_path)
    for text in sentences[:2]:
        project.store.add_batch("s", [Chunk(make_table(ROW, 1, text=text, kind="comment", source="s"))], text)
    (tmp_path / "crawl/s").mkdir(parents=True)
    assert project.forget(sources=["s"]) == 2


def test_forgetting_everything_removes_the_export(project):
    project.forget(batches=[1, 2])
    assert_gone(project)
    assert not (project.root / "export").exists()


def test_short_texts_and_other_numbers_take_no_bystanders(tmp_path, write_rows):
    project = Project(tmp_path / "p")
    project.import_files(
        [
            write_rows(
                "a.parquet", ["好看", "晚霞真的特别好看啊朋友", "我在这里等了你3年啊", "我在这里等了你5年啊"]
            )
        ]
    )
    assert project.forget(texts=["好看", "我在这里等了你3年啊"]) == 2


@pytest.mark.parametrize(
    "place", ["cache/contexts", "new/sentences", "p/stages", "_batch.json", "stages/dedup"]
)
def test_the_next_command_finishes_a_forget_that_was_killed(project, signalled, place):
    assert signalled(signal.SIGKILL, place, 0, "forget", SECRET, "-p", project.root).returncode < 0
    assert project.status()["unfinished_forget"]
    project.stage("likes")
    assert_gone(project)


@pytest.mark.parametrize("what", [{}, {"batches": [3]}, {"sources": ["c.csv"]}, {"texts": [SECRET, "……"]}])
def test_a_bad_request_changes_nothing(project, snapshot, what):
    before = snapshot(project.root)
    with pytest.raises(CaifengError):
        project.forget(**what)
    assert snapshot(project.root) == before


def test_the_command_takes_a_file_of_texts(project, tmp_path, caifeng):
    (tmp_path / "takedown.txt").write_text(SECRET + "\n", "gb18030")
    done = caifeng("forget", "--file", "takedown.txt", "-p", project.root, "--json")
    assert json.loads(done.stdout) == {"removed": len(DISGUISES)}
    assert_gone(project)


def test_a_forgotten_title_takes_no_rows_with_it(tmp_path, sentences, exported):
    rows = make_table(ROW, 3, text=[SECRET, *sentences[:2]], title=SECRET, kind="comment", source="s")
    project = Project(tmp_path)
    project.store.add_batch("s", [Chunk(rows)], "digest")
    assert project.forget(texts=SECRET) == 1
    assert [row["title"] for row in exported(tmp_path)] == [None, None]
    assert_gone(project)


def test_the_export_keeps_the_form_that_flags_gave_it(project):
    project.settings = project.settings.changed("export", {"valid": 0.5})
    project.update()
    Project(project.root).forget(texts=[SECRET])
    assert list(project.root.glob("export/sentences/valid-*"))


@pytest.mark.parametrize(
    "content",
    [
        f"text,likes\n今天真的好累啊,5\n我记得,{SECRET},5\n还有别的话要说,5\n".encode(),
        f"text,likes\n今天真的好累啊,5\n{SECRET},很多\n还有别的话要说,5\n".encode(),
        ("今天真的好累啊，不想说话\n" * 50).encode() + SECRET.encode("gbk"),
    ],
    ids=["unquoted comma", "bad likes", "a GBK line"],
)
def test_no_row_of_a_file_of_texts_is_skipped(project, tmp_path, content):
    path = tmp_path / ("takedown.csv" if content.startswith(b"text") else "takedown.txt")
    path.write_bytes(content)
    command = [sys.executable, "-m", "caifeng", "forget", "--file", path, "-p", project.root]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode:
        assert done.stderr.splitlines()[-1].startswith(f"error: {path.name}")
    else:
        assert_gone(project)


def test_a_file_goes_without_the_rows_of_another_batch_that_carry_its_name(project, tmp_path):
    shutil.copy(next(project.root.glob("export/sentences/*")), tmp_path / "earlier.parquet")
    [copy] = project.import_files([tmp_path / "earlier.parquet"])
    assert project.forget(sources=["a.parquet"]) == 6
    assert project.store.batch(copy.number).rows == copy.rows


def test_a_crawled_source_goes_without_an_import_of_its_name(tmp_path, write_rows, sentences, exported):
    project = Project(tmp_path / "p")
    project.import_files([write_rows("a.parquet", sentences[:3])], {"source": "forum"})
    rows = make_table(ROW, 1, text=sentences[5], kind="comment", source="forum")
    project.store.add_batch("forum", [Chunk(rows)], "0" * 64)
    assert project.forget(sources=["forum"]) == 1
    assert len(exported(project.root)) == 3


CHANGES = ["model = 'nowhere'", "candidates = 3", "min_score = 1", "[length]\nmin = 29"]


@pytest.mark.parametrize("change", CHANGES)
def test_whatever_the_settings_have_become_only_what_was_named_goes(project, exported, change):
    others = [pair for pair in exported(project.root, "pairs") if "槐" not in pair["text"]]
    (project.root / "caifeng.toml").write_text(f"[backtranslate]\n{change}")
    Project(project.root).forget(texts=[SECRET])
    assert_gone(project)
    assert sorted(exported(project.root, "pairs"), key=str) == sorted(others, key=str)
    assert "forgetting" not in {key for key, value in project.store.marker().items() if value}


def test_pairs_stay_in_the_export_until_new_ones_replace_them(project, exported):
    pairs = exported(project.root, "pairs")
    project.save_settings("backtranslate", {"candidates": 3})
    project.update(generate=False)
    assert exported(project.root, "pairs") == pairs


def test_a_retriever_inside_the_project_forgets_too(project, sentences):
    folder = project.root / "models/retriever"
    folder.mkdir(parents=True)
    (folder / CONFIG).write_text("{}")
    (folder / TEXTS).write_text(json.dumps([sentences[0], SECRET, sentences[1]], ensure_ascii=False), "utf-8")
    np.save(folder / ARRAY, np.arange(3))
    project.forget(texts=[SECRET])
    assert json.loads((folder / TEXTS).read_bytes()) == sentences[:2]
    assert np.load(folder / ARRAY).tolist() == [0, 2]
