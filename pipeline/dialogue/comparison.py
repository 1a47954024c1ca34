"""The training and the scoring. Each model and each result is kept, so a stopped comparison goes on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.models.batches import Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.metrics.bootstrap import Figure
from caifeng.models.metrics.discriminator import TooFewPairs
from caifeng.models.metrics.evaluator import Evaluator
from caifeng.models.systems.system import TRANSFORMER, System, borrow
from caifeng.models.systems.training import Training
from caifeng.models.train.job import Report
from caifeng.models.train.recipe import Rounds
from caifeng.pipeline.dialogue.comparison_page import SCORES
from caifeng.pipeline.dialogue.test_set import Entrant, Exam
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.storage.signatures import sign


@dataclass(frozen=True)
class Contest:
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
            if system.train is borrow:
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

    def results(self, exam: Exam, entrants: Sequence[Entrant], progress: Progress) -> dict[str, Any]:
        """For one set of pairs, each system's figures and replies, and those of the real responses."""
        evaluator = self._evaluator(exam, progress)
        systems = {}
        for entrant in entrants:
            settings = entrant.system.name, entrant.folder.digest, entrant.how, entrant.choosing
            path = (
                self.output / SCORES / f"{sign(settings, evaluator.signature, exam.table.to_pydict())}.json"
            )
            if not path.exists():
                replies = exam.replies(entrant, progress)
                result = _result(replies, evaluator, exam.recalls(entrant, progress))
                with replacing(path) as file:
                    file.write(json.dumps(result).encode())
            systems[entrant.system.name] = self._cost(entrant.folder) | json.loads(path.read_bytes())
        systems["references"] = _result(exam.pairs.responses, evaluator, {})
        return {
            "signature": evaluator.signature,
            "discriminator": evaluator.discriminator and evaluator.discriminator.check._asdict(),
            "contexts": exam.pairs.contexts,
            "systems": systems,
            "tfidf": _plain(exam.tfidf_recalls()) if any(one.system.scorer for one in entrants) else {},
        }

    def _evaluator(self, exam: Exam, progress: Progress) -> Evaluator:
        real = Pairs.joined([task.pairs for task in self.training.real])
        with progress.task("training the discriminator", None):
            try:
                return Evaluator(*exam.pairs, real)
            except TooFewPairs:
                return Evaluator(*exam.pairs)

    def _cost(self, model: ModelFolder) -> dict[str, float]:
        """Of all its networks, beyond what the model that they started from had had."""
        earlier = self.training.start.history if self.training.start else []
        own = [entry for entry in model.history if entry not in earlier]
        entries = own + [e for part in model.parts.values() for e in part.history if e not in earlier + own]
        seconds, steps = (sum(entry["reached"][key] for entry in entries) for key in ("seconds", "steps"))
        return {"minutes": round(seconds / 60, 1), "steps": steps}


def _result(replies: Sequence[str], evaluator: Evaluator, recalls: Mapping[str, Figure]) -> dict[str, Any]:
    return {"figures": _plain(evaluator.score(replies)), "recalls": _plain(recalls), "replies": replies}


def _plain(figures: Mapping[str, Figure]) -> dict[str, dict[str, float]]:
    return {name: figure.as_dict() for name, figure in figures.items()}
