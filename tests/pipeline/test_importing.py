import json
import subprocess
import sys

import pandas as pd
import pytest

CURATE = ["backtranslate"]


@pytest.fixture
def table(tmp_path, sentences):
    """Only its second row has enough likes, in a column that cannot be told from its name."""
    pd.DataFrame({"text": sentences[:2], "h": [1, 50]}).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


def test_the_same_bytes_with_other_options_replace_their_batch(configured, table, exported, sentences):
    project = configured()
    project.run([table], skip=CURATE)
    assert len(exported(project.root)) == 2
    project.run([table], {"likes_column": "h"}, CURATE)
    assert [(row["id"], row["text"]) for row in exported(project.root)] == [("1-2", sentences[1])]
    project.run([table], {"kind": "saying"}, CURATE)
    assert [row["kind"] for row in exported(project.root)] == ["saying"] * 2
    assert len(project.status()["batches"]) == 1


def test_rows_read_in_the_wrong_encoding_are_replaced(configured, tmp_path, sentences):
    (tmp_path / "a.txt").write_text("\n".join(sentences), "gb18030")
    project = configured()
    project.import_files([tmp_path / "a.txt"], {"encoding": "cp1251"})
    project.import_files([tmp_path / "a.txt"], {"encoding": "gb18030"})
    assert list(pd.read_parquet(project.root / "raw/000001").text) == sentences
    assert len(project.status()["batches"]) == 1


def test_nothing_that_is_shared_names_a_path_under_a_folder(configured, tmp_path, sentences):
    (tmp_path / "weibo/远行的鱼").mkdir(parents=True)
    pd.DataFrame({"text": sentences}).to_csv(tmp_path / "weibo/远行的鱼/5512034871.csv")
    project = configured("[export]\njsonl = true")
    project.run([tmp_path / "weibo"], skip=CURATE)
    shared = [project.root / "report.html", *project.root.glob("export/*.*"), *project.root.rglob("*.jsonl")]
    text = "".join(path.read_text("utf-8") for path in shared)
    text += pd.read_parquet(project.root / "export/sentences").to_csv()
    assert "weibo" in text
    assert "远行的鱼" not in text
    assert "5512034871" not in text


def test_nanosecond_times_and_an_unusual_text_column(tmp_path, caifeng, sentences):
    times = pd.to_datetime(range(1, len(sentences) + 1), unit="ns")
    pd.DataFrame({"utterance_zh": sentences, "at": times}).to_parquet(tmp_path / "a.parquet")
    [batch] = json.loads(caifeng("import", "a.parquet", "-p", "p", "--json").stdout)["batches"]
    assert batch["rows"] == len(sentences)


def test_splitting_a_long_highlight_takes_linear_memory(configured, write_rows, sentences):
    text = "。".join(sentences * 500)
    project = configured()
    project.import_files([write_rows("a.parquet", [text])], {"kind": "highlight"})
    script = (
        "import sys, pyarrow; from caifeng.pipeline import Project\n"
        "pieces = Project(sys.argv[1]).stage('clean')['clean'].pieces\n"
        "print(pieces, pyarrow.default_memory_pool().max_memory())"
    )
    pieces, peak = map(int, subprocess.check_output([sys.executable, "-c", script, project.root]).split())
    assert pieces == 5999
    assert peak < 200 * len(text.encode())  # a copy for each piece would be 6,000 times
