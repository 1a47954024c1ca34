"""Each test fails if its system's idea is taken out."""

import itertools
import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from caifeng import CaifengError
from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.framing import Framing, hinted
from caifeng.models.inference.decoding import BEAM
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import OnnxRuntime
from caifeng.models.systems import SYSTEMS, poly_encoder, retrieve_refine, weighted
from caifeng.models.systems.system import RerankOptions
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.models.vocabulary import MARK, Direction, Vocabulary
from caifeng.pipeline.cli import build

pytest.importorskip("torch")
from caifeng.models.inference.torch_runtime import TorchRuntime
from caifeng.models.systems.training import Training
from caifeng.models.train import fitting, trainer

FORWARD, BACKWARD = Direction
ANIMALS, FOODS, PLACES = "猫狗鱼鸟马牛羊鹿", "米面豆茶瓜菜肉蛋", "山河湖海林田城村"
SAYINGS = [f"{a}在{place}里玩" for a in ANIMALS for place in PLACES]
ASKED = [f"{animal}吃什么" for animal in ANIMALS]
ANSWERS = [f"当然是{food}啦" for food in FOODS]  # no character in common with the contexts
FEEDING = Pairs(ASKED * 40, ANSWERS * 40)
CHAT = ["这部电影好看吗", "显卡又涨价了", "周末有什么安排", "我家的猫生病了", "今天又要加班到很晚了"]


@pytest.fixture(scope="module")
def train(tiny, tmp_path_factory):
    """All models share one vocabulary, and so one exported graph for each architecture."""
    everything = "".join([*SAYINGS, *ASKED, *ANSWERS, "人设情绪开心生气好不喜欢的住哪"])
    vocabulary = Vocabulary.commonest([everything], 100)

    def run(system, real=None, steps=80, recipe=None, **settings):
        recipe = Recipe(steps=steps, step_tokens=1, rate=0.07, epochs=1e4, patience=999, **recipe or {})
        shape = replace(tiny, layers=2, codes=4)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Vocabulary, "commonest", lambda texts, size: vocabulary)
            patch.setattr(trainer, "WARMUP_STEPS", 5)
            training = Training(
                real=real or [Task(FEEDING)], system=system, recipe=recipe, shape=shape, **settings
            )
            return training.run(tmp_path_factory.mktemp(system))

    return run


@pytest.fixture(scope="module")
def standard(train):
    return train("transformer", steps=160)


@pytest.fixture(scope="module")
def parents(train):
    return [train("nrm-glo"), train("nrm-loc")]


@pytest.fixture(scope="module")
def retriever(train):
    return train("poly-encoder")


def replies(folder, sources, system=None, rerank=None, **decoding):
    chosen = SYSTEMS[system or folder.system]
    respond = chosen.open(folder, replace(chosen.decoding, **decoding), RerankOptions(**rerank or {}))
    return [some[0] for some in respond(sources)]


def mostly(found, expected):
    """A tiny model gets the odd one wrong. By chance, one of the eight would be right."""
    return sum(one == other for one, other in zip(found, expected, strict=True)) >= 5


def test_mmi_prefers_the_reply_that_explains_the_context():
    bundled = ModelFolder.open()
    likeliest, telling = (replies(bundled, CHAT, "mmi", {"mmi_weight": weight}) for weight in (0, 1))
    model = DialogueModel(bundled)
    assert model.score(BACKWARD, telling, CHAT).sum() > model.score(BACKWARD, likeliest, CHAT).sum() + 5
    assert model.score(FORWARD, CHAT, telling).sum() < model.score(FORWARD, CHAT, likeliest).sum()


def test_each_decoding_baseline_departs_from_the_standard_in_its_own_way():
    bundled, source = ModelFolder.open(), "没立场没原则，这就是现状"

    def written(name, **changes):
        system = SYSTEMS[name]
        return system.open(bundled, replace(system.decoding, **changes), RerankOptions())([source])[0]

    def copies(texts):
        return any(source[at : at + 3] in text for text in texts for at in range(len(source) - 2))

    usual = written("standard")
    assert copies(usual)
    assert not copies(written("blocking"))
    assert min(map(len, usual)) < 20 <= min(map(len, written("minimum-length")))
    assert len({text[:2] for text in written("diverse")}) > len({text[:2] for text in usual})
    assert written("nucleus") != written("nucleus", seed=1)
    assert written("nucleus", candidates=5) != written("nucleus", candidates=5, top_p=1)
    assert written("standard", seed=1) == usual


def test_the_predicted_length_follows_the_context(train, standard):
    pairs = Pairs(ASKED[:2] * 200, ["好啦", "当然是" * 6] * 200)
    model = train("predicted-length", [Task(pairs)], given=[standard])
    short, long = replies(model, ASKED[:2])
    assert len(short) < 8 < 16 <= len(long)


def test_retrieval_lets_the_backward_model_choose(train, standard):
    model = train("retrieval", given=[standard], sentences=ANSWERS + SAYINGS)
    assert replies(model, ASKED, rerank={"shortlist": 100}) != replies(model, ASKED, rerank={"shortlist": 1})
    model = train("retrieval", given=[standard], sentences=ANSWERS * 3)
    assert mostly(replies(model, ASKED), ANSWERS)
    with pytest.raises(CaifengError, match=r"has no texts\.json"):
        replies(standard, ASKED, "retrieval")


def test_weighted_mixes_the_forward_model_with_a_language_model_of_the_sentences(train, standard):
    model = train("weighted", given=[standard], sentences=SAYINGS, steps=30)
    language = model.part("language-model")
    unprompted = DialogueModel(language).score(FORWARD, [""] * 16, SAYINGS[::8] + ANSWERS)
    assert unprompted[:8].min() > unprompted[8:].max()
    assert replies(model, ASKED, rerank={"lm_weight": 0}) == replies(standard, ASKED, "standard")
    assert replies(model, ASKED, rerank={"lm_weight": 1}) == replies(language, ASKED)

    asked, empty = (np.array([model.vocabulary.prompt(FORWARD, text)]) for text in (ASKED[0], ""))
    ours, theirs = OnnxRuntime(standard), OnnxRuntime(language)
    expected = 0.7 * ours.step(asked)[0] + 0.3 * theirs.step(empty)[0]
    assert weighted.Mixture(ours, theirs, 0.3).step(asked)[0] == pytest.approx(expected)


def test_multi_task_learns_both_the_replies_and_the_sentences(train):
    *answers, unprompted = replies(
        train("multi-task", sentences=SAYINGS, steps=160, recipe={"backward": 0}), [*ASKED, ""]
    )
    assert mostly(answers, ANSWERS)
    assert unprompted in SAYINGS


def test_back_translation_teaches_the_forward_model_the_sentences(train, standard):
    model = train("back-translation", steps=200, sentences=SAYINGS, rounds=Rounds(phase_epochs=20, bare=True))
    taught, untaught = (DialogueModel(one).score(FORWARD, ASKED, SAYINGS[::8]) for one in (model, standard))
    assert (taught > untaught + 5).all()


def test_the_latent_changes_the_reply(train):
    answers = [f"{food * 3}啦" for food in FOODS]
    model = train("cvae", [Task(Pairs(ASKED[:1] * 80, answers * 10))], recipe={"backward": 0})
    drawn = [replies(model, ASKED[:1], seed=seed)[0] for seed in range(12)]
    assert len(set(drawn) & set(answers)) >= 3
    assert replies(model, ASKED, seed=3)[0] == drawn[3]
    assert len({replies(model, ASKED[:1], "standard", seed=seed)[0] for seed in range(4)}) == 1


def test_each_nrm_reads_its_source_alike_on_both_runtimes(train, parents):
    for folder in [*parents, train("nrm-hyb", given=parents, steps=20)]:
        model = DialogueModel(folder)
        assert mostly(replies(folder, ASKED), ANSWERS)
        written = [some[0] for some in model.write(BACKWARD, ANSWERS, BEAM)]
        assert mostly([one.text for one in written], ASKED)
        scores = DialogueModel(folder, TorchRuntime(folder, "cpu")).score(
            BACKWARD, ANSWERS, [one.text for one in written]
        )
        assert scores == pytest.approx([one.log_probability for one in written], abs=1e-3)
        assert model.prior(FORWARD, ASKED).min() > model.prior(FORWARD, SAYINGS).max()


def test_only_the_local_nrm_sees_more_than_the_last_state(parents):
    tokens = np.array([[*parents[0].vocabulary.prompt(FORWARD, ASKED[0]), 20]])
    for folder, looks_back in zip(parents, (False, True), strict=True):
        runtime = OnnxRuntime(folder)
        states, decoder = runtime.step(np.ascontiguousarray(tokens[:, :-1]))[1]
        blanked = np.concatenate([0 * states[:, :-1], states[:, -1:]], 1)
        whole, cut = (runtime.step(tokens, cache=[some, decoder])[0] for some in (states, blanked))
        assert np.array_equal(whole, cut) != looks_back


def test_the_hybrid_starts_from_its_parents(train, parents):
    whole, local = (parent.weights() for parent in parents)
    weights = train("nrm-hyb", given=parents, steps=1).weights()
    assert weights["blocks.whole.cell.weight_hh_l0"] == pytest.approx(
        whole["blocks.encoder.cell.weight_hh_l0"], abs=0.02
    )
    assert all(np.abs(weights[name] - value).max() < 0.02 for name, value in local.items())


def test_a_system_trains_what_it_needs_within_its_budget_and_can_back_translate(train):
    model = train("nrm-hyb", steps=12, sentences=SAYINGS, rounds=Rounds(rounds=1, phase_pairs=20, bare=True))
    assert [(entry["part"], entry["reached"]["steps"]) for entry in model.history[:3]] == [
        (f"initial forward, nrm-{form}", 1) for form in ("glo", "loc", "hyb")
    ]
    assert model.facing(BACKWARD).architecture == "nrm-hyb"


def test_the_poly_encoder_learns_matches_that_share_no_character(retriever, monkeypatch):
    assert poly_encoder.PolyEncoder(retriever).encode(FORWARD, ASKED).std(1).mean() > 1e-3, "the codes differ"
    encode, asked = poly_encoder.PolyEncoder.encode, []
    monkeypatch.setattr(
        poly_encoder.PolyEncoder, "encode", lambda *call: asked.append(call[1]) or encode(*call)
    )
    assert mostly(replies(retriever, ASKED), ANSWERS)
    assert asked == [FORWARD], "the candidates' vectors are cached"
    with pytest.raises(CaifengError, match="no network that writes"):
        DialogueModel(retriever)


def test_a_candidate_attends_to_the_code_that_suits_it():
    contexts, candidates = 9 * np.eye(2), np.eye(2)
    assert poly_encoder.match(contexts, candidates) == pytest.approx([9, 9], abs=0.01)
    assert poly_encoder.match(contexts.mean(0, keepdims=True), candidates) == pytest.approx([4.5, 4.5])


def test_the_bi_encoder_has_one_code(train, monkeypatch):
    monkeypatch.setattr(fitting, "export_graph", lambda architecture, shape: b"")
    monkeypatch.setattr(poly_encoder, "best_runtime", lambda folder: TorchRuntime(folder, "cpu"))
    encoder = poly_encoder.PolyEncoder(train("bi-encoder", steps=1))
    assert encoder.encode(FORWARD, ASKED).shape[:2] == (len(ASKED), 1)


def test_a_new_poly_encoder_starts_by_matching_rare_characters(train):
    model = train("poly-encoder", [Task(Pairs(ASKED * 8, SAYINGS))], steps=1, sentences=SAYINGS)
    assert [reply[0] for reply in replies(model, ASKED)] == list(ANIMALS)


def test_the_refiner_uses_what_was_retrieved(train, retriever):
    pairs = Pairs(*zip(*itertools.product(ASKED, ANSWERS), strict=True))  # the context tells nothing
    model = train("retrieve-refine", [Task(pairs)], 100, {"gold": 1, "backward": 0}, given=[retriever])
    assert mostly(replies(model, ASKED), ANSWERS)


@pytest.mark.parametrize("gold", [0, 0.5, 1])
def test_the_true_response_stands_in_for_the_retrieved_only_by_chance(retriever, gold):
    pairs = Pairs(
        [f"{context}{saying}" for context in ASKED for saying in SAYINGS[:25]],
        np.repeat(ANSWERS, 25).tolist(),
    )
    hints = retrieve_refine.training_hints(poly_encoder.PolyEncoder(retriever), gold)(pairs)
    assert np.mean(np.array(hints) == pairs.responses) == pytest.approx(gold, abs=0.1)


def test_the_reply_states_the_fact_that_was_picked(train):
    rows = list(itertools.product(ANIMALS, FOODS))
    pairs = Pairs([f"{animal}吃什么" for animal, _ in rows], [f"当然是{food}啦" for _, food in rows])
    task = Task(pairs, facts=[f"{animal}喜欢{food}" for animal, food in rows])
    model = train("knowledge", [task], 200, {"backward": 0})
    picker = poly_encoder.PolyEncoder(model.part("retriever"))
    facts = [found[0] for found in picker.best(ASKED, 1)]
    assert [fact[0] for fact in facts] == list(ANIMALS)
    assert mostly(replies(model, ASKED, rerank={"shortlist": 64}), [f"当然是{fact[-1]}啦" for fact in facts])
    assert hinted("问" * 200, facts[0])[-6:] == f"问{MARK}{facts[0]}"


def test_earlier_turns_and_the_emotion_steer_the_reply(train):
    framing = Framing(turns=2, prefixes=True)
    rows = list(itertools.product(range(8), ["开心", "生气"])) * 5
    named = [f"当然是{animal}啦" for animal in ANIMALS]
    responses = [named[at] if emotion == "开心" else "不喜欢" for at, emotion in rows]
    framed = [framing.source([ASKED[at], "吃什么"], emotion=emotion) for at, emotion in rows]
    task = Task(Pairs(["吃什么"] * len(rows), responses), framed=framed)
    model = train("transformer", [task], 120, {"backward": 0}, framing=framing)

    def reply(earlier, emotion):
        flags = [
            "--system",
            "standard",
            "--earlier",
            earlier,
            "--emotion",
            emotion,
            "--model",
            str(model.path),
        ]
        done = CliRunner().invoke(
            build("reply"), ["reply", "吃什么", "--json", *flags], catch_exceptions=False
        )
        return json.loads(done.stdout)["replies"][0]

    assert mostly([reply(earlier, "开心") for earlier in ASKED], named)
    assert reply(ASKED[0], "生气") == "不喜欢"


def test_models_that_do_not_fit_a_system_are_refused(train, standard):
    with pytest.raises(CaifengError, match="no use for"):
        train("nrm-hyb", given=[standard])
    with pytest.raises(CaifengError, match="differ in size or vocabulary"):
        train("weighted", given=[standard], sentences=SAYINGS, recipe={"start": Path("bundled")})
    with pytest.raises(CaifengError, match="knowledge column"):
        train("knowledge")


def test_compare_writes_its_results_and_goes_on_from_them(
    standard, retriever, tmp_path, snapshot, monkeypatch
):
    chance = random.Random(0)
    rows = [
        f"{c}{chance.choice(SAYINGS)}<b>,{r}{chance.choice(SAYINGS)},7" for c, r in zip(*FEEDING, strict=True)
    ]
    monkeypatch.chdir(tmp_path)
    for name, some in {"train.csv": rows[:50], "test.csv": rows[50:80]}.items():
        Path(name).write_text("\n".join(["context,response,thread", *some]), "utf-8")
    Path("sayings.txt").write_text("\n".join(SAYINGS), "utf-8")

    def compare(systems, *more):
        command = "compare train.csv --on test.csv -o out --steps 4 --sentences sayings.txt --items 12 --json"
        flags = [
            "--system",
            systems,
            "--start",
            str(standard.path),
            "--codes",
            "4",
            "--given",
            str(retriever.path),
        ]
        done = CliRunner().invoke(build("compare"), [*command.split(), *flags, *more], catch_exceptions=False)
        return json.loads(done.stdout)["sets"]["test"]

    first = compare("standard,poly-encoder")["systems"]
    kept = snapshot("out/models") | snapshot("out/scores")
    with pytest.raises(CaifengError, match="already holds a model"):
        compare("multi-task,standard,poly-encoder", "--seed", "1")
    assert not Path("out/models/multi-task").exists(), "it is refused before anything is trained"
    result = compare("standard,poly-encoder,mmi,weighted,back-translation", "--rounds", "2", "--shared")
    assert Path("out/models/back-translation/rounds/1").is_dir()
    assert not Path("out/models/weighted/rounds").exists()
    assert kept.items() < (snapshot("out/models") | snapshot("out/scores")).items()
    assert first.items() < result["systems"].items()
    assert [result["systems"][name]["steps"] for name in ("standard", "mmi", "weighted")] == [4] * 3
    assert (
        [*result["tfidf"]] == [*first["poly-encoder"]["recalls"]] == ["R@1/10, random", "R@1/10, same thread"]
    )
    command = ["evaluate", "test.csv", "--model", str(retriever.path), "--items", "12", "--json"]
    alone = json.loads(CliRunner().invoke(build("evaluate"), command, catch_exceptions=False).stdout)
    assert (alone["recalls"], alone["tfidf"]) == (first["poly-encoder"]["recalls"], result["tfidf"])
    assert alone["bleu_2"] == first["poly-encoder"]["figures"]["bleu_2"]
    page = Path("out/results.md").read_text("utf-8")
    assert "\\<b\\>" in page
    assert f"| mmi | {result['systems']['mmi']['replies'][0]} |" in page
    assert Path("out/plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_trial_sets_the_corpus_against_real_pairs_alone(standard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        f"{context}{place},{response}"
        for place in PLACES
        for context, response in zip(ASKED, ANSWERS, strict=True)
    ]
    for name, some in {"train.csv": rows[:48], "test.csv": rows[48:]}.items():
        Path(name).write_text("\n".join(["context,response", *some]), "utf-8")
    asked = [f"{saying[0]}住哪" for saying in SAYINGS]
    for name, columns in {
        "sentences": {"text": SAYINGS},
        "pairs": {"context": asked, "response": SAYINGS},
    }.items():
        Path("work/export", name).mkdir(parents=True)
        pq.write_table(pa.table(columns), f"work/export/{name}/train-00000.parquet")
    command = (
        "compare train.csv --on test.csv -o out -p work --trial --steps 16 --step-tokens 1 --phase-pairs 20"
    )
    words = [*command.split(), "--start", str(standard.path), "--json"]
    done = CliRunner().invoke(build("compare"), words, catch_exceptions=False)
    systems = json.loads(done.stdout)["sets"]["test"]["systems"]
    assert list(systems) == ["real-pairs", "with-export", "1-round", "4-rounds", "references"]
    control, figures = systems["real-pairs"]["figures"], systems["4-rounds"]["figures"]
    ratio = figures["dist_2"]["value"] / control["dist_2"]["value"]
    assert systems["4-rounds"]["difference"]["dist_2_ratio"]["value"] == pytest.approx(ratio)
    assert Path("out/models/4-rounds/rounds/3").is_dir()
    without, taught = (
        DialogueModel(ModelFolder.open(Path("out/models", name))).score(FORWARD, asked, SAYINGS).mean()
        for name in ("real-pairs", "with-export")
    )
    assert taught > without
    assert "What the corpus adds" in Path("out/results.md").read_text("utf-8")
