import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caifeng import CaifengError
from caifeng.models.batches import Task, blended
from caifeng.models.folder import ModelFolder, Shape, kin_of
from caifeng.models.framing import Framing
from caifeng.models.systems import SYSTEMS, find_system, unread_settings
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.cli import terminal
from caifeng.pipeline.cli.options import (
    BlendOption,
    CorpusOption,
    EncodingOption,
    GivenOption,
    JsonOption,
    PairFormatOption,
    SentencesOption,
    flagged,
    from_flags,
    with_flags,
)
from caifeng.pipeline.dialogue.preparing import read_sentences, real_task
from caifeng.pipeline.readers import read_pairs

if TYPE_CHECKING:
    from caifeng.models.train.job import Report
    from caifeng.models.train.trainer import Position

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
    models, rounds = [ModelFolder.open(path) for path in given or []], from_flags(Rounds, flags)
    recipe, shape, framing = read_settings(flags, models)
    chosen = find_system(system or (ModelFolder.open(recipe.start).system if recipe.start else "transformer"))
    if idle := flagged(unread_settings([chosen]), flags):
        raise CaifengError(f"{idle} would do nothing for {chosen.name}. Leave it out, or change --system.")
    if flags["backward"] is not None and (rounds.rounds or chosen.iterated) and not rounds.shared:
        raise CaifengError(
            "rounds train a network for each direction. Leave out --backward, or add --shared."
        )
    real = read_tasks(pairs, blend, framing, chosen.facts, format, encoding)
    check_framed(real, flags)
    texts = read_sentences(sentences or [], project, encoding)
    from caifeng.models.systems.training import Training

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
    if missing := [module for module in modules if not find_spec(module)]:
        raise CaifengError(
            f"this needs {missing[0]}. Install the extra in the checkout: pip install '.[train]'"
        )


def read_settings(flags: dict[str, Any], given: Sequence[ModelFolder] = ()) -> tuple[Recipe, Shape, Framing]:
    """The flags, over what the model of --start was made with. One that cannot take effect is refused."""
    recipe = from_flags(Recipe, flags)
    start = ModelFolder.open(recipe.start) if recipe.start else None
    if recipe.steps and flags["minutes"]:
        raise CaifengError("--steps is a budget in place of --minutes. Give one of them.")
    if start and recipe.embeddings:
        raise CaifengError(f"{start.path} has its own embeddings. Leave out --embeddings or --start.")
    for model in kin_of(start, given):
        other = [name for name, size in vars(model.shape).items() if flags[name] != size and name != "codes"]
        if sizes := flagged(other, flags):
            raise CaifengError(f"new networks take the sizes of {model.path}. Leave out {sizes}.")
    shape = Shape(codes=start.shape.codes) if start and start.system == "poly-encoder" else None
    return (
        recipe,
        from_flags(Shape, flags, shape),
        from_flags(Framing, flags, start.framing if start else None),
    )


def check_framed(tasks: Sequence[Task], flags: dict[str, Any]) -> None:
    asked = flags["prefixes"] or (flags["turns"] or 1) > 1
    if asked and all(tasks) and all(task.sources == task.pairs.contexts for task in tasks):
        raise CaifengError(
            f"the pairs have nothing for {flagged(vars(Framing()), flags)} to read. "
            "Give whole dialogues, or a column named earlier, persona or emotion."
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
