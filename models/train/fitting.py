"""The steps of `TrainingJob.fit` that need PyTorch: first weights, training, and the exported graph."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from caifeng import CaifengError
from caifeng.models.batches import Task
from caifeng.models.folder import GRAPH, ModelFolder, Shape
from caifeng.models.networks.architectures import new_network
from caifeng.models.networks.bert import BertBody
from caifeng.models.networks.graph import export_graph
from caifeng.models.networks.network import Network
from caifeng.models.train.position import Position
from caifeng.models.train.recipe import Recipe
from caifeng.models.train.trainer import Trainer
from caifeng.models.vocabulary import RESERVED, Vocabulary

MAX_HELD_OUT = 1000


def first_network(
    architecture: str, shape: Shape, vocabulary: Vocabulary, recipe: Recipe, start: ModelFolder | None
) -> Network:
    """Random weights, but for those of `start` that fit, or the embeddings of the recipe's BERT."""
    torch.manual_seed(recipe.seed)
    network = new_network(architecture, shape)
    if start:
        set_weights(network, start.weights())
    elif recipe.embeddings:
        _borrow_embeddings(network, vocabulary, recipe.embeddings)
    if isinstance(network, BertBody):
        network.freeze(shape.layers // 2 if recipe.frozen is None else recipe.frozen)
    return network


def weights_of(network: Network) -> dict[str, np.ndarray]:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def set_weights(network: Network, weights: Mapping[str, np.ndarray]) -> None:
    """Copy in those weights whose name and shape the network has."""
    for name, own in network.state_dict().items():
        if name in weights and weights[name].shape == own.shape:
            own.copy_(torch.from_numpy(weights[name]))


def fit_network(
    network: Network,
    vocabulary: Vocabulary,
    tasks: Sequence[Task],
    recipe: Recipe,
    checkpoint: Path,
    report: Callable[[float, Position], None],
) -> Position:
    """Train on most of each task's pairs, and stop early by the rest."""
    kept, held_out = zip(*(task.split(MAX_HELD_OUT // len(tasks)) for task in tasks), strict=True)
    trainer = Trainer(network, vocabulary, kept, held_out, recipe)
    trainer.fit(checkpoint, report)
    return trainer.position


def graphs_of(architecture: str, shape: Shape, start: ModelFolder | None) -> dict[str, bytes]:
    """A graph holds no weights, and exporting one takes many seconds, so those of `start` are reused."""
    if start and (start.architecture, start.shape) == (architecture, shape):
        return start.graphs()
    return {GRAPH: export_graph(architecture, shape)}


@torch.no_grad()
def _borrow_embeddings(network: Network, vocabulary: Vocabulary, bert: str) -> None:
    """Set the characters' embeddings to the leading principal components of the BERT's."""
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    try:
        tokenizer, model = AutoTokenizer.from_pretrained(bert), AutoModel.from_pretrained(bert)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(". ")
        raise CaifengError(f"{bert} cannot be loaded: {cause}. Check --embeddings.") from None
    ids = tokenizer.get_vocab()
    known = {RESERVED + at: ids[c] for at, c in enumerate(vocabulary.characters) if c in ids}
    vectors = model.get_input_embeddings().weight[list(known.values())]
    vectors = vectors - vectors.mean(0)
    reduced = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: network.embedding.shape[1]].T
    network.embedding[list(known), : reduced.shape[1]] = reduced * network.embedding.std() / reduced.std()
