"""What the trainer, the exporter and the runtimes need of an architecture."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from caifeng.models.folder import Shape
from caifeng.models.vocabulary import SEPARATOR

SOURCE_WEIGHT = 0.5  # predicting the source too doubles what a pair teaches, and gives ranking its prior


def embed(tokens: Tensor, table: Tensor) -> Tensor:
    """`F.embedding` would give a value in the exported graph the same name as the weight."""
    return torch.unflatten(table.index_select(0, tokens.flatten()), 0, tokens.shape)


def replying(tokens: Tensor) -> Tensor:
    """Whether what follows each token belongs to the target."""
    return (tokens == SEPARATOR).int().cumsum(1) > 0


class Loss(NamedTuple):
    """Sums over a batch."""

    minimised: Tensor
    measured: Tensor  # what early stopping watches
    items: Tensor  # how many things `measured` is the sum of

    @classmethod
    def of_tokens(cls, losses: Tensor, source: Tensor, target: Tensor) -> "Loss":
        measured = (losses * target).sum()
        return cls(measured + SOURCE_WEIGHT * (losses * source).sum(), measured, target.sum())


class Network(nn.Module, ABC):
    """An architecture: one decoding step, which the runtimes call, and one loss, which the trainer calls.

    Matrices under `blocks` are trained by Muon, and the other weights by AdamW.
    """

    contrastive = False  # the pairs of a batch are each other's negatives
    lead_in = 0.0  # early stopping waits for this share of the budget, in which the loss itself changes

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(shape.vocabulary, shape.width) * 0.05)

    @abstractmethod
    def empty_cache(self, batch: int) -> list[Tensor]:
        """Tensors (batch, 0, width). The first grows by one place for each token seen."""

    @abstractmethod
    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Probabilities (batch, wanted, vocabulary) of the token after each `wanted` one of the unseen."""

    @abstractmethod
    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        """The loss on a `TokenBatch`, when this share of the budget is spent."""
