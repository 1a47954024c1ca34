"""One Transformer encodes contexts and candidates. A token's vector is its embedding plus its state."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caifeng.models.folder import Shape
from caifeng.models.networks.bert import BertBody
from caifeng.models.networks.network import Loss, Reader, embed, replying
from caifeng.models.networks.transformer import Body
from caifeng.models.vocabulary import END, PAD, SEPARATOR, Direction

STATE_WEIGHT = 0.1  # states are alike throughout a text, so in a sum they would drown the lexicon
LEXICAL_SHARE = 0.3  # of the budget trains the lexicon alone, which gets through pairs many times as fast
CPU_TOGETHER, GPU_TOGETHER = 32, 256  # texts of about one length in one pass


class Codes(Reader):
    contrastive, lead_in = True, LEXICAL_SHARE

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        # The wider it is, the less rare tokens clash.
        self.lexicon = nn.Parameter(torch.randn(shape.vocabulary, shape.inner))
        self.project = nn.Parameter(torch.zeros(shape.inner, shape.width))
        self.codes = nn.Parameter(torch.randn(shape.codes, shape.width) * 0.02)
        self.log_scale = nn.Parameter(torch.full((1,), 2.7))

    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """In place of probabilities, vectors (batch, 1 + codes, inner): as a candidate, then as a context."""
        states, _, cache = self.read(tokens, cache)
        tokens = tokens[:, tokens.shape[1] - states.shape[1] :]
        vectors = embed(tokens, self.lexicon) + STATE_WEIGHT * F.linear(states, self.project)
        codes = F.pad(self.codes, (0, 0, 1, 0))  # a code of zeros takes the mean
        scores = F.linear(states, codes).transpose(1, 2)  # (batch, 1 + codes, time)
        pooled = (scores + torch.where(tokens == PAD, -1e4, 0.0)[:, None]).softmax(-1) @ vectors
        return self._scaled(pooled), cache

    def _scaled(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors.float(), dim=-1) * (self.log_scale / 2.0).exp()

    def _bags(self, tokens: Tensor) -> Tensor:
        """A quick `_encode` from the lexicon alone, with no Transformer and one code."""
        sums = F.embedding_bag(tokens, self.lexicon, mode="sum", padding_idx=PAD)
        return self._scaled(sums)[:, None].expand(-1, 2, -1)

    def _encode(self, tokens: Tensor) -> Tensor:
        sizes = (tokens != PAD).sum(1)
        order = sizes.argsort(stable=True)
        together = GPU_TOGETHER if tokens.is_cuda else CPU_TOGETHER
        pieces = [tokens[rows, : sizes[rows[-1]]] for rows in order.split(together)]
        vectors = [self(piece, sizes, self.no_cache(len(piece)))[0] for piece in pieces]
        return torch.cat(vectors)[order.argsort()]

    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        """The other responses of the batch are each context's negatives."""
        separators, time = (tokens == SEPARATOR).int().argmax(1, keepdim=True), tokens.shape[1]
        responses = F.pad(tokens, (0, time)).gather(1, separators + torch.arange(time, device=tokens.device))
        responses[:, 0] = Direction.BACKWARD
        encode = self._bags if spent < LEXICAL_SHARE else self._encode
        candidates = encode(responses.masked_fill(responses == END, SEPARATOR))[:, 0]
        contexts = encode(tokens.masked_fill(replying(tokens) & (tokens != SEPARATOR), PAD))[:, 1:]
        with torch.autocast(tokens.device.type, enabled=False):
            products = contexts @ candidates.T  # (contexts, codes, candidates)
            losses = -(products.softmax(1) * products).sum(1).log_softmax(1).diagonal()
        return Loss(losses.sum(), losses.sum(), torch.tensor(len(losses)))


class PolyEncoder(Codes, Body):
    pass


class BertPolyEncoder(Codes, BertBody):
    pass
