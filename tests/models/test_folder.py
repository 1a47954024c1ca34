from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from caifeng import CaifengError
from caifeng.models import folder
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.vocabulary import Direction

RELEASED = Path(__file__).parent / "data" / "format-1"  # trained by the release that wrote format 1


def test_a_folder_of_format_1_writes_as_it_did():
    model = ModelFolder.open(RELEASED)
    assert model.name == "format-1-545ae0c6"  # cached contexts are filed under it
    [[best, *_]] = DialogueModel.quick(model).write(Direction.FORWARD, ["你喜欢猫狗鱼吗"], BEAM)
    assert best.text == "猫狗鱼是我的最爱"


@pytest.fixture
def packed(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "PACKED_BYTES", 20_000)
    model = ModelFolder.open(RELEASED)
    replace(model, path=tmp_path).save(model.weights(), model.graphs(), packed=True)
    return ModelFolder.open(tmp_path)


def test_packed_weights_lie_in_small_files_and_stay_near_the_exact_ones(packed, tmp_path):
    packed.copy(tmp_path / "copy")
    sizes = [file.stat().st_size for file in (tmp_path / "copy").glob("*.safetensors")]
    assert len(sizes) > 1
    assert max(sizes) < 21_000
    exact, rounded = ModelFolder.open(RELEASED).weights(), ModelFolder.open(tmp_path / "copy").weights()
    assert exact.keys() == rounded.keys()
    for name, value in exact.items():
        assert rounded[name] == pytest.approx(value, abs=float(np.abs(value).max()) / 125)


def test_a_missing_file_of_weights_is_named(packed):
    (packed.path / "weights-2.safetensors").unlink()
    with pytest.raises(CaifengError, match=r"has no weights-2\.safetensors"):
        ModelFolder.open(packed.path)


def test_the_digest_follows_a_later_file_of_weights(packed):
    before, last = packed.digest, packed.path / "weights-2.safetensors"
    last.write_bytes(last.read_bytes()[:-4] + bytes(4))
    assert ModelFolder.open(packed.path).digest != before


def test_the_prior_of_a_causal_network_is_what_it_is_trained_on():
    torch = pytest.importorskip("torch")
    from caifeng.models.inference.torch_runtime import TorchRuntime
    from caifeng.models.networks.architectures import load_network

    released, source = ModelFolder.open(RELEASED), "你喜欢猫狗鱼吗"
    models = [DialogueModel(released), DialogueModel(released, TorchRuntime(released, "cpu"))]
    priors = [model.prior(Direction.FORWARD, [source]).item() for model in models]
    tokens = torch.tensor([released.vocabulary.prompt(Direction.FORWARD, source)])
    trained_on = -load_network(released).losses(tokens).sum().item()
    assert priors == pytest.approx([trained_on] * 2, abs=1e-2)
