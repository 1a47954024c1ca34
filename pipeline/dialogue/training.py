"""From files and flags to a `Training`, for `caifeng train` and `caifeng compare`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from caifeng import CaifengError
from caifeng.extras import require
from caifeng.models.batches import Task, blended
from caifeng.models.folder import ModelFolder, Shape, models_to_match
from caifeng.models.framing import Framing
from caifeng.models.systems import find_system, unread_settings
from caifeng.models.systems.system import TRANSFORMER, System
from caifeng.models.systems.training import Training
from caifeng.models.train.position import Position, Report
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.dialogue.flags import Flags, flagged, overridden
from caifeng.pipeline.dialogue.preparing import read_sentences, real_task
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import read_pairs

NOTHING = Path("nothing")  # as --start
OF_A_NEW_NETWORK = ("width", "layers", "inner", "vocabulary", "embeddings")


@dataclass(frozen=True, kw_only=True)
class TrainingFiles:
    """What a training reads."""

    pairs: Sequence[Path]
    blend: Sequence[float] = ()  # a weight for each file of pairs
    sentences: Sequence[Path] = ()
    project: Path | None = None  # its exported sentences are read too
    given: Sequence[Path] = ()  # models that need not be trained again
    format: str | None = None
    encoding: str | None = None


def train(
    files: TrainingFiles, output: Path, name: str | None, flags: Flags, progress: Progress
) -> ModelFolder:
    """Train the named system, or else that of --start, or else the Transformer."""
    if name is None:
        name = ModelFolder.open(start).system if (start := _start(flags, [])) else TRANSFORMER.name
    system = find_system(name)
    require("train", f"training {system.name}", *system.libraries)
    _refuse_unread(system, flags)
    training = with_data(from_settings(files, flags), files, flags, progress, facts=system.facts)
    with reporting(progress) as report:
        return replace(training, system=system.name).run(output, report)


def _refuse_unread(system: System, flags: Flags) -> None:
    unread = unread_settings([system]) if system.neural else flags.keys() - set(system.settings)
    if idle := flagged(unread, flags):
        raise CaifengError(f"{idle} would do nothing for {system.name}. Leave it out, or change --system.")
    if not (flags.get("rounds") or system.iterated):
        if idle := flagged(vars(Rounds()).keys() - {"rounds"}, flags):
            raise CaifengError(f"{idle} is for rounds of back-translation. Give --rounds too.")
    elif flags.get("backward") is not None and not flags.get("shared"):
        raise CaifengError(
            "rounds train a network for each direction. Leave out --backward, or add --shared."
        )


def from_settings(files: TrainingFiles, flags: Flags) -> Training:
    """A training's settings, with no data yet: the flags, over what the model of --start was made with."""
    given = [ModelFolder.open(path) for path in files.given]
    recipe = replace(overridden(Recipe(), flags), start=_start(flags, given))
    start = ModelFolder.open(recipe.start) if recipe.start else None
    if recipe.steps and flags.get("minutes") is not None:
        raise CaifengError("--steps is a budget in place of --minutes. Give one of them.")
    if start and recipe.embeddings:
        raise CaifengError(f"{start.path} has its own embeddings. Leave out --embeddings or --start.")
    if recipe.frozen is not None and not (start and start.is_bert and recipe.frozen < start.shape.layers):
        raise CaifengError("--frozen needs a bundled start with more layers than that. Leave it out.")
    for model in models_to_match(start, given):
        differing = {name for name, size in vars(model.shape).items() if flags.get(name) != size}
        if sizes := flagged(differing - {"codes"}, flags):
            raise CaifengError(f"new networks take the sizes of {model.path}. Leave out {sizes}.")
    shape = Shape(codes=start.shape.codes) if start and start.system == "poly-encoder" else Shape()
    return Training(
        real=(),
        given=given,
        recipe=recipe,
        shape=overridden(shape, flags),
        framing=overridden(start.framing if start else Framing(), flags),
        rounds=overridden(Rounds(), flags),
    )


def _start(flags: Flags, given: Sequence[ModelFolder]) -> Path | None:
    """Unless it is named, the bundled model, if the flags and the given models leave room for that."""
    if (named := flags.get("start")) is not None:
        return None if named == NOTHING else Path(named)
    if flagged(OF_A_NEW_NETWORK, flags) or not all(model.is_bert for model in models_to_match(None, given)):
        return None
    return Path("bundled")


def with_data(
    training: Training, files: TrainingFiles, flags: Flags, progress: Progress, *, facts: bool
) -> Training:
    """The training, with the pairs and sentences of the files, cleaned."""
    framing, tasks = training.framing, []
    for group in [[file] for file in files.pairs] if files.blend else [list(files.pairs)]:
        table = read_pairs(group, files.format, files.encoding, details=facts or framing != Framing())
        tasks.append(real_task(table, framing, facts=facts))
        counts = f"{len(tasks[-1]):,} of {len(table):,} pairs are clean, harmless and distinct"
        progress.note(f"{group[0]}: {counts}" if files.blend else counts)
    if all(tasks):  # else the training's own check says that there are too few
        _refuse_unframed(tasks, flags)
        tasks = blended(tasks, files.blend) if files.blend else tasks
    return replace(
        training, real=tasks, sentences=read_sentences(files.sentences, files.project, files.encoding)
    )


def _refuse_unframed(tasks: Sequence[Task], flags: Flags) -> None:
    asked = overridden(Framing(), flags) != Framing()
    if asked and all(task.sources == task.pairs.contexts for task in tasks):
        raise CaifengError(
            f"the pairs have nothing for {flagged(vars(Framing()), flags)} to read. "
            "Give whole dialogues, or a column named earlier, persona or emotion."
        )


@contextmanager
def reporting(progress: Progress) -> Iterator[Report]:
    """A bar for each piece of work, and a line for each check on held-out pairs."""
    with ExitStack() as bar:
        current, done, loss, advance = "", 0.0, math.inf, None

        def report(name: str, share: float, at: Position | None) -> None:
            nonlocal current, done, loss, advance
            if not advance or name != current:
                bar.close()
                advance = bar.enter_context(progress.task(name, 1))
                current, done, loss = name, 0.0, math.inf
            advance(share - done)
            done = share
            if at and not math.isclose(at.loss, loss):
                loss = at.loss
                progress.note(
                    f"{name}: {at.seconds / 60:.1f} min, {at.pairs:,} pairs, perplexity {math.exp(loss):.1f}"
                )

        yield report
