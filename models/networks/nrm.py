"""GRU encoders and a GRU decoder. The three forms differ only in the decoder's context vector."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caifeng.models.folder import Shape
from caifeng.models.networks.network import Loss, Network, embed, replying
from caifeng.models.networks.transformer import norm, zipf_bias
from caifeng.models.vocabulary import SEPARATOR


class Gru(nn.Module):
    """It has no biases, so its state stays at zero for as long as its input does."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.cell = nn.GRU(inputs, width, bias=False)

    def forward(self, x: Tensor, past: Tensor) -> Tensor:
        """The states (batch, time, width) that follow the last of `past`."""
        x, state = x.transpose(0, 1), F.pad(past, (0, 0, 1, 0))[None, :, -1].contiguous()
        if not torch.onnx.is_in_onnx_export():
            return torch.transpose(self.cell(x, state)[0], 0, 1)
        # Tracing would unroll the loop at one length. ONNX has its own GRU, with the first two gates swapped.
        gates = (matrix.chunk(3) for matrix in self.cell.parameters())
        matrices = [torch.cat([update, reset, new])[None] for reset, update, new in gates]
        attributes: dict[str, Any] = {"hidden_size": self.cell.hidden_size, "linear_before_reset": 1}
        states = torch.onnx.ops.symbolic(
            "GRU",
            [x, *matrices, None, None, state],
            attributes,
            dtype=x.dtype,
            shape=[x.shape[0], *state.shape],
        )
        return states[:, 0].transpose(0, 1)


def last_state(states: Tensor, tokens: Tensor) -> Tensor:
    """(batch, 1, width): the state at the end of the source."""
    return norm((states * (tokens == SEPARATOR)[..., None]).sum(1, keepdim=True))


class Nrm(Network):
    """What the three NRMs share. The encoder also learns to predict the source, which gives P(source)."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.width = width = shape.width
        self.gain, self.bias = nn.Parameter(torch.full((width,), 0.5)), zipf_bias(shape.vocabulary)
        self.blocks = nn.ModuleDict(
            {
                "encoder": Gru(width, width),
                "decoder": Gru(2 * width, width),
                "read_on": nn.Linear(width, width, bias=False),
                "write": nn.Linear(3 * width, width, bias=False),
            }
        )

    def empty_cache(self, batch: int) -> list[Tensor]:
        """The encoder's states, and the decoder's last."""
        return [self.bias.new_zeros(batch, 0, self.width) for _ in range(2)]

    @abstractmethod
    def _context(
        self, tokens: Tensor, states: Tensor, start: int, cache: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The context vector for each token from `start` on, and any further entries of the cache."""

    def _read(self, tokens: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        start = cache[0].shape[1]
        x, writing = norm(embed(tokens[:, start:], self.embedding)), replying(tokens)[:, start:, None]
        encoded = self.blocks["encoder"](x, cache[0])
        states = torch.cat([cache[0], encoded], 1)
        context, more = self._context(tokens, states, start, cache[2:])
        given = torch.cat([x, context.expand_as(x)], -1)
        decoded = self.blocks["decoder"](given * writing, cache[1])
        written = self.blocks["write"](torch.cat([norm(decoded), given], -1))
        output = torch.where(writing, written, self.blocks["read_on"](encoded))
        return norm(output) * self.gain, [states, decoded[:, -1:], *more]

    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        output, cache = self._read(tokens, cache)
        return F.linear(output.index_select(1, wanted), self.embedding, self.bias).softmax(-1), cache

    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        logits = F.linear(
            self._read(tokens[:, :-1], self.empty_cache(len(tokens)))[0], self.embedding, self.bias
        )
        losses = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
        return Loss.of_tokens(losses.view_as(target), source, target)


class Global(Nrm):
    def _context(
        self, tokens: Tensor, states: Tensor, start: int, cache: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        return last_state(states, tokens), []


class Local(Nrm):
    """The encoder runs on over the reply to make the queries, so no Python loop feeds attention back."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.blocks["query"] = nn.Linear(shape.width, shape.width, bias=False)

    def _context(
        self, tokens: Tensor, states: Tensor, start: int, cache: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        states = norm(states)
        scores = self.blocks["query"](states[:, start:]) @ states.transpose(1, 2)  # (batch, time, seen)
        scores = scores / self.width**0.5 + torch.where(replying(tokens), -1e4, 0.0)[:, None]
        return scores.softmax(-1) @ states, []


class Hybrid(Local):
    """Attention over [local state; last global state], whose constant half can be added afterwards."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.whole_embedding = nn.Parameter(self.embedding.detach().clone())
        join = nn.Linear(shape.width, shape.width, bias=False)
        nn.init.zeros_(join.weight)  # so that it begins exactly as its local parent
        self.blocks.update({"whole": Gru(shape.width, shape.width), "join": join})

    def empty_cache(self, batch: int) -> list[Tensor]:
        return [*super().empty_cache(batch), self.bias.new_zeros(batch, 0, self.width)]

    def _context(
        self, tokens: Tensor, states: Tensor, start: int, cache: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        x = norm(embed(tokens[:, start:], self.whole_embedding))
        whole = torch.cat([cache[0], self.blocks["whole"](x, cache[0])], 1)
        local, _ = super()._context(tokens, states, start, [])
        return local + self.blocks["join"](last_state(whole, tokens)), [whole]
