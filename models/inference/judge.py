"""The probability that a pair is sensible, from a network's verdict on it and its likelihood."""

from collections.abc import Sequence

import numpy as np

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.vocabulary import MAX_CHARS, Direction

SUREST = 1e-5  # a verdict counts as no nearer than this to 0 or 1
RELATED = 4  # a response that adds this much to a context's log-probability is surely related to it
FLUENT = -3  # a context with this log-probability for each token is not garbled


class Judge:
    """Scores pairs from 0 to 1, with the network of the model folder that the judge lies in.

    The backtranslate stage calls it, from several threads at once.
    """

    def __init__(self, folder: JudgeFolder) -> None:
        self._weights = folder.calibration
        self._model = DialogueModel.quick(ModelFolder.open(folder.path.parent))

    def score(self, contexts: Sequence[str], responses: Sequence[str]) -> np.ndarray:
        """For a small model's contexts."""
        assessed = self._model.assess(Direction.BACKWARD, responses, contexts)
        return probabilities(features(contexts, assessed), self._weights.small)

    def score_fluent(self, contexts: Sequence[str], responses: Sequence[str]) -> np.ndarray:
        """For a language model's contexts, or a person's."""
        return probabilities(fluent_features(self._model, contexts, responses), self._weights.fluent)


def features(contexts: Sequence[str], assessed: np.ndarray) -> np.ndarray:
    """`assessed` (pairs, 2) holds each context's log-probability, and the verdict."""
    tokens = np.array([min(len(context), MAX_CHARS) + 1 for context in contexts])
    likelihoods, verdicts = assessed[:, 0], assessed[:, 1].clip(SUREST, 1 - SUREST)
    return np.column_stack(
        [likelihoods, likelihoods / tokens, np.log(tokens), np.log(verdicts / (1 - verdicts))]
    )


def fluent_features(model: DialogueModel, contexts: Sequence[str], responses: Sequence[str]) -> np.ndarray:
    """Most good text is unlikely to the network. So these only ask if a context is related and fluent."""
    assessed = model.assess(Direction.BACKWARD, responses, contexts)
    likelihoods, by_token, _, verdicts = features(contexts, assessed).T
    gains = likelihoods - model.prior(Direction.FORWARD, contexts)
    return np.column_stack([verdicts, np.minimum(gains, RELATED), np.minimum(by_token, FLUENT)])


def probabilities(features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    odds = (features * weights[:-1]).sum(1) + weights[-1]
    return np.asarray((1 + np.tanh(odds / 2)) / 2)  # the logistic function, in a form that cannot overflow
