"""The toxicity filter: score each row, then decide."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import Classifier
from caifeng.filters.scorer.folding import PAUSE, TABLES, fold
from caifeng.filters.scorer.scores import in_slices, probability, shown
from caifeng.filters.scorer.weights import ModelFormat
from caifeng.filters.toxicity import lexicon
from caifeng.filters.toxicity.drivers import driving_spans
from caifeng.filters.toxicity.lexicon import DATA, LEXICON, Lexicon, Tag
from caifeng.filters.toxicity.second_opinion import SecondOpinion, fingerprint
from caifeng.filters.verdicts import Verdicts

INSULT_SCORE = 0.9  # the least that a row with an insult of the lexicon scores
REPORTED = "[骂罵]"  # such a row may only speak of an insult, so the classifier alone judges it
RETRAINING_PENALTY = 0.1
FORMAT = ModelFormat("toxicity", bundled=DATA / "classifier.safetensors", tags=len(Tag))


@dataclass(frozen=True, kw_only=True)
class Toxicity:
    """Drop insults and discrimination."""

    threshold: float = field(default=0.5, metadata={"help": "Drop a row whose score, 0 to 1, is above this."})
    block: tuple[str, ...] = field(default=(), metadata={"help": "Words that drop a row whatever its score."})
    allow: tuple[str, ...] = field(default=(), metadata={"help": "Words that never count against a row."})
    model: Path | None = field(
        default=None, metadata={"help": "A model made by train-toxicity, in place of the bundled one."}
    )
    second_opinion: str | None = field(
        default=None, metadata={"help": "A Hugging Face classifier, by name or folder, for uncertain rows."}
    )
    second_opinion_label: str | None = field(
        default=None, metadata={"help": "That classifier's label for toxic text, if its name does not tell."}
    )
    second_opinion_margin: float = field(
        default=0.3, metadata={"help": "A row is uncertain if its score is within this of 0.5."}
    )

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is {self.threshold}, but must be from 0 to 1")
        if not 0 <= self.second_opinion_margin <= 0.5:
            raise ValueError(
                f"second_opinion_margin is {self.second_opinion_margin}, but must be from 0 to 0.5"
            )
        if isinstance(self.block, str) or isinstance(self.allow, str):
            raise ValueError("block and allow are lists of words, not one string")
        blocked = _spellings(self.block)
        if both := [word for spelling, word in _spellings(self.allow).items() if spelling in blocked]:
            raise ValueError(f"{both[0]!r} is in both block and allow; take it out of one")

    def score(self, texts: pa.Array) -> pa.Table:
        """Each row's `score`, and the `word` of the block list or the lexicon that it holds, or null."""
        return in_slices(self._score, texts)

    def decide(self, scores: pa.Table) -> Verdicts:
        score, word = (scores[name].combine_chunks() for name in ("score", "word"))
        blocked = pc.is_in(word, pa.array(self.block, pa.string()))
        toxic = pc.greater(score, self.threshold)
        details = pc.binary_join_element_wise(word, shown(score.to_numpy()), " ", null_handling="skip")
        details = pc.if_else(blocked, word, pc.if_else(toxic, details, None))
        return Verdicts.from_masks(details, blocked=blocked, toxic=toxic)

    def judge(self, texts: pa.Array) -> Verdicts:
        return self.decide(self.score(texts))

    def scoring_signature(self) -> str:
        """A digest of all that `score` depends on, which leaves out the threshold."""
        digest = hashlib.sha256(FORMAT.read_bytes(self.model) + TABLES.read_bytes() + LEXICON.read_bytes())
        digest.update(repr((sorted(self.block), sorted(self.allow))).encode())
        if self.second_opinion:
            asked = fingerprint(self.second_opinion), self.second_opinion_label, self.second_opinion_margin
            digest.update(repr(asked).encode())
        return digest.hexdigest()

    def drivers(self, text: str) -> list[tuple[str, float]]:
        """The spans that raise the classifier's score, strongest first, with the log-odds that each adds."""
        folded, places, _ = self.read(pa.array([text], pa.string()))
        spans = driving_spans(self.classifier, folded)
        return [(text[places[start] : places[end - 1] + 1], gain) for start, end, gain in spans]

    def retrained(self, texts: pa.Array, labels: np.ndarray) -> dict[str, np.ndarray]:
        """This filter's weights, taught that texts whose label is true are toxic and the rest are not."""
        from caifeng.filters.scorer.retrain import retrain  # SciPy is slow to import

        folded, _, _ = self.read(texts)
        tags, _ = lexicon.bundled().find(folded)
        return retrain(FORMAT.read(self.model), folded, tags, labels, RETRAINING_PENALTY)

    def read(self, texts: pa.Array) -> tuple[CodePoints, np.ndarray, pa.Array]:
        """`fold(texts)` with allowed words blanked, and the blocked word in each row, or null."""
        folded, places = fold(texts)
        if not (self.block or self.allow):
            return folded, places, pa.nulls(len(texts), pa.string())
        own, words = self._lists
        tags, found = own.find(folded)
        folded.codes[tags == Tag.HARMLESS] = PAUSE
        return folded, places, words.take(found)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(FORMAT.read(self.model))

    @cached_property
    def _lists(self) -> tuple[Lexicon, pa.Array]:
        """The user's lists, and each of their words as the user spelled it."""
        blocked, allowed = _spellings(self.block), _spellings(self.allow)
        own = Lexicon(dict.fromkeys(blocked, Tag.INSULT) | dict.fromkeys(allowed, Tag.HARMLESS))
        return own, pa.array([*blocked.values(), *allowed.values()])

    @cached_property
    def _second_opinion(self) -> SecondOpinion | None:
        return SecondOpinion(self.second_opinion, self.second_opinion_label) if self.second_opinion else None

    def _score(self, texts: pa.Array) -> pa.Table:
        folded, _, blocked = self.read(texts)
        tags, found = lexicon.bundled().find(folded)
        score = probability(self.classifier.logits(folded, tags)[:, 0])
        insults = np.array(found.is_valid())
        insults[insults] = ~np.asarray(pc.match_substring_regex(texts.filter(insults), REPORTED))
        score[insults] = np.maximum(score[insults], INSULT_SCORE)
        if self._second_opinion:
            unsure = (np.abs(score - 0.5) <= self.second_opinion_margin) & np.asarray(blocked.is_null())
            score[unsure] = self._second_opinion.score(texts.filter(unsure).to_pylist(), self.allow)
        word = pc.coalesce(blocked, lexicon.bundled().words.take(found))
        return pa.table({"score": pa.array(score, pa.float32()), "word": word})


def _spellings(words: tuple[str, ...]) -> dict[str, str]:
    """Each word by its folded spelling."""
    if not words:
        return {}
    words = tuple(sorted(words))
    spellings = dict(zip(fold(pa.array(words, pa.string()))[0].to_arrow().to_pylist(), words, strict=True))
    if "" in spellings:
        raise ValueError(f"the listed word {spellings['']!r} has no letter, digit or Chinese character")
    return spellings
