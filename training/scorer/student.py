"""Train the two halves of the fast scorer, and pack them as the filters read them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import CHANNELS, HIDDEN, MEAN_GAIN, TAG_TAPS, TAPS, VOCABULARY
from caifeng.filters.scorer.ngrams import add_ngrams, ngram_scale, ngram_slots
from caifeng.filters.scorer.retrain import ngram_matrix
from caifeng.filters.scorer.weights import PAIR_WIDTH, WIDTH, ModelFormat
from caifeng.logistic import fit_logistic
from caifeng.models.train.trainer import cpu_has_bfloat16
from training.scorer.batches import batches
from training.scorer.inputs import Inputs

HINTS = [f"hint{n}" for n in range(32)]  # the teacher's last layer, which the network also learns to predict
BATCH_CHARS = 3000
USUAL_LOG_LENGTH = 3.0
MASKED = 0.05  # the share of characters that training hides
DROPOUT = 0.1
SCOUT_PENALTY = 0.5


class Lessons(NamedTuple):
    text: CodePoints
    tags: np.ndarray  # one for each character
    targets: np.ndarray  # (rows, 1 + reasons): the probability of being dropped, then its parts by reason
    weights: np.ndarray
    hints: np.ndarray  # (rows, hints), NaN where the teacher has not read the row

    @classmethod
    def of(cls, rows: pd.DataFrame, text: CodePoints, tags: np.ndarray, classes: Sequence[str]) -> "Lessons":
        """`classes` names the column of each row's probability of being kept, then those of the reasons."""
        targets = np.column_stack([1 - rows[classes[0]], rows[classes[1:]]])
        return cls(text, tags, targets, rows.weight.to_numpy(), rows.reindex(columns=HINTS).to_numpy())


class Network(nn.Module):
    def __init__(self, inputs: Inputs, format: ModelFormat) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.inputs, self.tags = inputs, format.tags
        self.token_features = torch.tensor(inputs.token_features, dtype=torch.float32)
        self.pair_features = torch.tensor(inputs.pair_features, dtype=torch.float32)
        self.token_map = nn.Linear(self.token_features.shape[1], WIDTH)
        self.token_own = nn.Parameter(torch.randn(VOCABULARY, WIDTH) * 0.02)
        self.pair_map = nn.Linear(self.pair_features.shape[1], PAIR_WIDTH)
        self.pair_own = nn.Embedding.from_pretrained(
            torch.zeros(len(self.pair_features), PAIR_WIDTH), freeze=False, sparse=True
        )
        self.convolution = nn.Linear(TAPS * WIDTH + PAIR_WIDTH + TAG_TAPS * self.tags, CHANNELS)
        self.hidden = nn.Linear(2 * CHANNELS + 1, HIDDEN)
        self.output = nn.Linear(HIDDEN, 1 + format.reasons)
        self.hints = nn.Linear(2 * CHANNELS + 1, len(HINTS))

    def embed_tokens(self, tokens: Tensor) -> Tensor:
        return self.token_map(self.token_features[tokens]) + self.token_own[tokens]

    def embed_pairs(self, pairs: Tensor) -> Tensor:
        return self.pair_map(self.pair_features[pairs]) + self.pair_own(pairs)

    def forward(self, tokens: Tensor, pairs: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the predicted hints. Each input is (batch, time)."""
        size = tokens.shape[1]
        if self.training:
            masked = torch.rand(tokens.shape) < MASKED
            tokens, pairs = tokens.masked_fill(masked, 1), pairs.masked_fill(masked | masked.roll(1, 1), 1)
        distinct, places = functional.pad(tokens, (2, 2)).unique(return_inverse=True)
        chars = functional.embedding(places, self.embed_tokens(distinct))  # (batch, time + 4, width)
        marks = functional.one_hot(functional.pad(tags, (2, 2)), self.tags).float()
        windows = [chars[:, at : at + size] for at in range(TAPS)]
        windows += [self.embed_pairs(pairs), *(marks[:, at : at + size] for at in (0, 2, 4))]
        with torch.autocast("cpu", torch.bfloat16, cpu_has_bfloat16()):
            channels = self.convolution(torch.cat(windows, 2))
        channels = channels.float().relu()  # (batch, time, channels)
        pooled = torch.cat([channels.max(1).values, channels.mean(1) * MEAN_GAIN], 1)
        length = torch.full((len(tokens), 1), math.log1p(size) - USUAL_LOG_LENGTH)
        features = torch.cat([functional.dropout(pooled, DROPOUT, self.training), length], 1)
        return self.output(self.hidden(features).relu()), self.hints(features)

    def batched(self, lessons: Lessons, groups: list[np.ndarray]) -> Iterator[list[Tensor]]:
        offsets = lessons.text.offsets
        columns = *self.inputs.numbered(lessons.text), lessons.tags
        for rows in groups:
            places = offsets[rows, None] + np.arange(offsets[rows[0] + 1] - offsets[rows[0]])
            yield [torch.from_numpy(column[places]).long() for column in columns]


def train_network(
    network: Network, lessons: Lessons, epochs: int, rate: float, hint_weight: float = 0
) -> None:
    rng = np.random.default_rng(0)
    dense = [parameter for parameter in network.parameters() if parameter is not network.pair_own.weight]
    optimizers = (
        torch.optim.AdamW(dense, weight_decay=0.05, fused=True),
        torch.optim.SparseAdam([network.pair_own.weight]),
    )
    targets, weights, hints = (torch.tensor(array, dtype=torch.float32) for array in lessons[2:])
    steps = [rows for _ in range(epochs) for rows in batches(np.diff(lessons.text.offsets), BATCH_CHARS, rng)]
    network.train()
    for step, (rows, inputs) in enumerate(zip(steps, network.batched(lessons, steps), strict=True)):
        logits, guessed = network(*inputs)
        losses = functional.binary_cross_entropy_with_logits(logits[:, 0], targets[rows, 0], reduction="none")
        losses = losses - (targets[rows, 1:] * logits[:, 1:].log_softmax(1)).sum(1)
        misses = (guessed - hints[rows].nan_to_num()).square().mean(1) * hints[rows, 0].isfinite()
        ((losses @ weights[rows] + hint_weight * misses.sum()) / 100).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 50, 1 - step / len(steps))
            optimizer.step()
            optimizer.zero_grad()
    network.eval()


def train_ngrams(lessons: Lessons, penalty: float) -> tuple[np.ndarray, float]:
    """The weights and bias of a logistic regression on n-grams scaled by their naive Bayes ratio."""
    features, labels, weights = ngram_matrix(lessons.text), lessons.targets[:, 0], lessons.weights
    dropped, kept = (1 + (weights * share) @ (features > 0) for share in (labels, 1 - labels))
    ratio = (0.25 + np.abs(np.log(dropped / dropped.sum() * kept.sum() / kept))) ** 0.5
    # Frequent n-grams are scaled down too, which lets the optimiser settle in few steps.
    ratio = (ratio / np.maximum(1, (dropped + kept) / 2000) ** 0.5).astype(np.float32)
    features.data *= ratio[features.indices]
    features = sparse.hstack([features, np.full((len(labels), 1), 0.1, np.float32)], "csr")
    fitted = fit_logistic(features, labels, penalty=penalty, weights=weights)
    return fitted[:-1] * ratio, fitted[-1] * 0.1


def scout_logits(lessons: Lessons, text: CodePoints) -> np.ndarray:
    """The log-odds of each row of `text` under a quick linear model, which picks the rows to look at."""
    weights, bias = train_ngrams(lessons, SCOUT_PENALTY)
    logits = np.full(len(text.offsets) - 1, bias)
    add_ngrams(ngram_slots(text), text.offsets, weights, ngram_scale(text), logits)
    return logits


@torch.no_grad()
def pack(
    network: Network, ngrams: tuple[np.ndarray, float], shares: tuple[float, float], shift: float = 0
) -> dict[str, np.ndarray]:
    """A model file's arrays. Its log-odds are the network's and the n-grams' times `shares`, plus `shift`."""
    taps, pair_taps, tag_taps = network.convolution.weight.split(
        [TAPS * WIDTH, PAIR_WIDTH, TAG_TAPS * network.tags], 1
    )
    highest, means, length = network.hidden.weight.T.split(CHANNELS)
    pairs = network.embed_pairs(torch.arange(len(network.pair_features)))
    pair_units = pairs.abs().amax(0) / 127
    real = {
        "ngrams": ngrams[0] * shares[1],
        "embeddings": network.embed_tokens(torch.arange(VOCABULARY)),
        "taps": taps.reshape(CHANNELS, TAPS, WIDTH).permute(2, 1, 0).flatten(1),
        "tag_taps": tag_taps.reshape(CHANNELS, TAG_TAPS, -1).permute(2, 1, 0).flatten(1),
        "pair_taps": (pair_taps * pair_units).T,
        "channel_bias": network.convolution.bias,
        "hidden": torch.cat([highest, length]),
        "hidden_means": means,
        "hidden_bias": network.hidden.bias - USUAL_LOG_LENGTH * length[0],
        "output": network.output.weight[0] * shares[0],
        "bias": network.output.bias[:1] * shares[0] + ngrams[1] * shares[1] + shift,
        "reasons": network.output.weight[1:].T,
        "reason_bias": network.output.bias[1:],
    }
    return {
        "tokens": network.inputs.tokens,
        "pair_slots": network.inputs.pair_slots,
        "pair_embeddings": (pairs / pair_units).round().to(torch.int8).numpy(),
        **{name: torch.as_tensor(array).half().contiguous().detach().numpy() for name, array in real.items()},
    }
