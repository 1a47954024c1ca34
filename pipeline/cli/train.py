import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.folder import Shape
from caifeng.models.recipe import Recipe
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import EncodingOption, JsonOption, PairFormatOption, from_flags, with_flags

if TYPE_CHECKING:
    from caifeng.models.trainer import Position


@with_flags(Recipe, Shape)
def train(
    pairs: Annotated[list[Path], typer.Argument(help="Files of real dialogue pairs.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to make.")],
    format: PairFormatOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Clean and detoxify the pairs, then train both directions on them. Repeat it to go on after a stop."""
    if not all(map(find_spec, ("torch", "onnxscript"))):
        raise CaifengError(
            "training needs PyTorch. Install the extra in the checkout: pip install '.[train]'"
        )
    from caifeng.filters.clean import Clean
    from caifeng.filters.toxicity import Toxicity
    from caifeng.models import training
    from caifeng.pipeline.dialogue import clean_pairs
    from caifeng.pipeline.readers import read_pairs

    recipe, shape = from_flags(Recipe, flags), from_flags(Shape, flags)
    read = read_pairs(pairs, format, encoding)
    usable = clean_pairs(read, Clean(), Toxicity())
    terminal.note(f"{len(usable.contexts):,} of {len(read):,} pairs are clean, harmless and distinct")

    with terminal.Bars().task("training", 1) as advance:
        done, loss = 0.0, math.inf

        def report(share: float, at: "Position") -> None:
            nonlocal done, loss
            advance(share - done)
            if at.loss != loss:
                terminal.note(
                    f"{at.seconds / 60:.1f} min, {at.pairs:,} pairs: perplexity {math.exp(at.loss):.1f}"
                )
            done, loss = share, at.loss

        model = training.train(usable, output, recipe, shape, report)

    reached = model.history[-1]["reached"]
    if as_json:
        terminal.print_json({"model": model.name, **model.history[-1]})
    else:
        terminal.say(f"Wrote {output}: held-out perplexity {math.exp(reached['best_loss']):.1f}")
