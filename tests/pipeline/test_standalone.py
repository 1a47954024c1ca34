import pandas as pd
import pyarrow as pa
import pytest

from caifeng import CaifengError
from caifeng.filters.length import Length
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.pipeline import ReadOptions, Settings, curate
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.standalone import stage_files


def test_a_chain_keeps_the_toxicity_score_until_the_text_changes(tmp_path, write_rows, sentences):
    def alone(stage, file):
        stage_files(
            stage, [file], out := tmp_path / f"{stage}.parquet", None, Settings(), ReadOptions(), Progress()
        )
        return out

    scored = alone("toxicity", write_rows("a.parquet", sentences))
    scores = list(pd.read_parquet(scored).toxicity)
    assert list(pd.read_parquet(alone("dedup", alone("length", scored))).toxicity) == scores
    assert "toxicity" not in pd.read_parquet(alone("clean", scored))


def test_a_stage_that_keeps_nothing_spares_its_output(tmp_path, write_rows, sentences):
    rows, good, rejects = write_rows("a.parquet", sentences), tmp_path / "b.parquet", tmp_path / "r.parquet"
    good.write_bytes(b"earlier")
    with pytest.raises(CaifengError, match=r"length dropped all 12 rows .*b\.parquet was not written"):
        stage_files(
            "length", [rows], good, rejects, Settings(length=Length(min=30)), ReadOptions(), Progress()
        )
    assert good.read_bytes() == b"earlier"
    assert list(pd.read_parquet(rejects).reason) == ["too_short"] * 12


def test_curate_gives_frames_back_under_their_index(sentences):
    frame = pd.DataFrame(
        {"评论": [sentences[0], None, f"{sentences[0]}！", sentences[1]]}, index=list("wxyz")
    )
    result = curate(frame)
    assert result.kept.text.to_dict() == {"w": sentences[0], "z": sentences[1]}
    assert result.rejected.stage.to_dict() == {"x": "clean", "y": "dedup"}


@pytest.mark.parametrize(("kind", "kept"), [("saying", 1), ("post", 0)])
def test_a_kind_column_counts_if_it_holds_kinds(sentences, kind, kept):
    assert len(curate(pa.table({"text": sentences[:1], "likes": [0], "kind": [kind]})).kept) == kept


def test_curate_takes_arrow_settings_and_no_rows(sentences):
    table = pa.table({"text": sentences})
    assert curate(table, Settings(length=Length(max=12))).kept["text"].to_pylist() == [sentences[0]]
    assert len(curate(table[:0]).kept) == 0


@pytest.mark.parametrize("form", [list, tuple, pd.Series])
def test_curate_takes_bare_texts_and_settings_as_a_dict(sentences, form):
    result = curate(form(sentences), {"length": {"max": 12}})
    assert result.kept.text.to_dict() == {0: sentences[0]}


@pytest.mark.parametrize("settings", [{"lenght": {}}, {"length": 12}, {"length": {"max": "many"}}, "short"])
def test_bad_settings_get_one_line(sentences, settings):
    with pytest.raises(ValueError, match=r"^.*(length|settings).*$"):
        curate(sentences, settings)


def test_with_a_cache_no_context_is_written_twice(tmp_path, sentences, monkeypatch):
    first = curate(sentences[:3], skip=[], cache=tmp_path / "cache")
    monkeypatch.delattr(DialogueModel, "write")
    again = curate(sentences[:3], skip=[], cache=tmp_path / "cache")
    assert again.funnel["backtranslate"] == first.funnel["backtranslate"]
    assert list(again.kept.context) == list(first.kept.context)


def test_a_few_sentences_without_a_good_context_give_an_empty_file(tmp_path, write_rows):
    rows, pairs = write_rows("a.parquet", ["第二天清早，船到了下一个渡口"]), tmp_path / "pairs.parquet"
    funnel = stage_files("backtranslate", [rows], pairs, None, Settings(), ReadOptions(), Progress())
    assert funnel["backtranslate"].reasons == {"weak": 1}
    assert pd.read_parquet(pairs, columns=["context", "response"]).empty
