import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from caifeng import CaifengError
from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.train.recipe import Recipe
from caifeng.models.vocabulary import Direction, Vocabulary
from caifeng.pipeline.dialogue.training import TrainingFiles, from_settings

pytest.importorskip("torch")
from caifeng.models.networks.architectures import ARCHITECTURES
from caifeng.models.networks.poly_encoder import LEXICAL_SHARE
from caifeng.models.systems.training import Training
from caifeng.models.train import fitting, trainer

THINGS = "猫狗鱼鸟马牛羊鹿熊虎兔蛇"


@pytest.fixture
def train(tiny):
    return lambda pairs, output, recipe, *report: Training(real=[Task(pairs)], recipe=recipe, shape=tiny).run(
        output, *report
    )


@pytest.fixture
def no_graph(monkeypatch):
    monkeypatch.setattr(fitting, "export_graph", lambda architecture, shape: b"")


def test_a_stopped_training_ends_with_the_same_weights(tmp_path, monkeypatch, no_graph, train, toy_pairs):
    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    pairs, recipe = toy_pairs(300), Recipe(epochs=3, step_tokens=2048)

    def stop(name, share, at):
        if at.steps == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(pairs, tmp_path / "b", recipe, stop)
    with pytest.raises(CaifengError, match="other pairs or settings"):
        train(toy_pairs(200), tmp_path / "b", recipe)
    steps = []
    resumed = train(pairs, tmp_path / "b", recipe, lambda name, share, at: steps.append(at.steps))
    assert steps[0] == 5
    assert resumed.digest == train(pairs, tmp_path / "a", recipe).digest
    assert train(pairs, tmp_path / "b", recipe, stop).digest == resumed.digest
    assert {path.name for path in resumed.path.iterdir()} == {
        "model.json",
        "step.onnx",
        "weights.safetensors",
    }
    with pytest.raises(CaifengError, match="holds other files"):
        train(pairs, tmp_path, recipe)
    with pytest.raises(CaifengError, match="already holds a model"):
        train(toy_pairs(200), tmp_path / "a", recipe)


@pytest.mark.parametrize(
    ("step_tokens", "most", "expected"),
    [(6144, 2048, (3, 2048)), (30_000, 16_000, (2, 15_000)), (3000, 2048, (2, 1500)), (1, 2048, (1, 400))],
)
def test_an_update_is_split_into_equal_batches_and_not_rounded_down(step_tokens, most, expected):
    assert trainer.split_step(step_tokens, most) == expected


def test_it_stops_when_checks_bring_no_gain(tmp_path, no_graph, train):
    chance = random.Random(0)
    noise = Pairs(*(["".join(chance.choices(THINGS, k=8)) for _ in range(20)] for _ in range(2)))
    model = train(noise, tmp_path, Recipe(epochs=1000, patience=2, rate=0.1, step_tokens=2048))
    reached = model.history[-1]["reached"]
    assert reached["steps"] < 200
    assert reached["best_loss"] < reached["loss"]


def test_patience_waits_for_the_poly_encoder_s_transformer(tmp_path, tiny, toy_pairs):
    pairs = toy_pairs(20)
    network, vocabulary = ARCHITECTURES["poly-encoder"](tiny), Vocabulary("")  # it can learn nothing
    recipe = Recipe(steps=20, epochs=1000, patience=1, rate=1e-20)
    fitter = trainer.Trainer(network, vocabulary, [Task(pairs)], [Task(pairs)], recipe)
    fitter.fit(tmp_path / "checkpoint.pt", lambda share, at: None)
    assert 20 * LEXICAL_SHARE <= fitter.position.steps < 20


def test_a_mistyped_option_leaves_the_folder_free(tmp_path, no_graph, train, toy_pairs):
    with pytest.raises(CaifengError, match="Check --embeddings"):
        train(toy_pairs(20), tmp_path / "m", Recipe(steps=1, embeddings=str(tmp_path)))
    assert train(toy_pairs(20), tmp_path / "m", Recipe(steps=1)).history[-1]["reached"]["steps"] == 1


def test_by_default_it_tunes_the_upper_half_of_the_bundled_model(tmp_path, toy_pairs):
    bundled, pairs = ModelFolder.open(), toy_pairs(20)
    training = from_settings(TrainingFiles(pairs=[]), {"steps": 3, "step_tokens": 300, "epochs": 10})
    model = replace(training, real=[Task(pairs)]).run(tmp_path)
    assert (model.shape, model.history[:-1]) == (bundled.shape, bundled.history)
    before, after = bundled.weights(), model.weights()
    for layer, tuned in {5: False, 6: True}.items():
        name = f"layers.{layer}.widen.weight"
        assert (before[name].astype(np.float16) != after[name]).any() == tuned
    old, exact, quick = (
        one.score(Direction.BACKWARD, pairs.responses, pairs.contexts).mean()
        for one in (DialogueModel.quick(bundled), DialogueModel(model), DialogueModel.quick(model))
    )
    assert quick - old == pytest.approx(exact - old, rel=0.5), "rounding must not undo the tuning"


@pytest.mark.parametrize("flags", [{"start": Path("nothing")}, {"width": 128}, {"embeddings": "some/bert"}])
def test_a_new_network_can_be_asked_for(flags):
    assert from_settings(TrainingFiles(pairs=[]), flags).start is None


def test_what_is_trained_beside_a_given_bert_starts_from_the_bundled_one():
    assert from_settings(TrainingFiles(pairs=[], given=[Path("bundled")]), {}).start.is_bert


def test_the_command_makes_a_model_that_the_others_use(tmp_path, caifeng, toy_pairs):
    pairs = [*zip(*toy_pairs(600), strict=True), ("你这个脑残赶紧滚出去", "你才是傻逼")]
    (tmp_path / "pairs.csv").write_text("\n".join(map(",".join, [("context", "response"), *pairs])), "utf-8")
    sizes = [
        "--width",
        64,
        "--layers",
        2,
        "--inner",
        64,
        "--epochs",
        25,
        "--step-tokens",
        2048,
        "--rate",
        0.03,
    ]
    caifeng("train", "pairs.csv", "-o", "m", *sizes)
    assert not {*"脑逼"} & {*ModelFolder.open(tmp_path / "m").vocabulary.characters}
    assert b".py" not in (tmp_path / "m/step.onnx").read_bytes()
    assert (
        caifeng("reply", "你喜欢虎鱼羊吗", "--model", "m", "--method", "beam").stdout == "虎鱼羊是我的最爱\n"
    )
    measured = json.loads(caifeng("evaluate", "pairs.csv", "--model", "m", "--json").stdout)
    assert measured["backward"]["perplexity"] < 1.5
    assert measured["backward"]["recall"] > 0.9
