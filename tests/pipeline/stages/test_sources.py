"""Named sources, their own settings, and the user's own columns."""

import pandas as pd
import pytest

from caifeng import CaifengError
from caifeng.pipeline import Project, curate
from caifeng.pipeline.explain import explain

CURATE = ["backtranslate"]
LONG = "我觉得人这一辈子最重要的还是开心，别的事情其实都没有那么要紧，你说是不是呢"


@pytest.fixture
def two_sources(configured, write_rows, sentences):
    project = configured()
    project.import_files([write_rows("a.parquet", [(LONG, 50), (sentences[0], 3)])], {"source": "films"})
    project.import_files(
        [write_rows("b.parquet", [(LONG + "啊", 50), (sentences[1], 3), (sentences[2], 50)])]
    )
    return configured


def test_a_source_has_its_own_likes_and_length(two_sources, exported, sentences):
    project = two_sources(
        "[quality]\nthreshold = 0\n[per_source.films]\nlength.max = 60\nlikes.more_than = 1"
    )
    project.update(CURATE)
    assert sorted((row["source"], row["text"]) for row in exported(project.root)) == sorted(
        [("films", LONG), ("films", sentences[0]), ("b.parquet", sentences[2])]
    )
    assert explain(LONG * 2, project, source="films").pieces[0].steps[2].evidence.endswith("10 to 60")


def test_a_source_has_its_own_quality_and_the_others_are_not_redone(two_sources, snapshot, dropped):
    project = two_sources("[likes]\nmore_than = 1")
    project.update(CURATE)
    before = snapshot(project.root / "stages/quality").keys() | snapshot(project.root / "cache").keys()
    project = two_sources("[likes]\nmore_than = 1\n[per_source.films]\nquality.threshold = 1")
    project.update(CURATE)
    assert [row["source"] for row in dropped(project, "quality")] == ["films"]
    after = snapshot(project.root / "stages/quality").keys() | snapshot(project.root / "cache").keys()
    assert [(path.parent.name, path.name[:6]) for path in after - before] == [("quality", "000001")]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("[per_source.flims]\nlength.max = 60", "no such source. Did you mean films?"),
        ("[per_source.films]\nlength.mxa = 60", "mxa is not a setting. Did you mean max?"),
        ("[per_source.films]\ndedup.similarity = 1", "takes the thresholds of likes, length, quality"),
    ],
)
def test_a_wrong_name_says_what_to_change(two_sources, table, cause):
    with pytest.raises(CaifengError, match=cause):
        two_sources(table).update(CURATE)


def test_a_flag_with_a_source_is_saved_for_that_source(two_sources, caifeng, tmp_path):
    caifeng("length", "-p", "p", "--source", "films", "--max", 60)
    settings = Project(tmp_path / "p").settings
    assert (settings.length.max, settings.for_source("films").length.max) == (30, 60)


def test_a_named_column_reaches_the_export_and_no_other_does(
    configured, any_context, tmp_path, write_rows, sentences, exported
):
    pd.DataFrame({"text": sentences[:4], "topic": list("abcd"), "user": "小鹿"}).to_csv(tmp_path / "a.csv")
    project = configured(any_context)
    project.import_files([write_rows("b.parquet", sentences[4:6])])
    project.run([tmp_path / "a.csv"], {"keep_columns": ["topic"]})
    topics = dict(zip(sentences, [*"abcd", None, None], strict=False))
    for name in ("sentences", "pairs"):
        rows = exported(project.root, name)
        assert rows
        assert [row["topic"] for row in rows] == [topics[row["text"]] for row in rows]
        assert "user" not in rows[0]


def test_a_named_column_passes_through_stages_alone(tmp_path, caifeng, sentences):
    pd.DataFrame({"text": sentences[:2], "topic": ["a", "b"]}).to_csv(tmp_path / "a.csv")
    caifeng("clean", "a.csv", "--keep-column", "topic", "-o", "b.parquet")
    caifeng("quality", "b.parquet", "-o", "c.parquet")
    caifeng("dedup", "c.parquet", "-o", "d.parquet")
    rows = pd.read_parquet(tmp_path / "d.parquet")
    assert list(rows.topic) == ["a", "b"]
    assert rows.quality.min() > 0.5


def test_curate_carries_a_named_column(sentences):
    frame = pd.DataFrame({"text": [sentences[0], "短"], "topic": [7, 8]})
    result = curate(frame, options={"keep_columns": ["topic"]})
    assert (list(result.kept.topic), list(result.rejected.topic)) == ([7], [8])
