"""From pairs to a model folder."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.folder import CONFIG, ModelFolder, Shape
from caifeng.models.graph import export_graph
from caifeng.models.recipe import Recipe
from caifeng.models.trainer import Position, Trainer
from caifeng.models.transformer import Transformer
from caifeng.models.vocabulary import RESERVED, Vocabulary

MIN_PAIRS = 20
MAX_HELD_OUT = 1000


def train(
    pairs: Pairs,
    output: Path,
    recipe: Recipe,
    shape: Shape,
    report: Callable[[float, Position], None] = lambda share, position: None,
) -> ModelFolder:
    """Train both directions into `output`. After a stop, the same call goes on from the last checkpoint."""
    if (output / CONFIG).exists():
        raise CaifengError(f"{output} already holds a model. Choose another folder, or delete it.")
    if len(pairs.contexts) < MIN_PAIRS:
        raise CaifengError(f"only {len(pairs.contexts)} pairs are usable, and training needs {MIN_PAIRS}.")
    torch.manual_seed(recipe.seed)
    if recipe.start:
        model = ModelFolder.open(None if recipe.start == Path("bundled") else recipe.start)
        network = Transformer.of(model)
    else:
        vocabulary = Vocabulary.commonest([*pairs.contexts, *pairs.responses], shape.vocabulary)
        model = ModelFolder(output, replace(shape, vocabulary=len(vocabulary)), vocabulary, [])
        network = _new_network(model, recipe.embeddings)

    output.mkdir(parents=True, exist_ok=True)
    checkpoint = output / "checkpoint.pt"
    trainer = Trainer(network, model.vocabulary, *_hold_out(pairs), recipe)
    trainer.fit(checkpoint, hashlib.sha256(repr((pairs, recipe, shape)).encode()).hexdigest(), report)

    settings = asdict(recipe) | {"start": recipe.start and model.name}
    entry = {"pairs": len(pairs.contexts), "recipe": settings, "reached": asdict(trainer.position)}
    model = replace(model, path=output, history=[*model.history, entry])
    network.cpu()
    model.save({name: value.numpy() for name, value in network.state_dict().items()}, export_graph(network))
    checkpoint.unlink()
    return model


def _hold_out(pairs: Pairs) -> tuple[Pairs, Pairs]:
    order = np.random.default_rng(0).permutation(len(pairs.contexts))
    held, kept = np.split(order, [min(MAX_HELD_OUT, len(order) // 10)])

    def some(rows: np.ndarray) -> Pairs:
        return Pairs(*([side[row] for row in rows.tolist()] for side in pairs))

    return some(kept), some(held)


@torch.no_grad()
def _new_network(model: ModelFolder, bert: str | None) -> Transformer:
    network = Transformer(model.shape)
    # The vocabulary is in order of frequency, so Zipf's law is a good first guess.
    network.bias[RESERVED:] = -torch.arange(10.0, len(model.vocabulary) - RESERVED + 10).log() + 2
    if bert:
        from transformers import AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()
        ids = AutoTokenizer.from_pretrained(bert).get_vocab()
        known = [character for character in model.vocabulary.characters if character in ids]
        vectors = AutoModel.from_pretrained(bert).get_input_embeddings().weight[[ids[c] for c in known]]
        vectors = vectors - vectors.mean(0)
        reduced = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: model.shape.width].T
        rows = [model.vocabulary.encode(character)[0] for character in known]
        network.embedding[rows, : reduced.shape[1]] = reduced * network.embedding.std() / reduced.std()
    return network
