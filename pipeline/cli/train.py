import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.batches import Task, blended
from caifeng.models.folder import ModelFolder, Shape
from caifeng.models.framing import Framing
from caifeng.models.recipe import Recipe, Rounds
from caifeng.models.systems import SYSTEMS, find_system
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import (
    BlendOption,
    CorpusOption,
    EncodingOption,
    GivenOption,
    JsonOption,
    PairFormatOption,
    SentencesOption,
    from_flags,
    with_flags,
)
from caifeng.pipeline.dialogue import read_sentences, real_task
from caifeng.pipeline.readers import read_pairs

if TYPE_CHECKING:
    from caifeng.models.job import Report
    from caifeng.models.trainer import Position

PairsArgument = Annotated[list[Path], typer.Argument(help="Files of real dialogue pairs.")]


@with_flags(Recipe, Shape, Framing, Rounds)
def train(
    pairs: PairsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model folder to make.")],
    system: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(SYSTEMS)}. The first, or that of --start, is the default."),
    ] = None,
    sentences: SentencesOption = None,
    project: CorpusOption = None,
    given: GivenOption = None,
    blend: BlendOption = None,
    format: PairFormatOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    **flags: Any,
) -> None:
    """Clean and detoxify the pairs, then train a system on them. Repeat it to go on after a stop."""
    need_extra("torch", "onnxscript")
    recipe, shape, rounds = from_flags(Recipe, flags), from_flags(Shape, flags), from_flags(Rounds, flags)
    start = ModelFolder.open(recipe.start) if recipe.start else None
    framing = from_flags(Framing, flags, start.framing if start else None)
    chosen = find_system(system or (start.system if start else "transformer"))
    models = [ModelFolder.open(path) for path in given or []]
    real = read_tasks(pairs, blend, framing, chosen.facts, format, encoding)
    texts = read_sentences(sentences or [], project, encoding)
    from caifeng.models.training import Training

    training = Training(
        real=real,
        sentences=texts,
        system=chosen.name,
        given=models,
        framing=framing,
        recipe=recipe,
        shape=shape,
        rounds=rounds,
    )
    with reporting() as report:
        model = training.run(output, report)
    if as_json:
        terminal.print_json({"model": model.name, "system": model.system, **model.history[-1]})
    else:
        terminal.say(f"Wrote {output}")


def need_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise CaifengError(
            "training needs PyTorch. Install the extra in the checkout: pip install '.[train]'"
        )


def read_tasks(
    files: list[Path],
    blend: str | None,
    framing: Framing,
    facts: bool,
    format: str | None,
    encoding: str | None,
) -> list[Task]:
    weights, tasks = _weights(blend, len(files)) if blend else [], []
    for group in [[file] for file in files] if blend else [files]:
        table = read_pairs(group, format, encoding, details=facts or framing != Framing())
        tasks.append(real_task(table, framing, facts=facts))
        counts = f"{len(tasks[-1]):,} of {len(table):,} pairs are clean, harmless and distinct"
        terminal.note(f"{group[0]}: {counts}" if blend else counts)
    return blended(tasks, weights) if blend and all(tasks) else tasks


def _weights(blend: str, count: int) -> list[float]:
    try:
        weights = [float(word) for word in blend.replace("，", ",").split(",")]
    except ValueError:
        weights = []
    if len(weights) != count or not all(0 < weight < math.inf for weight in weights):
        raise CaifengError(f"--blend needs {count} numbers above 0, one for each file, with commas between.")
    return weights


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
            if at and not math.isclose(at.loss, loss):
                loss = at.loss
                terminal.note(
                    f"{name}: {at.seconds / 60:.1f} min, {at.pairs:,} pairs, perplexity {math.exp(loss):.1f}"
                )

        yield report
