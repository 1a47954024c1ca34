"""BLEU-2, Dist-1, Dist-2, Ent-4 and Adver of a system's replies, each with a bootstrap interval."""

from collections.abc import Sequence

import numpy as np

from caifeng.models import diversity
from caifeng.models.batches import Pairs
from caifeng.models.metrics.bootstrap import RESAMPLES, Estimate
from caifeng.models.metrics.discriminator import Discriminator, TooFewPairs, digest
from caifeng.models.parroting import parrots

LABELS = {
    "bleu_2": "BLEU-2",
    "dist_1": "Dist-1",
    "dist_2": "Dist-2",
    "ent_4": "Ent-4",
    "adver": "Adver",
    "parroting": "parroting",
    "length": "length",
}


class Evaluator:
    """Scores any number of systems on one set of real pairs.

    Adver's discriminator learns from `training`, or else is cross-fitted on these pairs. If they are too
    few for that, `discriminator` is None and the scores lack `adver`.
    """

    def __init__(
        self, contexts: Sequence[str], references: Sequence[str], training: Pairs | None = None
    ) -> None:
        from sacrebleu.metrics.bleu import BLEU  # slow to import, and `reply` passes through this package

        if not 0 < len(contexts) == len(references):
            raise ValueError(f"{len(contexts)} contexts and {len(references)} references do not pair up")
        self.pairs = Pairs(list(contexts), list(references))
        self._bleu = BLEU(lowercase=True, tokenize="char", max_ngram_order=2, references=[[""]])
        self.discriminator: Discriminator | None = None
        try:
            self.discriminator = Discriminator(self.pairs, training)
        except TooFewPairs:
            if training is not None:
                raise

    @property
    def signature(self) -> str:
        """Figures can be compared if their signatures are equal."""
        adver = self.discriminator.signature if self.discriminator else "none"
        return (
            f"pairs:{len(self.pairs.contexts)}-{digest(self.pairs)}|adver:{adver}|resamples:{RESAMPLES}"
            f"|sacrebleu:({self._bleu.get_signature()})"
        )

    def score(self, replies: Sequence[str]) -> dict[str, Estimate]:
        """The figures of one reply to each context, under the keys of `LABELS`."""
        if len(replies) != len(self.pairs.contexts):
            raise ValueError(f"there are {len(replies)} replies to {len(self.pairs.contexts)} contexts")
        texts = ["".join(reply.lower().split()) for reply in replies]
        figures = {"bleu_2": self._bleu_2(texts)}
        for n in (1, 2):
            without_each = diversity.distinct_without_each(texts, n)
            figures[f"dist_{n}"] = Estimate.of_influence(diversity.distinct(texts, n), without_each)
        without_each = diversity.entropy_without_each(texts, 4)
        figures["ent_4"] = Estimate.of_influence(diversity.entropy(texts, 4), without_each)
        if self.discriminator:
            figures["adver"] = Estimate.of_mean(self.discriminator.accepts(replies))
        figures["parroting"] = Estimate.of_mean(np.array(list(map(parrots, self.pairs.contexts, replies))))
        figures["length"] = Estimate.of_mean(np.array(list(map(len, texts))))
        return figures

    def _bleu_2(self, replies: Sequence[str]) -> Estimate:
        def of_sums(sums: np.ndarray) -> float:
            length, wanted, *counts = sums.astype(int).tolist()
            smoothing = self._bleu.smooth_method
            bleu = self._bleu.compute_bleu(
                counts[:2], counts[2:], length, wanted, smoothing, max_ngram_order=2
            )
            return bleu.score

        pairs = zip(replies, self.pairs.responses, strict=True)
        each = (self._bleu.corpus_score([reply], [[reference]]) for reply, reference in pairs)
        rows = np.array([[one.sys_len, one.ref_len, *one.counts, *one.totals] for one in each])
        return Estimate.of_sums(rows, of_sums)


def differences(scores: dict[str, Estimate], baseline: dict[str, Estimate]) -> dict[str, Estimate]:
    """Each figure less the baseline's, with a paired interval. Both must be of the same contexts."""
    return {name: figure - baseline[name] for name, figure in scores.items() if name in baseline}
