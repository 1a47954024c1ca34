"""Train and score several systems, for `caifeng compare`."""

from collections.abc import Sequence
from pathlib import Path

from caifeng import CaifengError
from caifeng.extras import require
from caifeng.models.batches import Task
from caifeng.models.systems import SYSTEMS, find_system, unread_settings
from caifeng.models.systems.beams import STANDARD
from caifeng.models.systems.system import TRANSFORMER, RerankOptions, System
from caifeng.models.systems.training import Training
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.dialogue import comparison_page as page
from caifeng.pipeline.dialogue import corpus_trial
from caifeng.pipeline.dialogue.comparison_folder import Comparison
from caifeng.pipeline.dialogue.flags import Flags, flagged, overridden
from caifeng.pipeline.dialogue.preparing import exported_task
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.training import TrainingFiles, from_settings, reporting, with_data
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers.files import shown

LEFT_OUT = ("transformer", "language-model", "knowledge")  # unless they are named


def compare(
    files: TrainingFiles,
    on: Sequence[Path],
    output: Path,
    names: Sequence[str],
    items: int,
    flags: Flags,
    progress: Progress,
) -> tuple[page.Results, str]:
    """Compare the named systems, or else the usual ones, and write the page. Gives the results and budget."""
    systems = _chosen(names, bool(files.sentences or files.project))
    require("train", "compare", "matplotlib", *(name for system in systems for name in system.libraries))
    training, rerank = from_settings(files, flags), overridden(RerankOptions(), flags)
    unread = unread_settings(systems)
    if not any(system.iterated for system in systems):
        unread |= vars(Rounds()).keys()
    # Not an error: one folder may be filled by several commands that differ only in --system.
    if idle := flagged(unread, flags):
        progress.note(f"No chosen system reads {idle}.")
    facts = any(system.facts for system in systems)
    training, sets = _read(training, files, on, output, items, flags, progress, facts=facts)
    comparison = Comparison(training, output)
    comparison.check(systems)
    with reporting(progress) as report:
        tested = {
            one.name: SystemUnderTest(comparison.model(one, report), one, one.decoding, rerank)
            for one in systems
        }
    results = {name: comparison.results(test_set, tested, progress) for name, test_set in sets.items()}
    page.write(output, results, budget := _budget(training.recipe))
    return results, budget


def try_corpus(
    files: TrainingFiles, on: Sequence[Path], output: Path, items: int, flags: Flags, progress: Progress
) -> tuple[page.Results, str]:
    """Like `compare`, for the Transformer with and without the project's corpus."""
    require("train", "compare", "matplotlib", *TRANSFORMER.libraries)
    if not files.project or files.given:
        raise CaifengError("--trial trains every model itself, on a project. Give -p, and no --given.")
    unread = (unread_settings([TRANSFORMER]) | {"rounds"}) - {"sentence_share"}
    if idle := flagged(unread, flags):
        raise CaifengError(f"{idle} would do nothing for --trial. Leave it out.")
    exported = exported_task(files.project)
    shared, sets = _read(from_settings(files, flags), files, on, output, items, flags, progress, facts=False)
    trainings, comparison = corpus_trial.trainings(shared, exported), Comparison(shared, output)
    for name, training in trainings.items():
        training.check()
        training.check_output(comparison.folder(name))
    with reporting(progress) as report:
        tested = {
            name: SystemUnderTest(comparison.trained(name, training, report), STANDARD, STANDARD.decoding)
            for name, training in trainings.items()
        }
    results = {name: comparison.results(test_set, tested, progress) for name, test_set in sets.items()}
    page.write(output, results, budget := _budget(shared.recipe))
    return results, budget


def _read(
    training: Training,
    files: TrainingFiles,
    on: Sequence[Path],
    output: Path,
    items: int,
    flags: Flags,
    progress: Progress,
    *,
    facts: bool,
) -> tuple[Training, dict[str, TestSet]]:
    """The training with its data, and the test sets by name."""
    _check_output(output)
    named = _named(on, files.pairs)
    sets = {name: TestSet.read([path], items, files.format, files.encoding) for name, path in named.items()}
    training = with_data(training, files, flags, progress, facts=facts)
    _check_unseen(sets, training.real, training.sentences, progress)
    return training, sets


def _chosen(names: Sequence[str], with_sentences: bool) -> list[System]:
    usual = (one for one in SYSTEMS.values() if with_sentences or one.sentences != "needed")
    return list(map(find_system, dict.fromkeys(names))) or [one for one in usual if one.name not in LEFT_OUT]


def _named(sets: Sequence[Path], training: Sequence[Path]) -> dict[str, Path]:
    for path in sets:
        if {path.resolve(), *path.resolve().parents} & {file.resolve() for file in training}:
            raise CaifengError(f"{path} is among the training pairs. Score on pairs that no system has seen.")
    stems = {shown(path.stem): path for path in sets}
    return stems if len(stems) == len(sets) else {shown(str(path)): path for path in sets}


def _check_unseen(
    sets: dict[str, TestSet], real: Sequence[Task], sentences: Sequence[str], progress: Progress
) -> None:
    """A few stock exchanges are in any two corpora, so only a set that was mostly seen is refused."""
    for name, test_set in sets.items():
        if seen := test_set.seen_in(real, sentences):
            overlap = (
                f"{seen:,} of the {len(test_set.rows):,} pairs to score of {name} are in the training data."
            )
            if 2 * seen > len(test_set.rows):
                raise CaifengError(f"{overlap} Score on pairs that no system has seen.")
            progress.note(overlap)


def _check_output(output: Path) -> None:
    for name in page.FILES:
        if (output / name).exists() and not (output / page.SCORES).is_dir():
            raise CaifengError(f"{output / name} is not from a comparison. Choose another folder.")


def _budget(recipe: Recipe) -> str:
    clock = {"cpu": "of CPU time", "wall": "on the wall"}[recipe.clock]
    budget = f"{recipe.steps:,} updates" if recipe.steps else f"{recipe.minutes:g} minutes {clock}"
    return f"at most {budget}, from {shown(recipe.start.name) if recipe.start else 'nothing'}"
