"""A tiny BERT with random weights, as each network that can start from the bundled one."""

from dataclasses import replace

import numpy as np
import pytest

from caifeng.models.batches import Pairs, Task, pad
from caifeng.models.folder import ModelFolder, Shape
from caifeng.models.inference.decoding import BEAM
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.systems import SYSTEMS
from caifeng.models.systems.system import RerankOptions
from caifeng.models.train.recipe import Recipe
from caifeng.models.vocabulary import Direction, Vocabulary

pytest.importorskip("torch")
import torch

from caifeng.models.inference.torch_runtime import TorchRuntime
from caifeng.models.networks.architectures import load_network, new_network
from caifeng.models.systems.training import Training
from caifeng.models.train.fitting import graphs_of, weights_of

BACKWARD = Direction.BACKWARD
VOCABULARY = Vocabulary("猫狗鱼鸟马牛羊鹿熊虎兔蛇你喜欢吗是我的最爱")
SOURCES = ["猫狗鱼", "马牛羊", "熊虎兔", "鹿蛇鸟", "你喜欢"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shape = Shape(width=128, layers=2, inner=64, vocabulary=len(VOCABULARY), body="bert")
    torch.manual_seed(0)
    model = ModelFolder(tmp_path_factory.mktemp("bert"), shape, VOCABULARY, [{"recipe": {"backward": 0.5}}])
    model.save(weights_of(new_network("transformer", shape)), graphs_of("transformer", shape, None))
    return model


@pytest.mark.parametrize("how", [BEAM, replace(BEAM, method="sample", brevity=5)])
@pytest.mark.parametrize("on_pytorch", [False, True])
def test_candidates_that_share_a_prompt_score_as_they_do_alone(folder, how, on_pytorch):
    model = DialogueModel(folder, TorchRuntime(folder, "cpu") if on_pytorch else None)
    for source, written in zip(SOURCES, model.write(BACKWARD, SOURCES, how), strict=True):
        alone = model.assess(BACKWARD, [source] * len(written), [one.text for one in written])
        assert alone == pytest.approx(np.array([one[1:] for one in written]), abs=1e-3)


def test_training_has_the_likelihoods_of_decoding(folder):
    pairs = Pairs(["你喜欢猫吗", "狗"], ["猫", "狗是我的最爱"])
    tokens = torch.from_numpy(pad(VOCABULARY, [(Task(pairs), BACKWARD, [0, 1])]).tokens)
    trained_on = -load_network(folder).losses(tokens).sum(1).detach().numpy()
    assert DialogueModel(folder).score(BACKWARD, *pairs.sides(BACKWARD)) == pytest.approx(
        trained_on, abs=1e-3
    )


def test_the_source_is_read_both_ways_and_the_target_is_not(folder):
    rows = [
        VOCABULARY.prompt(BACKWARD, a) + VOCABULARY.encode(b)
        for a, b in [("猫狗", "鱼鸟"), ("猫马", "鱼鸟"), ("猫狗", "鱼羊")]
    ]
    usual, other_source, other_target = load_network(folder).read(torch.tensor(rows), [])[0]
    assert not torch.allclose(usual[1], other_source[1], atol=1e-4)
    assert torch.allclose(usual[:-1], other_target[:-1], atol=1e-5)


@pytest.mark.parametrize("name", ["transformer", "cvae", "poly-encoder"])
def test_a_system_that_starts_from_it_keeps_its_layers_and_replies(folder, toy_pairs, tmp_path, name):
    recipe = Recipe(start=folder.path, steps=4, step_tokens=400)
    model = Training(real=[Task(toy_pairs(40))], system=name, recipe=recipe).run(tmp_path)
    before, after = (one.weights()["layers.1.widen.weight"] for one in (folder, model))
    assert np.abs(after - before).max() < 0.001
    system = SYSTEMS[name]
    reply = system.open(model, system.decoding, RerankOptions())
    assert reply(SOURCES)[0][0] == reply(SOURCES[:1])[0][0] != ""
