"""Systems on one test set: their replies, and the figures that `caifeng evaluate` gives."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.metrics.bootstrap import Estimate, as_dicts
from caifeng.models.metrics.discriminator import Check, TooFewPairs
from caifeng.models.metrics.evaluator import Evaluator, differences
from caifeng.models.metrics.likelihood import CHOICES, Likelihood, of_standard_length
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.dialogue.reply_files import read_replies
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers import read_pairs
from caifeng.pipeline.readers.files import shown
from caifeng.pipeline.threads import in_order

TFIDF = "TF-IDF"

Scores = Mapping[str, dict[str, Estimate]]  # by system, then by figure


def with_differences(scores: Scores) -> list[dict[str, Any]]:
    """Each system's name and figures as JSON. All but the first have their `difference` from it."""
    first, systems = next(iter(scores.values())), list[dict[str, Any]]()
    for name, own in scores.items():
        difference = {"difference": as_dicts(differences(own, first))} if systems else {}
        systems.append({"name": name, **as_dicts(own), **difference})
    return systems


@dataclass(frozen=True, kw_only=True)
class Measurements:
    pairs: int
    standard_pairs: int
    scores: Scores
    likelihoods: dict[str, dict[str, Likelihood]]  # by generator, then by direction
    recalls: Scores  # TF-IDF's and each retriever's, if there is a retriever
    discriminator: Check | None
    signature: str

    def as_json(self) -> dict[str, Any]:
        first, *others = systems = with_differences(self.scores)
        for system in systems:
            system |= {way: one._asdict() for way, one in self.likelihoods.get(system["name"], {}).items()}
            if system["name"] in self.recalls:
                system["recalls"] = as_dicts(self.recalls[system["name"]])
        return {
            **first,
            "others": others,
            **({"tfidf": as_dicts(self.recalls[TFIDF])} if self.recalls else {}),
            "pairs": self.pairs,
            "standard_pairs": self.standard_pairs,
            "discriminator": self.discriminator and self.discriminator._asdict(),
            "signature": self.signature,
        }


@dataclass(frozen=True)
class Evaluation:
    """A test set, and by name the systems that answer it: models, and replies that are already written.

    `caifeng evaluate` asks it to `measure` them, or for their `replies` to put on a rating sheet.
    """

    test_set: TestSet
    models: dict[str, SystemUnderTest]
    written: dict[str, Sequence[str]]  # a reply to each of all the pairs, not only to the items
    progress: Progress

    @classmethod
    def of(
        cls,
        test_set: TestSet,
        models: Sequence[SystemUnderTest],
        reply_files: Sequence[Path],
        progress: Progress,
        *,
        name_systems: bool = False,
        references: bool = False,
        encoding: str | None = None,
    ) -> Self:
        """A model goes by its own name, and with `name_systems` by its system's too."""
        names = [f"{m.folder.name} as {m.system.name}" if name_systems else m.folder.name for m in models]
        named = dict(zip(map(shown, names), models, strict=True))
        written: dict[str, Sequence[str]] = {
            shown(str(path)): read_replies(path, test_set.whole.contexts, encoding) for path in reply_files
        }
        if len({*named, *written}) < len(models) + len(reply_files):
            raise CaifengError("a system is named twice. Give each --model, --system and --replies once.")
        if references:
            written["references"] = test_set.whole.responses
        return cls(test_set, named, written, progress)

    def replies(self) -> dict[str, list[str]]:
        """Each system's reply to each item."""
        replies = {name: self.test_set.replies(model, self.progress) for name, model in self.models.items()}
        for name, texts in self.written.items():
            replies[name] = [texts[row] for row in self.test_set.rows]
        return replies

    def evaluator(self, adver_pairs: Sequence[Path], format: str | None, encoding: str | None) -> Evaluator:
        """Adver's discriminator learns from these files, or without any is cross-fitted."""
        training = (
            Pairs(*read_pairs(adver_pairs, format, encoding).to_pydict().values()) if adver_pairs else None
        )
        try:
            with self.progress.task("training the discriminator", None):
                evaluator = Evaluator(*self.test_set.pairs, training)
        except TooFewPairs as error:
            raise CaifengError(f"{', '.join(map(str, adver_pairs))}: {error} Name more pairs.") from None
        if not evaluator.discriminator:
            self.progress.note(
                "No Adver: too few pairs to train its discriminator. Name some with --adver-pairs."
            )
        return evaluator

    def measure(self, evaluator: Evaluator, *, likelihood: bool = True) -> Measurements:
        standard = of_standard_length(self.test_set.pairs)
        return Measurements(
            pairs=len(self.test_set.rows),
            standard_pairs=len(standard.contexts),
            scores={name: evaluator.score(replies) for name, replies in self.replies().items()},
            likelihoods=self._likelihoods(standard) if likelihood else {},
            recalls=self._recalls() if likelihood else {},
            discriminator=evaluator.discriminator.check if evaluator.discriminator else None,
            signature=evaluator.signature + self._decodings(),
        )

    def _decodings(self) -> str:
        settings = (asdict(model.decoding) | asdict(model.rerank) for model in self.models.values())
        distinct = dict.fromkeys(
            ",".join(f"{name}={value}" for name, value in own.items()) for own in settings
        )
        return "".join(f"|decoding:({decoding})" for decoding in distinct)

    def _recalls(self) -> Scores:
        retrievers = {name: model for name, model in self.models.items() if model.system.scorer}
        found = {name: self.test_set.recalls(model, self.progress) for name, model in retrievers.items()}
        return {TFIDF: self.test_set.tfidf_recalls()} | found if found else {}

    def _likelihoods(self, standard: Pairs) -> dict[str, dict[str, Likelihood]]:
        writers = {name: model.folder for name, model in self.models.items() if model.system.decodes}
        if writers and len(standard.contexts) < CHOICES:
            self.progress.note(f"No perplexity or R@1/10: they need {CHOICES} pairs of the standard length.")
            return {}
        folders = {folder.path: folder for folder in writers.values()}  # systems may share one
        found = {path: self._likelihood(folder, standard) for path, folder in folders.items()}
        return {name: found[folder.path] for name, folder in writers.items()}

    def _likelihood(self, folder: ModelFolder, standard: Pairs) -> dict[str, Likelihood]:
        model = DialogueModel(folder)
        pairs = {Direction.FORWARD: self.test_set.standard(folder.framing), Direction.BACKWARD: standard}
        with self.progress.task("scoring", None):
            found = in_order(lambda way: Likelihood.of(model, way, pairs[way]), Direction)
            return {way.name.lower(): one for way, one in zip(Direction, found, strict=True)}
