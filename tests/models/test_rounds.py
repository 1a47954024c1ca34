import contextlib
import itertools
from dataclasses import replace

import pytest

from caifeng import CaifengError
from caifeng.models.batches import Task, mixed, stream
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.models.vocabulary import MARK, Direction, Vocabulary

pytest.importorskip("torch")
from caifeng.models.systems import rounds
from caifeng.models.systems.training import Training
from caifeng.models.train import trainer
from caifeng.models.train.job import Job

FORWARD, BACKWARD = Direction
SAYINGS = [f"{a}和{b}都在山上" for a, b in itertools.permutations("猫狗鱼鸟马牛羊鹿", 2)]


@pytest.fixture(scope="module")
def training(tiny, toy_pairs):
    recipe = Recipe(steps=24, step_tokens=1, rate=0.03)
    how = Rounds(rounds=2, phase_pairs=40, phase_epochs=3, phase_rate=0.05)
    return Training(real=[Task(toy_pairs(60))], sentences=SAYINGS, recipe=recipe, shape=tiny, rounds=how)


@pytest.fixture(scope="module")
def faithful(training, tmp_path_factory):
    return training.run(tmp_path_factory.mktemp("faithful"))


@pytest.fixture
def phases(training, faithful, tmp_path, monkeypatch):
    """Run one round from the first model with some switches, and give the tasks of each phase."""
    seen, fit = [], Job.fit
    monkeypatch.setattr(Job, "fit", lambda job, tasks, *rest: seen.append(tasks) or fit(job, tasks, *rest))

    def run(**switches):
        seen.clear()
        recipe = replace(training.recipe, start=faithful.path / "rounds/0", steps=2)
        how = replace(training.rounds, rounds=1, initial=0, **switches)
        return replace(training, recipe=recipe, rounds=how).run(tmp_path / f"m{[*switches]}"), *seen

    return run


def test_rounds_teach_the_forward_model_the_sentences(faithful):
    models = [ModelFolder.open(faithful.path / f"rounds/{number}") for number in (0, 1)] + [faithful]
    scores = [DialogueModel(m).score(FORWARD, ["你喜欢猫狗鱼吗"] * 9, SAYINGS[:9]).mean() for m in models]
    assert scores == sorted(set(scores))
    assert [entry["part"] for entry in faithful.facing(BACKWARD).history] == [
        "initial backward",
        "round 1 forward phase",
        "round 2 forward phase",
    ]


def test_each_direction_is_served_by_its_own_network(faithful):
    for way in Direction:
        both, own, other = (
            DialogueModel(folder).score(way, ["猫狗鱼"], ["你喜欢"])
            for folder in (faithful, faithful.facing(way), faithful.facing(Direction(9 - way)))
        )
        assert both == own != other


def test_a_training_stopped_again_and_again_ends_the_same(training, faithful, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    stops = set()

    def stop(name, share, at):
        if name not in stops:
            stops.add(name)
            raise KeyboardInterrupt

    while not (tmp_path / "model.json").exists():
        with contextlib.suppress(KeyboardInterrupt):
            training.run(tmp_path, stop)
    assert len(stops) == 2 + 2 * 4
    assert ModelFolder.open(tmp_path).digest == faithful.digest


def test_the_faithful_form_learns_real_texts_from_written_ones_alone(phases, training):
    _, [backward], [forward] = phases()
    assert (len(backward), backward.backward, forward.backward) == (40, 0, 1)
    assert set(backward.pairs.responses) < set(SAYINGS)
    assert set(forward.pairs.contexts) <= set(training.real[0].pairs.contexts)
    assert MARK not in "".join(backward.pairs.contexts)
    _, [sampled], _ = phases(sampled=True)
    assert len(set(sampled.pairs.contexts)) > len(set(backward.pairs.contexts))


def test_the_switches(phases):
    model, [written, real], [answers, _] = phases(tag=True, real=0.25, drop=0.25, shared=True)
    assert (len(written), real.draws, model.parts) == (30, 10, {})
    assert {text[0] for text in [*written.pairs.contexts, *answers.pairs.responses]} == {MARK}


def test_no_copy_holds_for_what_a_phase_writes(phases):
    _, [written], _ = phases(no_copy=1)
    assert not any({*context} & {*response} for context, response in zip(*written.pairs, strict=True))


def test_unrelated_and_parroted_contexts_are_dropped_first():
    texts = ["这部电影的结局我看了三遍才懂"] * 4
    written = ["这部电影好看吗", "显卡又涨价了", "电影的结局我看了三遍", "你看懂结局了吗"]
    assert rounds.best_ranked(DialogueModel(ModelFolder.open()), BACKWARD, texts, written, 0.5) == [0, 3]


def test_tasks_are_drawn_by_weight_and_written_sources_are_not_learnt(toy_pairs):
    tasks = mixed([Task(toy_pairs(30), real=False)], [Task(toy_pairs(500), backward=1)], 0.4)
    batch = next(stream(tasks, Vocabulary("你"), seed=0, skip=0, tokens=2048))
    assert (batch.tokens[:, 0] == BACKWARD).tolist() == batch.source.any(1).tolist()
    assert (len(batch.tokens), batch.source.any(1).sum()) == (50, 20)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"sentences": []}, "--sentences"),
        ({"rounds": Rounds(tag=True), "sentences": []}, "--rounds"),
        ({"rounds": Rounds(rounds=1, initial=0)}, "--start"),
    ],
)
def test_a_training_that_makes_no_sense_is_refused(training, tmp_path, changes, advice):
    with pytest.raises(CaifengError, match=advice):
        replace(training, **changes).run(tmp_path)
