"""Which model scores the candidates, and each kind of model as a scorer of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from caifeng.filters.clean import Clean
from caifeng.models.inference.judge import Judge, features, probabilities
from caifeng.models.judge_folder import Calibration, JudgeFolder
from caifeng.models.llm.off_task import is_refusal, is_remark
from caifeng.models.llm.rater import SENSIBLE, Rater
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.storage.contexts import SCORED_CANDIDATES, flat_candidates, with_fields
from caifeng.pipeline.storage.signatures import sign


def signature(settings: Settings, generator: str) -> str:
    """Of all that the scores of this generator's candidates depend on. A server's URL is no part of it."""
    options = settings.judge
    if options.of_pairs:
        return sign(generator, options.model_name, SENSIBLE.instruction, options.extra_fields())
    return sign(generator, JudgeFolder.of(settings.backtranslate.model).signature)


class Scorer:
    """Turns CANDIDATES into SCORED_CANDIDATES. One with a fault scores 0. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self._prompted = settings.backtranslate.is_language_model
        self._model = _model(settings)
        self._calibration = None
        if not (settings.judge.of_pairs or self._prompted):
            self._calibration = JudgeFolder.of(settings.backtranslate.model).calibration

    def __call__(self, written: pa.Table) -> pa.Table:
        flat = flat_candidates(written)
        faults = np.array(flat["fault"].to_pylist(), object)
        if self._prompted:  # a cache may be older than these checks
            off_task = [is_refusal(text) or is_remark(text) for text in flat["context"].to_pylist()]
            faults[np.array(off_task, bool) & np.asarray(flat["fault"].is_null())] = "off_task"
        cleaned = with_columns(flat, context=Clean().apply(column(flat, "context")).texts)
        if self._calibration:
            generic = list(map(self._calibration.is_generic, *_sides(cleaned)))
            faults[np.array(generic, bool) & np.asarray(flat["fault"].is_null())] = "generic"
        sound = np.flatnonzero([fault is None for fault in faults])
        scores = np.zeros(len(flat), np.float32)
        scores[sound] = self._model.score(cleaned.take(sound))
        faults[np.isnan(scores)] = "unjudged"
        fields = {"score": pa.array(np.nan_to_num(scores).round(3)), "fault": pa.array(faults, pa.string())}
        return with_fields(written, SCORED_CANDIDATES, **fields)

    def close(self) -> None:
        """Make the calls that wait for a server give up at once."""
        self._model.close()


class _Model(Protocol):
    def score(self, candidates: pa.Table) -> np.ndarray:
        """From 0 to 1, or NaN where the model gives no score."""

    def close(self) -> None: ...


def _model(settings: Settings) -> _Model:
    if settings.judge.of_pairs:
        return _Asked(Rater(settings.judge, SENSIBLE))
    options = settings.backtranslate
    folder = JudgeFolder.of(options.model)
    if options.is_language_model:
        return _Read(Judge(folder).score_fluent)
    return _Known(folder.calibration) if folder.belongs_to(options.model) else _Read(Judge(folder).score)


def _sides(candidates: pa.Table) -> tuple[list[str], list[str]]:
    return candidates["context"].to_pylist(), candidates["text"].to_pylist()


@dataclass
class _Known:
    """The judge's own network wrote the candidates, and gave its verdicts then."""

    calibration: Calibration

    def score(self, candidates: pa.Table) -> np.ndarray:
        assessed = np.column_stack([candidates[name].to_numpy() for name in ("likelihood", "verdict")])
        return probabilities(features(candidates["context"].to_pylist(), assessed), self.calibration.small)

    def close(self) -> None:
        pass


@dataclass
class _Read:
    """Another model wrote the candidates, so the judge's network must read them."""

    judge: Callable[[Sequence[str], Sequence[str]], np.ndarray]

    def score(self, candidates: pa.Table) -> np.ndarray:
        return self.judge(*_sides(candidates))

    def close(self) -> None:
        pass


class _Asked:
    def __init__(self, rater: Rater) -> None:
        self._rater = rater

    def score(self, candidates: pa.Table) -> np.ndarray:
        pairs = zip(*_sides(candidates), strict=True)
        return np.array(self._rater.rate(list(pairs)), float)

    def close(self) -> None:
        self._rater.close()
