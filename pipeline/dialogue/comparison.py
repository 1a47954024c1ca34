"""Train and score several systems. Each model and each result is kept, so a stopped comparison goes on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.extras import require
from caifeng.models.batches import Pairs, Task
from caifeng.models.folder import ModelFolder
from caifeng.models.metrics.bootstrap import Estimate, as_dicts
from caifeng.models.metrics.discriminator import TooFewPairs
from caifeng.models.metrics.evaluator import Evaluator
from caifeng.models.systems import SYSTEMS, find_system, unread_settings
from caifeng.models.systems.system import TRANSFORMER, RerankOptions, System, shared_transformer
from caifeng.models.systems.training import Training
from caifeng.models.train.position import Report
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline.dialogue import comparison_page as page
from caifeng.pipeline.dialogue.flags import Flags, flagged, overridden
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.training import TrainingFiles, from_settings, reporting, with_data
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers.files import shown
from caifeng.pipeline.storage.signatures import sign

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
    _check_output(output)
    named = _named(on, files.pairs)
    sets = {name: TestSet.read([path], items, files.format, files.encoding) for name, path in named.items()}
    training = with_data(training, files, flags, progress, facts=any(system.facts for system in systems))
    _check_unseen(sets, training.real, training.sentences, progress)

    comparison = Comparison(training, output)
    comparison.check(systems)
    with reporting(progress) as report:
        tested = [
            SystemUnderTest(comparison.model(one, report), one, one.decoding, rerank) for one in systems
        ]
    results = {name: comparison.results(test_set, tested, progress) for name, test_set in sets.items()}
    page.write(output, results, budget := _budget(training.recipe))
    return results, budget


@dataclass(frozen=True)
class Comparison:
    """Owns a comparison's folder: it trains each system there, and keeps what each has scored.

    `compare` asks it for each system's `model`, and then for the `results` on each test set.
    """

    training: Training  # the data, the budget and the given models of all systems
    output: Path

    def check(self, systems: Sequence[System]) -> None:
        """Refuse at once what would fail hours from now."""
        wanted = {name for system in systems for name in (system.name, *system.needs)}
        for model in self.training.given:
            if model.system not in wanted:
                raise CaifengError(f"no chosen system uses {model.path} as a {model.system}. Leave it out.")
            if len(self._given(model.system)) > 1:
                raise CaifengError(f"{model.path} is not the only {model.system} given. Give one of each.")
        for system in systems:
            if given := self._given(system.name):
                system.check(given[0])
                continue
            self._training(system).check()
            first = TRANSFORMER if system.needs == (TRANSFORMER.name,) else system
            if not self._given(first.name):
                self._training(first).check_output(self._folder(first))

    def model(self, system: System, report: Report) -> ModelFolder:
        """Systems that only use the Transformer share one. Any other trains all it needs itself."""
        if given := self._given(system.name):
            return given[0]
        training = self._training(system)
        if system.needs == (TRANSFORMER.name,):
            training = replace(training, given=[self.model(TRANSFORMER, report)])
            if system.train is shared_transformer:
                return training.given[0]
        return training.run(self._folder(system), lambda name, *done: report(f"{system.name}, {name}", *done))

    def _folder(self, system: System) -> Path:
        return self.output / "models" / system.name

    def _given(self, *names: str) -> list[ModelFolder]:
        return [model for model in self.training.given if model.system in names]

    def _training(self, system: System) -> Training:
        shared = self.training
        return replace(
            shared,
            system=system.name,
            real=shared.real if system.facts else [replace(task, facts=()) for task in shared.real],
            sentences=shared.sentences if system.sentences == "needed" else (),
            given=self._given(*system.needs),
            rounds=shared.rounds if system.iterated else Rounds(),
        )

    def results(
        self, test_set: TestSet, tested: Sequence[SystemUnderTest], progress: Progress
    ) -> dict[str, Any]:
        """For one set of pairs, each system's figures and replies, and those of the real responses."""
        evaluator = self._evaluator(test_set, progress)
        systems = {}
        for one in tested:
            settings = one.system.name, one.folder.digest, one.decoding, one.rerank
            path = (
                self.output
                / page.SCORES
                / f"{sign(settings, evaluator.signature, test_set.table.to_pydict())}.json"
            )
            if not path.exists():
                replies = test_set.replies(one, progress)
                result = _result(replies, evaluator, test_set.recalls(one, progress))
                with replacing(path) as file:
                    file.write(json.dumps(result).encode())
            systems[one.system.name] = self._cost(one.folder) | json.loads(path.read_bytes())
        systems["references"] = _result(test_set.pairs.responses, evaluator, {})
        return {
            "signature": evaluator.signature,
            "discriminator": evaluator.discriminator and evaluator.discriminator.check._asdict(),
            "contexts": test_set.pairs.contexts,
            "systems": systems,
            "tfidf": as_dicts(test_set.tfidf_recalls()) if any(one.system.scorer for one in tested) else {},
        }

    def _evaluator(self, test_set: TestSet, progress: Progress) -> Evaluator:
        real = Pairs.joined([task.pairs for task in self.training.real])
        with progress.task("training the discriminator", None):
            try:
                return Evaluator(*test_set.pairs, real)
            except TooFewPairs:
                return Evaluator(*test_set.pairs)

    def _cost(self, model: ModelFolder) -> dict[str, float]:
        """The training of all its networks, not counting that of the model that they started from."""
        earlier = self.training.start.history if self.training.start else []
        own = [entry for entry in model.history if entry not in earlier]
        entries = own + [e for part in model.parts.values() for e in part.history if e not in earlier + own]
        seconds, steps = (sum(entry["reached"][key] for entry in entries) for key in ("seconds", "steps"))
        return {"minutes": round(seconds / 60, 1), "steps": steps}


def _result(replies: Sequence[str], evaluator: Evaluator, recalls: Mapping[str, Estimate]) -> dict[str, Any]:
    return {"figures": as_dicts(evaluator.score(replies)), "recalls": as_dicts(recalls), "replies": replies}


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
