import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.pipeline.demo import FIRST_LINE, demo_project
from caifeng.pipeline.progress import Progress


def test_the_demo_runs_every_stage_and_can_be_repeated(caifeng, tmp_path):
    shown = caifeng("demo").stdout
    root = tmp_path / "caifeng-demo"
    sentences = pq.read_table(root / "export/sentences")
    assert set(sentences["kind"].to_pylist()) == {"comment", "saying", "highlight"}
    assert not any(
        word in text for text in sentences["text"].to_pylist() for word in ["傻逼", "微信", "捂脸"]
    )
    for stage in ["likes", "clean", "length", "toxicity", "dedup"]:
        assert sum(pq.read_metadata(path).num_rows for path in (root / "rejected" / stage).rglob("*.parquet"))
    assert sum(text in shown for text in pq.read_table(root / "export/pairs")["response"].to_pylist()) >= 2

    caifeng("demo")
    assert len(list((root / "raw").iterdir())) == 3
    assert pq.read_table(root / "export/sentences").equals(sentences)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", "mine"),
        ("caifeng.toml", "workers = 1"),
        ("caifeng.toml", FIRST_LINE + '[sources.mine]\nspider = "discourse"\nurl = "http://127.0.0.1:9"'),
    ],
)
def test_the_demo_leaves_other_folders_alone(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(CaifengError, match="more than a demo"):
        demo_project(tmp_path, Progress())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]
