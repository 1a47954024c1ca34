import json
import random

import pytest

from caifeng import CaifengError
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.pipeline import Project

UNSCORED = ["toxicity", "quality"]
PLAIN = ["clean", *UNSCORED, "backtranslate"]


def texts(count):
    """Distinct texts, of which the first quarter are too short."""
    sizes = [5 if row < count // 4 else 12 for row in range(count)]
    return [
        "".join(chr(0x4E00 + n) for n in random.Random(row).sample(range(400), size))
        for row, size in enumerate(sizes)
    ]


def test_the_sample_is_seeded_spread_over_the_batches_and_estimates_the_run(configured, write_rows):
    project, rows = configured(), texts(2000)
    project.import_files([write_rows("a.parquet", rows[:700]), write_rows("b.parquet", rows[700:])])
    found = project.preview(skip=PLAIN, sample=200)
    assert (found.total, found.sampled, found.funnel["length"].read, found.expected_pairs) == (
        2000,
        200,
        200,
        None,
    )
    assert set(found.sentences["source"].to_pylist()) == {"a.parquet", "b.parquet"}
    assert project.preview(skip=PLAIN, sample=300).sentences[: len(found.sentences)] == found.sentences
    assert project.preview(skip=PLAIN, sample=200, seed=1).sentences != found.sentences
    kept = project.update(PLAIN)["dedup"].kept
    assert abs(found.expected_sentences.rows - kept) <= found.expected_sentences.margin < 150
    assert project.preview(skip=PLAIN, sample=5000).expected_sentences == (kept, 0)


def test_it_crawls_nothing_and_leaves_all_but_the_cache_alone(
    configured, any_context, write_rows, sentences, snapshot
):
    configured(any_context).run([write_rows("a.parquet", sentences[:4])], skip=UNSCORED)
    project = configured(any_context + "[sources.forum]\nspider = 'discourse'\nurl = 'http://127.0.0.1:9'")
    project.import_files([write_rows("b.parquet", sentences[4:])])
    before = snapshot(project.root)
    assert len(project.preview(skip=UNSCORED).pairs) > 4
    changed = dict(snapshot(project.root).items() ^ before.items())
    assert {path.relative_to(project.root).parts[0] for path in changed} == {"cache"}


def test_files_are_not_imported_but_their_contexts_are_reused(
    configured, any_context, write_rows, sentences, exported, monkeypatch
):
    project, file = configured(any_context + "[mix]\nfilms = 1"), write_rows("a.parquet", sentences[:4])
    first = project.preview([file], {"source": "films"}, UNSCORED)
    assert project.store.batches() == []
    monkeypatch.delattr(DialogueModel, "write")
    assert project.preview([file], {"source": "films"}, UNSCORED).expected_seconds > 0
    project.run([file], {"source": "films"}, UNSCORED)
    contexts = sorted(pair["context"] for pair in exported(project.root, "pairs"))
    assert contexts == sorted(first.pairs["context"].to_pylist()) != []


def test_the_pairs_of_a_preview_alone_are_not_exported(
    configured, any_context, write_rows, sentences, manifest
):
    project = configured(any_context)
    project.import_files([write_rows("a.parquet", sentences)])
    for seed in (0, 1):
        assert len(project.preview(skip=UNSCORED, sample=3, seed=seed).pairs)
    project.update([*UNSCORED, "backtranslate"])
    assert (manifest(project)["sentences"], manifest(project)["pairs"]) == (len(sentences), 0)
    project.update(UNSCORED)
    assert manifest(project)["pairs"] > 6


def test_a_forgotten_text_stays_out_of_a_preview_of_its_file(configured, write_rows, sentences):
    project, file = configured(), write_rows("a.parquet", sentences[:2])
    project.import_files([file])
    project.forget(texts=sentences[:1])
    assert project.preview([file], skip=PLAIN).sentences["text"].to_pylist() == sentences[1:2]


def test_a_sample_that_keeps_nothing_is_a_result(configured, write_rows):
    found = configured().preview([write_rows("a.parquet", ["短"] * 100)], sample=10)
    assert (found.expected_pairs.rows, len(found.pairs)) == (0, 0)
    assert found.expected_pairs.margin > 0


def test_no_rows_or_no_sample_is_refused(configured, tmp_path, write_rows):
    with pytest.raises(CaifengError, match="no rows to sample"):
        configured().preview()
    with pytest.raises(CaifengError, match="1 row or more"):
        Project(tmp_path / "new").preview([write_rows("a.parquet", ["短"])], sample=0)
    assert not (tmp_path / "new").exists()


def test_the_command_shows_pairs_and_the_estimate(configured, any_context, caifeng, write_rows, sentences):
    configured(any_context)
    command = ["run", write_rows("a.parquet", sentences), "-p", "p", "--sample", 4, "--skip", "quality"]
    shown, found = caifeng(*command).stdout, json.loads(caifeng(*command, "--json").stdout)
    assert found["expected"]["pairs"]["rows"] == 3 * len(found["pairs"])
    for text in (found["pairs"][0]["response"], "4 of 12 rows", "would take about", "Nothing was imported"):
        assert text in shown
