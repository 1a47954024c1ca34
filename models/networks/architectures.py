"""The networks, by the names that model folders give them."""

from collections.abc import Callable

import torch

from caifeng.models.folder import ModelFolder, Shape
from caifeng.models.networks import nrm
from caifeng.models.networks.bert import Bert
from caifeng.models.networks.cvae import BertCvae, Cvae
from caifeng.models.networks.network import Network
from caifeng.models.networks.poly_encoder import BertPolyEncoder, PolyEncoder
from caifeng.models.networks.transformer import Transformer

ARCHITECTURES: dict[str, Callable[[Shape], Network]] = {
    "transformer": Transformer,
    "cvae": Cvae,
    "nrm-glo": nrm.Global,
    "nrm-loc": nrm.Local,
    "nrm-hyb": nrm.Hybrid,
    "poly-encoder": PolyEncoder,
}
ON_BERT = ARCHITECTURES | {"transformer": Bert, "cvae": BertCvae, "poly-encoder": BertPolyEncoder}


def new_network(architecture: str, shape: Shape) -> Network:
    return (ON_BERT if shape.body == "bert" else ARCHITECTURES)[architecture](shape)


def load_network(model: ModelFolder) -> Network:
    network = new_network(model.architecture, model.shape)
    network.load_state_dict({name: torch.from_numpy(value) for name, value in model.weights().items()})
    return network
