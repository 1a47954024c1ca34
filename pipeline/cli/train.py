import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.folder import Shape
from caifeng.models.recipe import Recipe, Rounds
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import EncodingOption, JsonOption, PairFormatOption, from_flags, with_flags

if TYPE_CHECKING:
    from caifeng.models.job import Report
    from caifeng.models.trainer import Position


@with_flags(Recipe, Shape, Rounds)
def train(
    pairs: Annotated[list[Path], typer.Argument(help="Files of real dialogue pairs.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to make.")],
    sentences: Annotated[
        list[Path] | None, typer.Option(help="A file of sentences to learn from. Repeat it for more.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option("--project", "-p", help="Learn from this project's exported sentences.")
    ] = None,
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
    from caifeng.models.batches import Task
    from caifeng.models.training import Training
    from caifeng.pipeline.dialogue import clean_pairs, read_sentences
    from caifeng.pipeline.readers import read_pairs

    recipe, shape, rounds = from_flags(Recipe, flags), from_flags(Shape, flags), from_flags(Rounds, flags)
    if (sentences or project) and not rounds.rounds:
        raise CaifengError("this training would not use the sentences. Give --rounds too.")
    read = read_pairs(pairs, format, encoding)
    real = Task(clean_pairs(read))
    terminal.note(f"{len(real):,} of {len(read):,} pairs are clean, harmless and distinct")
    texts = read_sentences(sentences or [], project, encoding)
    training = Training(real=[real], sentences=texts, recipe=recipe, shape=shape, rounds=rounds)
    with reporting() as report:
        model = training.run(output, report)

    if as_json:
        terminal.print_json({"model": model.name, **model.history[-1]})
    else:
        terminal.say(f"Wrote {output}")


@contextmanager
def reporting() -> Iterator["Report"]:
    """A bar for each piece of work, and a line for each check on held-out pairs."""
    with ExitStack() as bar:
        current, done, loss, advance = "", 0.0, math.inf, None

        def report(name: str, share: float, at: "Position | None") -> None:
            nonlocal current, done, loss, advance
            if not advance or name != current:
                bar.close()
                advance = bar.enter_context(terminal.Bars().task(name, 1))
                current, done, loss = name, 0.0, math.inf
            advance(share - done)
            done = share
            if at and at.loss != loss:
                loss = at.loss
                terminal.note(
                    f"{name}: {at.seconds / 60:.1f} min, {at.pairs:,} pairs, perplexity {math.exp(loss):.1f}"
                )

        yield report
