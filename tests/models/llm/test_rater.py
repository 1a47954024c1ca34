"""A mock OpenAI-compatible server as the judge of pairs and of sentences."""

import re

import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.filters.quality.filter import REASONS
from caifeng.models.llm.rater import ratings_in
from caifeng.pipeline import Project, curate
from caifeng.pipeline.explain import explain
from caifeng.pipeline.settings.judge import JudgeOptions


def said(text):
    return 200, {"choices": [{"message": {"content": text}}]}


def responses_in(body):
    return re.findall(r"乙：「(.*)」", body["messages"][0]["content"])


def likes_films(body):
    scores = [95 if "电影" in response else 10 for response in responses_in(body)]
    return said("\n".join(f"{number}: {score}" for number, score in enumerate(scores, 1)))


@pytest.fixture
def project(tmp_path, mock_server, write_rows, sentences):
    mock_server.answer = likes_films
    made = Project(tmp_path / "p")
    made.import_files([write_rows("a.parquet", sentences)])
    (made.root / "caifeng.toml").write_text(
        f'[quality]\nthreshold = 0\n[judge]\nserver = "{mock_server.url}"\nmodel_name = "big"\nretries = 0'
    )
    return Project(made.root)


@pytest.mark.parametrize(
    ("answer", "scores"),
    [
        ("1: 90\n2: 5", [0.9, 0.05]),
        ("<think>1: 3</think>好的：\n１：１００分\n２、0", [1, 0]),
        ("```\n- **1**: 80%\n2. 70\n```", [0.8, 0.7]),
        ("1: 90", None),
        ("2: 90\n1: 5", None),
        ("1: 90\n2: 150", None),
        ("1: 0.9\n2: 0.1", None),
        ("1: 90\n2: 5\n3: 5", None),
    ],
)
def test_only_a_score_for_each_line_counts(answer, scores):
    assert ratings_in(answer, 2) == scores


def test_its_scores_decide_and_are_asked_for_once(project, mock_server, sentences, exported):
    project.update()
    [pair] = exported(project.root, "pairs")
    assert (pair["response"], pair["score"]) == (sentences[1], pytest.approx(0.95))
    asked = len(mock_server.bodies)
    assert asked <= len(sentences) / 3
    project.settings = project.settings.changed("backtranslate", {"min_score": 0.1})
    project.update()
    assert len(exported(project.root, "pairs")) == len(sentences)
    assert len(mock_server.bodies) == asked
    manifest = (project.root / "export/manifest.json").read_text("utf-8")
    assert '"big"' in manifest
    assert "127.0.0.1" not in manifest


@pytest.mark.parametrize("answer", [(400, {"error": {"message": "filtered"}}), said("我不想说")])
def test_a_pair_that_it_will_not_score_is_dropped_alone(project, mock_server, sentences, exported, answer):
    mock_server.answer = lambda body: answer if sentences[0] in responses_in(body) else likes_films(body)
    project.settings = project.settings.changed("backtranslate", {"min_score": 0})
    project.update()
    assert {pair["response"] for pair in exported(project.root, "pairs")} == set(sentences[1:])


def test_a_model_that_gives_no_scores_stops_the_run(project, mock_server, exported):
    mock_server.answer = lambda _: said("都挺好的")
    with pytest.raises(CaifengError, match="big does not answer with scores"):
        project.update()
    mock_server.answer = likes_films
    project.update()
    assert len(exported(project.root, "pairs")) == 1


def test_it_gets_its_own_key_and_not_the_generators(project, mock_server, monkeypatch):
    monkeypatch.setenv("CAIFENG_API_KEY", "sk-generator-0123")
    mock_server.answer = lambda _: (401, {})
    with pytest.raises(CaifengError, match=r"key in \$CAIFENG_JUDGE_API_KEY"):
        project.update()
    assert not any("authorization" in headers for headers in mock_server.headers)
    monkeypatch.setenv("CAIFENG_JUDGE_API_KEY", "sk-judge-0123")
    mock_server.answer = likes_films
    project.update()
    assert mock_server.headers[-1]["authorization"] == "Bearer sk-judge-0123"


@pytest.mark.parametrize("options", [{"model_name": "big"}, {"scores": "both"}])
def test_a_judge_without_a_server_is_refused(options):
    with pytest.raises(ValueError, match="needs server"):
        JudgeOptions(**options)


def sentences_in(body):
    return re.findall(r"^\d+\. 「(.*)」$", body["messages"][0]["content"], re.MULTILINE)


def likes_film_talk(body):
    scores = [90 if "电影" in sentence else 20 for sentence in sentences_in(body)]
    return said("\n".join(f"{number}: {score}" for number, score in enumerate(scores, 1)))


@pytest.fixture
def of_sentences(project, mock_server):
    mock_server.answer = likes_film_talk
    project.settings = project.settings.changed("judge", {"scores": "sentences"})
    project.settings = project.settings.changed("quality", {"threshold": 0.5})
    return project


def test_it_scores_sentences_for_quality_once(of_sentences, mock_server, sentences, exported):
    funnel = of_sentences.update(["backtranslate"])
    [row] = exported(of_sentences.root, "sentences")
    assert (row["text"], row["quality"]) == (sentences[1], pytest.approx(0.9))
    assert set(funnel["quality"].reasons) <= set(REASONS)
    assert '"big"' in (of_sentences.root / "export/manifest.json").read_text("utf-8")
    step = explain(sentences[1], of_sentences, skip=["backtranslate"]).pieces[0].steps[4]
    assert step.evidence == "score 0.90 from big, threshold 0.5"
    of_sentences.settings = of_sentences.settings.changed("quality", {"threshold": 0.1})
    of_sentences.update()  # the bundled judge scores the pairs
    assert len(exported(of_sentences.root, "sentences")) == len(sentences)
    assert len(mock_server.bodies) == 1


def test_a_sentence_that_it_will_not_score_is_dropped_alone(of_sentences, mock_server, sentences):
    mock_server.answer = lambda body: (
        said("我不想说") if sentences[0] in sentences_in(body) else likes_film_talk(body)
    )
    done = curate(sentences, of_sentences.settings.changed("quality", {"threshold": 0}))
    assert done.rejected[["text", "reason"]].to_numpy().tolist() == [[sentences[0], "unjudged"]]


def test_a_forgotten_sentence_leaves_the_cached_scores(of_sentences, mock_server, sentences):
    of_sentences.update(["backtranslate"])
    of_sentences.forget(texts=[sentences[0]])
    [part] = of_sentences.root.glob("cache/contexts/sentences/*/*.parquet")
    assert set(pq.read_table(part)["text"].to_pylist()) == set(sentences[1:])
    assert len(mock_server.bodies) == 1


def test_a_preview_pays_only_for_its_sample(of_sentences, mock_server, write_rows):
    rows = write_rows("many.parquet", [f"这部电影我看了{count}遍还是很喜欢" for count in range(200)])
    of_sentences.preview([rows], skip=["backtranslate"], sample=5)
    assert sum(len(sentences_in(body)) for body in mock_server.bodies) == 5
