from pathlib import Path
from typing import Annotated

import typer

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.dialogue_model import DialogueModel
from caifeng.models.folder import ModelFolder
from caifeng.models.likelihood import CHOICES, Fit, of_standard_length
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import EncodingOption, JsonOption, ModelOption, PairFormatOption
from caifeng.pipeline.readers import read_pairs
from caifeng.pipeline.workers import in_order


def evaluate(
    pairs: Annotated[
        list[Path], typer.Argument(help="Files of real pairs that the model was not trained on.")
    ],
    model: ModelOption = None,
    format: PairFormatOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Perplexity and R@1/10 in both directions, on contexts of 4-30 and responses of 6-30 characters."""
    folder = ModelFolder.open(model)
    used = of_standard_length(Pairs(*read_pairs(pairs, format, encoding).to_pydict().values()))
    if len(used.contexts) < CHOICES:
        raise CaifengError(
            f"{pairs[0]} has {len(used.contexts)} pairs of the standard length, not {CHOICES} or more."
        )
    loaded = DialogueModel(folder)
    with terminal.Bars().task("scoring", None):
        fits = in_order(lambda direction: Fit.of(loaded, direction, used), Direction)
        results = {direction.name.lower(): fit for direction, fit in zip(Direction, fits, strict=True)}
    if as_json:
        figures = {name: fit._asdict() for name, fit in results.items()}
        terminal.print_json({"model": folder.name, "pairs": len(used.contexts), **figures})
    else:
        terminal.say(f"{folder.name} on {len(used.contexts):,} pairs")
        rows = [(name, f"{fit.perplexity:.1f}", f"{fit.recall:.3f}") for name, fit in results.items()]
        terminal.print_table(["direction", "perplexity", "R@1/10"], rows)
