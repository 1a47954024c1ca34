"""Which model scores the candidates, and each kind of model as a scorer of them."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from caifeng.filters.clean import Clean
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.llm.off_task import is_refusal, is_remark
from caifeng.models.llm.rater import INSTRUCTION, Rater
from caifeng.pipeline.schema import column, with_columns
from caifeng.pipeline.settings import Settings
from caifeng.pipeline.storage.contexts import SCORED_CANDIDATES, flat_candidates, with_fields
from caifeng.pipeline.storage.signatures import sign


def signature(settings: Settings, generator: str) -> str:
    """Of all that the scores of this generator's candidates depend on. A server's URL is no part of it."""
    options = settings.judge
    if options.server:
        return sign(generator, options.model_name, INSTRUCTION, options.extra_fields())
    return sign(generator, JudgeFolder.of(settings.backtranslate.model).signature)


class Scorer:
    """Turns CANDIDATES into SCORED_CANDIDATES. One with a fault scores 0. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        url, self._prompted = settings.judge.server, settings.backtranslate.is_language_model
        self._model: _Model = _Asked(Rater(url, settings.judge)) if url else _Local(settings)
        self._generic: set[str] = set()
        if not (url or self._prompted):
            self._generic = set(JudgeFolder.of(settings.backtranslate.model).calibration.generic)

    def __call__(self, written: pa.Table) -> pa.Table:
        flat = flat_candidates(written)
        faults = np.array(flat["fault"].to_pylist(), object)
        if self._prompted:  # a cache may be older than these checks
            off_task = [is_refusal(text) or is_remark(text) for text in flat["context"].to_pylist()]
            faults[np.array(off_task, bool) & np.asarray(flat["fault"].is_null())] = "off_task"
        cleaned = with_columns(flat, context=Clean().apply(column(flat, "context")).texts)
        generic = [text in self._generic for text in cleaned["context"].to_pylist()]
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


class _Local:
    def __init__(self, settings: Settings) -> None:
        options = settings.backtranslate
        folder = JudgeFolder.of(options.model)
        self._judge, self._prompted = Judge(folder), options.is_language_model
        # Then the likelihoods that came with the candidates are those that the judge would work out.
        self._by_its_writer = not self._prompted and folder.belongs_to(options.model)

    def score(self, candidates: pa.Table) -> np.ndarray:
        contexts, responses = candidates["context"].to_pylist(), candidates["text"].to_pylist()
        if self._prompted:
            return self._judge.score_fluent(contexts, responses)
        known = candidates["likelihood"].to_numpy() if self._by_its_writer else None
        return self._judge.score(contexts, responses, known)

    def close(self) -> None:
        pass


class _Asked:
    def __init__(self, rater: Rater) -> None:
        self._rater = rater

    def score(self, candidates: pa.Table) -> np.ndarray:
        pairs = zip(candidates["context"].to_pylist(), candidates["text"].to_pylist(), strict=True)
        return np.array(self._rater.rate(list(pairs)), float)

    def close(self) -> None:
        self._rater.close()
