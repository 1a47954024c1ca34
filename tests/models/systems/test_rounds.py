import contextlib
import itertools
from dataclasses import replace

import pytest

from caifeng import CaifengError
from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.models.vocabulary import MARK, Direction

pytest.importorskip("torch")
from caifeng.models.systems import checks
from caifeng.models.systems import phases as phase_module
from caifeng.models.systems.training import Training
from caifeng.models.train import trainer
from caifeng.models.train.job import TrainingJob

FORWARD, BACKWARD = Direction
SAYINGS = [f"{a}和{b}都在山上" for a, b in itertools.permutations("猫狗鱼鸟马牛羊鹿", 2)]


@pytest.fixture(scope="module")
def training(tiny, toy_pairs):
    recipe = Recipe(steps=24, step_tokens=2048, rate=0.03)
    how = Rounds(rounds=2, bare=True, phase_pairs=40, phase_epochs=3, phase_rate=0.05)
    return Training(real=[Task(toy_pairs(60))], sentences=SAYINGS, recipe=recipe, shape=tiny, rounds=how)


@pytest.fixture(scope="module")
def faithful(training, tmp_path_factory):
    return training.run(tmp_path_factory.mktemp("faithful"))


@pytest.fixture
def phases(training, faithful, tmp_path, monkeypatch):
    """Run one round from the first model with some switches, and give the tasks of each phase."""
    seen, fit = [], TrainingJob.fit
    monkeypatch.setattr(
        TrainingJob, "fit", lambda job, tasks, *rest: seen.append(tasks) or fit(job, tasks, *rest)
    )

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
    assert len(stops) == 2 + 2 * 4 + 3, (
        "two first networks, writing and training in four phases, and three checks"
    )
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


def test_by_default_a_phase_drops_parroting_pairs_and_mixes_in_real_ones(phases, monkeypatch):
    def parrot_every_cat(respond, sources, workers):
        return [source if "猫" in source else "哪里" for source in sources]

    monkeypatch.setattr(phase_module, "best_replies", parrot_every_cat)
    _, [bare], _ = phases()
    _, [written, real], _ = phases(bare=False, drop=0)
    assert "猫" in "".join(bare.pairs.responses)
    assert written.pairs.responses == [text for text in bare.pairs.responses if "猫" not in text]
    assert (real.real, real.draws) == (True, written.draws)


def test_a_phase_that_only_parrots_trains_nothing(phases, monkeypatch, caplog):
    monkeypatch.setattr(phase_module, "best_replies", lambda respond, sources, workers: list(sources))
    assert len(phases(bare=False)) == 1
    assert "The round 1 backward phase wrote only parroting pairs" in caplog.text


@pytest.mark.parametrize(("bare", "kept"), [(False, [1, 3]), (True, [1, 2, 3, 4])])
def test_a_round_that_raises_parroting_is_not_kept(
    training, faithful, tmp_path, monkeypatch, caplog, bare, kept
):
    """Round 4 is close to round 3, but small rises must not add up."""
    counts, checked = iter([50, 20, 40, 21, 23]), set()

    def answer(respond, sources, workers):
        if len(sources) != 100:
            return ["哪里"] * len(sources)
        checked.update(sources)
        parroted = next(counts)
        return [*sources[:parroted], *["哪里"] * (100 - parroted)]

    seen, fit = [], TrainingJob.fit
    monkeypatch.setattr(
        TrainingJob, "fit", lambda job, tasks, *rest: seen.extend(tasks) or fit(job, tasks, *rest)
    )
    monkeypatch.setattr(phase_module, "best_replies", answer)
    monkeypatch.setattr(phase_module, "judged", lambda judge, writing, texts, *_: [0.0] * len(texts))
    model = replace(
        training,
        real=[Task(Pairs([f"你喜欢{number}吗" for number in range(1000)], ["是我的最爱"] * 1000))],
        recipe=replace(training.recipe, start=faithful.path / "rounds/0", steps=8),
        rounds=replace(training.rounds, rounds=4, initial=0, bare=bare),
    ).run(tmp_path)
    for way, phase in {FORWARD: "backward", BACKWARD: "forward"}.items():
        parts = [entry["part"] for entry in model.facing(way).history[1:]]
        assert parts == [f"round {number} {phase} phase" for number in kept]
    assert "Round 2 raised parroting on held-out contexts from 20% to 40%" in caplog.text
    assert ("not kept" in caplog.text) != bare
    assert checked.isdisjoint(context for task in seen for context in task.pairs.contexts)


def test_no_copy_holds_for_what_a_phase_writes(phases):
    _, [written], _ = phases(no_copy=1)
    assert not any({*context} & {*response} for context, response in zip(*written.pairs, strict=True))


@pytest.mark.parametrize(
    ("writing", "text", "written"),
    [
        (
            BACKWARD,
            "这部电影的结局我看了三遍才懂",
            ["显卡又涨价了", "这部电影好看吗？", "电影的结局我看了三遍"],
        ),
        (FORWARD, "这部电影好看吗？", ["显卡又涨价了", "前半段还行，后面太拖了", "这部电影好看"]),
    ],
)
def test_by_default_the_judge_drops_the_unrelated_half(writing, text, written):
    texts, written = [text] * 6, written * 2
    scores = checks.judged(Judge(JudgeFolder.of()), writing, texts, written, 2)
    assert phase_module.kept_rows(texts, phase_module.Answers(written, scores, 0), Rounds()) == [1, 4]


def test_a_round_that_lowers_sense_is_not_kept(training, faithful, tmp_path, monkeypatch, caplog):
    contexts = [f"这部电影第{number}集好看吗？" for number in range(100)]
    replies = iter(["前半段还行，后面太拖了", "显卡又涨价了"])
    monkeypatch.setattr(
        phase_module,
        "best_replies",
        lambda respond, sources, workers: [next(replies) if len(sources) == 10 else "哪里"] * len(sources),
    )
    start = ModelFolder.open(faithful.path / "rounds/0")
    model = replace(
        training,
        real=[Task(Pairs(contexts, ["是我的最爱"] * 100))],
        recipe=replace(training.recipe, start=start.path, steps=2),
        rounds=replace(training.rounds, rounds=1, initial=0, bare=False),
    ).run(tmp_path)
    assert "Round 1 lowered the sense of held-out replies" in caplog.text
    assert model.digest == start.digest


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"sentences": []}, "--sentences"),
        ({"rounds": Rounds(rounds=0), "system": "back-translation"}, "Raise --rounds"),
        ({"rounds": Rounds(rounds=1, initial=0)}, "--start"),
    ],
)
def test_a_training_that_makes_no_sense_is_refused(training, tmp_path, changes, advice):
    with pytest.raises(CaifengError, match=advice):
        replace(training, **changes).run(tmp_path)
