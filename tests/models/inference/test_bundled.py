from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from caifeng.models.batches import Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import OnnxRuntime
from caifeng.models.metrics.likelihood import Likelihood, of_standard_length
from caifeng.models.vocabulary import Direction

BACKWARD = Direction.BACKWARD


@pytest.fixture(scope="module")
def model():
    return DialogueModel(ModelFolder.open())


def test_batching_does_not_change_a_result(model, sentences):
    alone = [model.write(BACKWARD, [text], Decoding())[0] for text in sentences]
    alone = [[pytest.approx(tuple(one), abs=1e-4) for one in written] for written in alone]
    assert model.write(BACKWARD, sentences, Decoding()) == alone


def test_decoding_with_a_cache_agrees_with_scoring(model, sentences):
    [written] = model.write(BACKWARD, sentences[:1], Decoding(method="beam"))
    scores = model.score(BACKWARD, sentences[:1] * len(written), [one.text for one in written])
    assert scores == pytest.approx([one.log_probability for one in written], abs=1e-3)


def test_a_character_of_the_source_is_easy_to_copy(model):
    copied, other = model.score(BACKWARD, ["我最喜欢的是麒麟", "我最喜欢的是鹦鹉"], ["麒麟怎么样"] * 2)
    assert copied > other + 4


@pytest.mark.parametrize("how", [Decoding(), BEAM, replace(BEAM, diversity=1)])
def test_pytorch_and_onnx_runtime_agree(sentences, how):
    torch = pytest.importorskip("torch")
    from caifeng.models.inference.torch_runtime import TorchRuntime

    folder = ModelFolder.open()
    runtime = TorchRuntime(folder, "cuda" if torch.cuda.is_available() else "cpu")
    models = [DialogueModel(folder, one) for one in (OnnxRuntime(folder), runtime)]
    ours, theirs = (model.write(BACKWARD, sentences[:4], how) for model in models)
    assert [[one.text for one in some] for some in ours] == [[one.text for one in some] for some in theirs]


def test_it_predicts_unseen_forum_contexts(shared):
    table = pq.read_table(shared / "data/dialogue/forum-valid.parquet", columns=["context", "response"])
    pairs = of_standard_length(Pairs(*table.to_pydict().values()))
    model = DialogueModel.quick(ModelFolder.open())
    fit = Likelihood.of(model, BACKWARD, Pairs(*(side[::150] for side in pairs)))
    assert fit.perplexity < 90
    assert fit.recall > 0.4  # chance is 0.1


def test_its_history_has_what_a_comparison_reports():
    [entry] = ModelFolder.open().history
    assert entry["reached"]["seconds"] > 0
    assert entry["reached"]["steps"] > 0
