"""The probability that a pair is sensible, from a cross-encoder and the writer's own likelihoods."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel, grouped, pieces
from caifeng.models.inference.runtime import open_session
from caifeng.models.judge_folder import GRAPH, TOKENIZER, JudgeFolder
from caifeng.models.vocabulary import Direction

OUTPUTS = 3
TOKENS_AT_ONCE = 512


class Encoder:
    """Reads a context and its response together."""

    def __init__(self, path: Path) -> None:
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf

        self._tokenizer = Tokenizer.from_file(str(path / TOKENIZER))
        try:
            self._session = open_session((path / GRAPH).read_bytes())
        except InvalidProtobuf:
            raise CaifengError(f"{path / GRAPH} is damaged. Copy it again.") from None

    def outputs(self, contexts: Sequence[str], responses: Sequence[str]) -> np.ndarray:
        """(pairs, OUTPUTS). Only equally long pairs share a batch, since padding would move the results."""
        encoded = [self._tokenizer.encode(*pair) for pair in zip(contexts, responses, strict=True)]
        outputs = np.zeros((len(encoded), OUTPUTS))
        for alike in grouped(map(len, encoded)):
            for rows in pieces(alike, TOKENS_AT_ONCE // len(encoded[alike[0]])):
                tokens, sides = [encoded[row].ids for row in rows], [encoded[row].type_ids for row in rows]
                feed = {"tokens": np.array(tokens, np.int64), "sides": np.array(sides, np.int64)}
                [outputs[rows]] = self._session.run(None, feed)
        return outputs


class Judge:
    """Scores pairs from 0 to 1. The backtranslate stage calls it, from several threads at once."""

    def __init__(self, folder: JudgeFolder) -> None:
        self._folder, self._weights, self._encoder = folder, folder.calibration, Encoder(folder.path)

    def score(
        self, contexts: Sequence[str], responses: Sequence[str], likelihoods: np.ndarray | None = None
    ) -> np.ndarray:
        """For a small model's contexts. `likelihoods` are the writer's log P(context | response)."""
        if likelihoods is None:
            likelihoods = self._writer.score(Direction.BACKWARD, responses, contexts)
        features = writer_features(contexts, likelihoods)
        scores = probabilities(features, self._weights.rough)
        rows = np.flatnonzero(scores >= self._weights.floor).tolist()
        outputs = self._encoder.outputs([contexts[row] for row in rows], [responses[row] for row in rows])
        scores[rows] = probabilities(np.hstack([features[rows], outputs]), self._weights.full)
        return scores

    def score_fluent(self, contexts: Sequence[str], responses: Sequence[str]) -> np.ndarray:
        """For a language model's contexts. The writer finds most good text unlikely, so it has no say."""
        return probabilities(self._encoder.outputs(contexts, responses), self._weights.fluent)

    @cached_property
    def _writer(self) -> DialogueModel:
        return DialogueModel.quick(ModelFolder.open(self._folder.path.parent))


def writer_features(contexts: Sequence[str], likelihoods: np.ndarray) -> np.ndarray:
    tokens = np.array([len(context) + 1 for context in contexts])
    return np.column_stack([likelihoods, likelihoods / tokens, np.log(tokens)])


def probabilities(features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    odds = (features * weights[:-1]).sum(1) + weights[-1]
    return np.asarray((1 + np.tanh(odds / 2)) / 2)  # the logistic function, in a form that cannot overflow
