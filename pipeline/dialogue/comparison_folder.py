"""The models and scores of a comparison. Each is kept, so a stopped comparison goes on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caifeng import CaifengError
from caifeng.atomic import replacing
from caifeng.models.batches import Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.metrics.bootstrap import Estimate, as_dicts
from caifeng.models.metrics.discriminator import TooFewPairs
from caifeng.models.metrics.evaluator import Evaluator
from caifeng.models.systems.system import TRANSFORMER, System, shared_transformer
from caifeng.models.systems.training import Training
from caifeng.models.train.position import Report
from caifeng.models.train.recipe import Rounds
from caifeng.pipeline.dialogue import comparison_page as page
from caifeng.pipeline.dialogue import corpus_trial
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.storage.signatures import sign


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
                self._training(first).check_output(self.folder(first.name))

    def model(self, system: System, report: Report) -> ModelFolder:
        """Systems that only use the Transformer share one. Any other trains all it needs itself."""
        if given := self._given(system.name):
            return given[0]
        training = self._training(system)
        if system.needs == (TRANSFORMER.name,):
            training = replace(training, given=[self.model(TRANSFORMER, report)])
            if system.train is shared_transformer:
                return training.given[0]
        return self.trained(system.name, training, report)

    def trained(self, name: str, training: Training, report: Report) -> ModelFolder:
        return training.run(self.folder(name), lambda part, *done: report(f"{name}, {part}", *done))

    def folder(self, name: str) -> Path:
        return self.output / "models" / name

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
        self, test_set: TestSet, tested: Mapping[str, SystemUnderTest], progress: Progress
    ) -> dict[str, Any]:
        """For one set of pairs, each system's figures and replies, and those of the real responses."""
        evaluator = self._evaluator(test_set, progress)
        systems = {}
        for name, one in tested.items():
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
            systems[name] = self._cost(one.folder) | json.loads(path.read_bytes())
        if corpus_trial.CONTROL in tested:
            replies_of = {name: own["replies"] for name, own in systems.items()}
            for name, figures in corpus_trial.against_control(replies_of, evaluator).items():
                systems[name]["difference"] = figures
        systems["references"] = _result(test_set.pairs.responses, evaluator, {})
        return {
            "signature": evaluator.signature,
            "discriminator": evaluator.discriminator and evaluator.discriminator.check._asdict(),
            "contexts": test_set.pairs.contexts,
            "systems": systems,
            "tfidf": as_dicts(test_set.tfidf_recalls())
            if any(one.system.scorer for one in tested.values())
            else {},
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
