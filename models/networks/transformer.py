"""A causal Transformer with a copy gate. It reads `direction, source, separator, target, end`.

One network is the forward model, the backward model and, over its source, a language model.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caifeng.models.folder import Shape
from caifeng.models.networks.network import HEAD, Reader, Steer, Writer, embed
from caifeng.models.vocabulary import RESERVED


def norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def zipf_bias(tokens: int) -> nn.Parameter:
    """The vocabulary is in order of frequency, so Zipf's law is a good first guess."""
    return nn.Parameter(F.pad(2 - torch.arange(10.0, tokens - RESERVED + 10).log(), (RESERVED, 0)))


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x[..., : HEAD // 2], x[..., HEAD // 2 :]
    return torch.cat([low * cos - high * sin, low * sin + high * cos], -1)


class Block(nn.Module):
    """All heads share one key and one value, which keeps the cache small enough to copy at each step."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attend = nn.Linear(shape.width, shape.width + 2 * HEAD, bias=False)
        self.merge = nn.Linear(shape.width, shape.width, bias=False)
        self.widen = nn.Linear(shape.width, shape.inner, bias=False)
        self.narrow = nn.Linear(shape.inner, shape.width, bias=False)
        nn.init.zeros_(self.merge.weight)
        nn.init.zeros_(self.narrow.weight)

    def forward(
        self, x: Tensor, past: list[Tensor], cos: Tensor, sin: Tensor, mask: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        batch, time, width = x.shape
        projected, value = self.attend(norm(x)).split([width + HEAD, HEAD], -1)
        rotated = rotate(norm(projected.unflatten(-1, (-1, HEAD))), cos, sin).to(value.dtype)
        query, key = rotated.split([width // HEAD, 1], 2)  # (batch, time, heads or 1, HEAD)
        keys = torch.cat([past[0].to(key.dtype), key.squeeze(2)], 1)  # (batch, seen, HEAD)
        values = torch.cat([past[1].to(key.dtype), value], 1)
        scores = query.flatten(1, 2) @ keys.transpose(1, 2)  # (batch, time * heads, seen)
        weights = (scores.unflatten(1, (time, -1)) * (1.5 / HEAD**0.5) + mask[:, None]).softmax(-1)
        x = x + self.merge((weights.flatten(1, 2) @ values).reshape(batch, time, width))
        hidden = F.relu(self.widen(norm(x)))
        return x + self.narrow(hidden * hidden), [keys, values]


class Body(Reader):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))

    def empty_cache(self, batch: int) -> list[Tensor]:
        """Keys and values for each block."""
        return [self.embedding.new_zeros(batch, 0, HEAD) for _ in range(2 * len(self.blocks))]

    def read(
        self, tokens: Tensor, cache: list[Tensor], steer: Steer = None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        start = cache[0].shape[1]
        places = torch.arange(tokens.shape[1], device=tokens.device)
        fresh = torch.arange(start, tokens.shape[1], device=tokens.device)
        mask = torch.where(places > fresh[:, None], -1e4, 0.0)  # (time, seen)
        angles = fresh[:, None, None] * 500 ** -torch.linspace(0, 1, HEAD // 2, device=tokens.device)
        cos, sin = angles.cos(), angles.sin()

        x = norm(embed(tokens.index_select(1, fresh), self.embedding))
        grown: list[Tensor] = []
        for at, block in enumerate(self.blocks):
            if steer and at == len(self.blocks) // 2:
                x = steer(x)
            x, present = block(x, cache[2 * at : 2 * at + 2], cos, sin, mask)
            grown += present
        return norm(x), mask, grown


class Transformer(Writer, Body):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.gain = nn.Parameter(torch.full((shape.width,), 0.5))
        self.bias = zipf_bias(shape.vocabulary)
        self.point = nn.Linear(shape.width, 2 * HEAD, bias=False)
        self.gate = nn.Parameter(torch.full((1,), 5.0))  # copying starts out rare

    def empty_cache(self, batch: int) -> list[Tensor]:
        """The blocks' cache, plus the keys of the copy pointer."""
        return [*super().empty_cache(batch), self.bias.new_zeros(batch, 0, HEAD)]

    def _point(
        self, tokens: Tensor, cache: list[Tensor], steer: Steer
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """States of the tokens that `cache` has not seen, where each one points, and the longer cache."""
        x, mask, grown = self.read(tokens, cache, steer)
        places = torch.arange(tokens.shape[1], device=tokens.device)
        # The pointer attends over the tokens so far. Its weight on the first is the gate: the share of
        # probability that is left to the vocabulary.
        query, key = self.point(x).split([HEAD, HEAD], -1)
        keys = torch.cat([cache[len(grown)].to(key.dtype), key], 1)
        pointer = query @ keys.transpose(1, 2) / HEAD**0.5 + mask + self.gate * (places == 0).float()
        return x * self.gain, pointer.softmax(-1), [*grown, keys]

    def step(
        self, tokens: Tensor, wanted: Tensor, cache: list[Tensor], steer: Steer
    ) -> tuple[Tensor, list[Tensor]]:
        states, pointer, cache = self._point(tokens, cache, steer)
        states, pointer = states.index_select(1, wanted), pointer.index_select(1, wanted)
        written = F.linear(states, self.embedding, self.bias).softmax(-1) * pointer[..., 0, None]
        copied = pointer[..., 1:]
        return written.scatter_add(-1, tokens[:, None, 1:].expand_as(copied), copied), cache

    def losses(self, tokens: Tensor, steer: Steer = None) -> Tensor:
        seen, following = tokens[:, :-1], tokens[:, 1:]
        states, pointer, _ = self._point(seen, self.empty_cache(len(tokens)), steer)
        logits = F.linear(states, self.embedding, self.bias)
        written = F.cross_entropy(logits.flatten(0, 1), following.flatten(), reduction="none")
        copied = (pointer * (following[:, :, None] == seen[:, None, :])).sum(-1)
        return -(pointer[..., 0] * (-written).exp().view_as(following) + copied + 1e-12).log()
