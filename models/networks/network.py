"""What the trainer, the exporter and the runtimes need of an architecture."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from caifeng.models.folder import Shape
from caifeng.models.vocabulary import SEPARATOR

SOURCE_WEIGHT = 0.5  # predicting the source too doubles what a pair teaches, and gives ranking its prior
HEAD = 64  # the width of an attention head

Steer = Callable[[Tensor], Tensor] | None  # changes the states halfway up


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
    pretrained: tuple[str, ...] = ()  # how the names of the weights begin that need a low learning rate

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(shape.vocabulary, shape.width) * 0.05)

    @abstractmethod
    def empty_cache(self, batch: int) -> list[Tensor]:
        """Tensors (batch, ..., 0, width). The first grows by one place for each token seen."""

    @abstractmethod
    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Probabilities (batch, wanted, vocabulary) of the token after each `wanted` one of the unseen."""

    @abstractmethod
    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        """The loss on a `TokenBatch`, when this share of the budget is spent."""


class Reader(Network):
    """A stack of Transformer layers, which writers and retrievers are built on."""

    @abstractmethod
    def read(
        self, tokens: Tensor, cache: list[Tensor], steer: Steer = None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """States of the tokens that `cache` has not seen, their attention mask, and the longer cache."""

    def no_cache(self, batch: int) -> list[Tensor]:
        """The `cache` for reading whole sequences in training."""
        return self.empty_cache(batch)


class Writer(Reader):
    """A Transformer that predicts the next token, and that a latent may steer."""

    bias: Tensor  # of each token of the vocabulary

    @abstractmethod
    def step(
        self, tokens: Tensor, wanted: Tensor, cache: list[Tensor], steer: Steer
    ) -> tuple[Tensor, list[Tensor]]:
        """`forward`, steered."""

    @abstractmethod
    def losses(self, tokens: Tensor, steer: Steer = None) -> Tensor:
        """Negative log-likelihood (batch, time - 1) of each token after the first."""

    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.step(tokens, wanted, cache, None)

    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        return Loss.of_tokens(self.losses(tokens), source, target)
