"""Sampling for `transformers` in which each row of a batch has its own seed."""

import numpy as np
import torch
from transformers import LogitsProcessorList, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from caifeng.models.inference.decoding import Decoding


def seeded_sampling(seeds: list[int], how: Decoding) -> LogitsProcessorList:
    """Processors for a greedy search that leave only the drawn token, so that the search samples.

    The library's own sampling draws for a whole batch from one generator.
    """
    generators = [np.random.default_rng(seed) for seed in seeds]

    def draw(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        totals = scores.double().softmax(dim=1).cumsum(dim=1)  # (row, vocabulary)
        shares = totals.new_tensor([[generator.random()] for generator in generators])
        drawn = torch.searchsorted(totals, shares * totals[:, -1:], right=True)
        return torch.full_like(scores, -torch.inf).scatter(1, drawn.clamp(max=scores.shape[1] - 1), 0.0)

    return LogitsProcessorList(
        [
            TemperatureLogitsWarper(float(how.temperature)),
            TopKLogitsWarper(how.top_k),
            *([TopPLogitsWarper(how.top_p)] if how.top_p < 1 else []),
            draw,
        ]
    )
