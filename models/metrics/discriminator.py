"""Adver's judge: does a reply fit its context? It shares nothing with the dialogue models."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.metrics.matcher import Matcher, mismatched
from caifeng.models.parroting import letters, parrots

VERSION = 2  # in the signature: raise it when a change here or in the matcher moves Adver
FOLDS = 5
MIN_CONTEXTS = 200
MAX_PAIRS = 200_000


class Check(NamedTuple):
    """How the discriminator does on pairs that it has not seen."""

    accuracy: float  # on as many real as mismatched pairs; chance is 0.5
    real: float  # the share of real pairs that it accepts: Adver of the references
    mismatched: float  # the share of mismatched pairs that it accepts


class Discriminator:
    """Judges replies to the contexts of `pairs`, and never with a matcher that has seen that context.

    It learns from `training`. Without that it is cross-fitted: each fifth of the contexts is judged by a
    matcher that learnt from the other four.
    """

    def __init__(self, pairs: Pairs, training: Pairs | None = None) -> None:
        self._contexts = pairs.contexts
        keys = [letters(context) for context in pairs.contexts]
        folds = {key: at % (FOLDS if training is None else 1) for at, key in enumerate(dict.fromkeys(keys))}
        self._folds = np.array([folds[key] for key in keys])
        examples = _sample(pairs if training is None else training)
        held = [folds.get(letters(context)) for context, _ in examples]
        self._matchers = [
            _fit([pair for pair, own in zip(examples, held, strict=True) if own != fold])
            for fold in range(self._folds.max() + 1)
        ]
        source = "cross-fitted" if training is None else f"trained-{digest(examples)}"
        self.signature = f"v{VERSION}-{source}"
        real, wrong = (float(self.accepts(side).mean()) for side in (pairs[1], mismatched(pairs[1])))
        self.check = Check((real + 1 - wrong) / 2, real, wrong)

    def accepts(self, replies: Sequence[str]) -> np.ndarray:
        """Whether each reply fits the context in its place. One with no letters, or a parrot, never does."""
        sides = self._contexts, replies
        pairs = zip(*sides, strict=True)
        accepted = np.array(
            [bool(letters(reply)) and not parrots(context, reply) for context, reply in pairs]
        )
        for fold, matcher in enumerate(self._matchers):
            rows = np.flatnonzero(self._folds == fold).tolist()
            accepted[rows] &= matcher.accepts(*([side[at] for at in rows] for side in sides))
        return accepted


class TooFewPairs(CaifengError):
    pass


def digest(texts: object) -> str:
    """A short hash of some texts, for a signature."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:8]


def _sample(pairs: Pairs) -> list[tuple[str, str]]:
    """Distinct pairs in random order. Parrots are left out, as the matcher never has to judge one."""
    rows = np.random.default_rng(0).permutation(len(pairs.contexts))[:MAX_PAIRS]
    chosen = dict.fromkeys((pairs.contexts[row], pairs.responses[row]) for row in rows)
    return [pair for pair in chosen if not parrots(*pair)]


def _fit(examples: list[tuple[str, str]]) -> Matcher:
    contexts = [context for context, _ in examples]
    if (count := len(set(contexts))) < MIN_CONTEXTS:
        raise TooFewPairs(
            f"Adver's discriminator has {count} contexts to learn from besides those that it judges, "
            f"and needs {MIN_CONTEXTS}."
        )
    return Matcher(contexts, [response for _, response in examples])
