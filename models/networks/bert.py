"""BERT as a prefix language model. The prompt sees itself both ways, and the target is causal.

Its cache is `grid, slots, *shared, *own`. The first three hold each prompt's keys and values once for all its
candidates, as `inference.step.Prompts` gives them. Only `own` grows, and only it is returned.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caifeng.models.folder import Shape
from caifeng.models.networks.network import HEAD, Reader, Steer, Writer, embed, replying
from caifeng.models.vocabulary import MAX_CHARS, PAD, SEPARATOR, VERDICT

PLACES = 2 * MAX_CHARS + 3
EPSILON = 1e-12  # of BERT's layer norms
HIDDEN = -1e4  # added to the attention score of a token that must not be seen


class Shared(NamedTuple):
    """One layer's cache of the prompts. Attention to it runs on a grid with a lane for each candidate."""

    keys: Tensor  # (prompts, heads, seen, HEAD)
    values: Tensor
    grid: Tensor  # (prompts, lanes): the row of the batch in each lane
    slots: Tensor  # (batch,): the place of each row in the flattened grid

    def multiply(self, rows: Tensor, by: Tensor) -> Tensor:
        """`rows` (batch, heads, time, n), each times the matrices (prompts, heads, n, m) of its prompt."""
        lanes = rows.index_select(0, self.grid.flatten()).unflatten(0, self.grid.shape).transpose(1, 2)
        products = torch.unflatten(lanes.flatten(2, 3) @ by, 2, lanes.shape[2:4])
        return products.transpose(1, 2).flatten(0, 1).index_select(0, self.slots)


class Layer(nn.Module):
    """Attention is written out, since PyTorch's fused form has a slow backward pass on a CPU."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attend = nn.Linear(shape.width, 3 * shape.width)
        self.merge = nn.Linear(shape.width, shape.width)
        self.merged_norm = nn.LayerNorm(shape.width, EPSILON)
        self.widen = nn.Linear(shape.width, shape.inner)
        self.narrow = nn.Linear(shape.inner, shape.width)
        self.norm = nn.LayerNorm(shape.width, EPSILON)

    def forward(
        self, x: Tensor, mask: Tensor, past: list[Tensor], shared: Shared | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        # Each is (batch, heads, time, HEAD).
        query, keys, values = self.attend(x).unflatten(-1, (-1, HEAD)).transpose(1, 2).chunk(3, 1)
        if past:
            keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
        query = query * HEAD**-0.5
        scores = query @ keys.transpose(2, 3) + mask.to(query.dtype)
        if shared is None:
            mixed = scores.softmax(-1) @ values
        else:
            weights = torch.cat([scores, shared.multiply(query, shared.keys.transpose(2, 3))], -1).softmax(-1)
            own, theirs = weights.split([keys.shape[2], shared.keys.shape[2]], -1)
            mixed = own @ values + shared.multiply(theirs, shared.values)
        x = self.merged_norm(x + self.merge(mixed.transpose(1, 2).flatten(2)))
        return self.norm(x + self.narrow(F.gelu(self.widen(x)))), [keys, values]


class BertBody(Reader):
    pretrained = ("embedding", "places", "sides", "first_norm", "layers", "dense", "last_norm", "bias")

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.places = nn.Parameter(torch.randn(PLACES, shape.width) * 0.02)
        self.sides = nn.Parameter(torch.randn(2, shape.width) * 0.02)
        self.first_norm = nn.LayerNorm(shape.width, EPSILON)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))

    def freeze(self, layers: int) -> None:
        """The lowest layers need little change, and without them an update is up to half as fast again."""
        if layers:
            for part in (self.embedding, self.places, self.sides, self.first_norm, self.layers[:layers]):
                part.requires_grad_(False)

    def empty_cache(self, batch: int) -> list[Tensor]:
        rows = torch.arange(batch, device=self.embedding.device)
        size = batch, self.embedding.shape[1] // HEAD, 0, HEAD
        return [rows[:, None], rows, *(self.embedding.new_zeros(size) for _ in range(4 * len(self.layers)))]

    def embedded(self, tokens: Tensor, places: Tensor, in_target: Tensor) -> Tensor:
        x = embed(tokens, self.embedding) + embed(places, self.places) + embed(in_target.long(), self.sides)
        return torch.as_tensor(self.first_norm(x))

    def read(
        self, tokens: Tensor, cache: list[Tensor], steer: Steer = None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        count = 2 * len(self.layers)
        shared, own = cache[2 : 2 + count], cache[2 + count :]
        first = shared[0].shape[2] if cache else 0  # the place of the first token that is not shared
        places = torch.arange(first, tokens.shape[1], device=tokens.device)
        fresh = torch.arange(first + own[0].shape[2] if cache else 0, tokens.shape[1], device=tokens.device)
        in_target = replying(tokens) & (tokens != SEPARATOR)
        unseen = in_target.index_select(1, places)[:, None] & (places > fresh[:, None])
        mask = torch.where(unseen, HIDDEN, 0.0)[:, None]  # (batch, 1, time, seen)

        x = self.embedded(tokens.index_select(1, fresh), fresh, in_target.index_select(1, fresh))
        grown: list[Tensor] = []
        for at, layer in enumerate(self.layers):
            if steer and at == len(self.layers) // 2:
                x = steer(x)
            prompts = Shared(shared[2 * at], shared[2 * at + 1], cache[0], cache[1]) if cache else None
            x, present = layer(x, mask, own[2 * at : 2 * at + 2], prompts)
            grown += present
        return x, mask, grown

    def no_cache(self, batch: int) -> list[Tensor]:
        return []


class Bert(Writer, BertBody):
    """The masked-word head predicts the next token, and a second head judges the pair so far."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.dense = nn.Linear(shape.width, shape.width)
        self.last_norm = nn.LayerNorm(shape.width, EPSILON)
        self.bias = nn.Parameter(torch.zeros(shape.vocabulary))
        self.verdict = nn.Linear(shape.width, 1)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(self.last_norm(F.gelu(self.dense(states))), self.embedding, self.bias)

    def step(
        self, tokens: Tensor, wanted: Tensor, cache: list[Tensor], steer: Steer
    ) -> tuple[Tensor, list[Tensor]]:
        states, _, cache = self.read(tokens, cache, steer)
        states = states.index_select(1, wanted)
        written = self.logits(states).softmax(-1)[..., VERDICT + 1 :]
        return torch.cat([self.verdict(states).sigmoid(), written], -1), cache

    def losses(self, tokens: Tensor, steer: Steer = None) -> Tensor:
        """The source is read both ways, so it is not predicted, and its losses are 0."""
        seen, following = tokens[:, :-1], tokens[:, 1:]
        predicted = replying(seen) & (following != PAD)
        states = self.read(seen, [], steer)[0][predicted]
        losses = F.cross_entropy(self.logits(states), following[predicted], reduction="none")
        return losses.new_zeros(predicted.shape).masked_scatter(predicted, losses)
