"""A Transformer with a Gaussian latent, read off its lower half and added to its upper half."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from caifeng.models.folder import Shape
from caifeng.models.networks.bert import Bert
from caifeng.models.networks.network import Loss, Writer, replying
from caifeng.models.networks.transformer import Transformer, norm
from caifeng.models.vocabulary import SEPARATOR

LATENT = 32
ANNEALING = 0.5  # the share of the budget over which the weight of the KL term rises to 1


class Latent(Writer):
    lead_in = ANNEALING

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.prior = nn.Linear(shape.width, 2 * LATENT, bias=False)
        self.inject = nn.Linear(LATENT, shape.width, bias=False)
        self.aids = nn.ModuleDict(
            {
                "recognise": nn.Linear(shape.width, 2 * LATENT, bias=False),
                "bag": nn.Linear(LATENT, shape.width, bias=False),
            }
        )
        for layer in (self.prior, self.inject, *self.aids.values()):
            nn.init.normal_(layer.get_parameter("weight"), std=0.02)

    def empty_cache(self, batch: int) -> list[Tensor]:
        """The Transformer's cache, plus the latent that each place would give and the noise that draws it."""
        cache = super().empty_cache(batch)  # type: ignore[safe-super]
        return [*cache, *(self.bias.new_zeros(batch, 0, LATENT) for _ in range(2))]

    def _steered(self, x: Tensor, latent: Tensor, tokens: Tensor) -> Tensor:
        push: Tensor = self.inject(latent)
        return x + push[:, None] * replying(tokens)[:, tokens.shape[1] - x.shape[1] :, None]

    def forward(self, tokens: Tensor, wanted: Tensor, cache: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        *cache, latents, noise = cache

        def steer(x: Tensor) -> Tensor:
            nonlocal latents
            mean, log_deviation = self.prior(norm(x)).split([LATENT, LATENT], -1)
            latents = torch.cat([latents, mean + log_deviation.exp() * noise.sum(1, keepdim=True)], 1)
            return self._steered(x, (latents * (tokens == SEPARATOR)[..., None]).sum(1), tokens)

        probabilities, cache = self.step(tokens, wanted, cache, steer)
        return probabilities, [*cache, latents, noise.clone()]

    def loss(self, tokens: Tensor, source: Tensor, target: Tensor, spent: float) -> Loss:
        """The evidence bound, and a bag-of-words loss that keeps the latent in use."""
        seen = tokens[:, :-1]
        found: dict[str, Tensor] = {}

        def steer(x: Tensor) -> Tensor:
            states = norm(x)
            prior = self.prior((states * (seen == SEPARATOR)[..., None]).sum(1)).float()
            shift = self.aids["recognise"](norm((states * target[..., None]).sum(1))).float()
            before, after = (
                torch.distributions.Normal(both[:, :LATENT], both[:, LATENT:].exp())
                for both in (prior, prior + shift)
            )
            found.update(latent=after.rsample(), kl=torch.distributions.kl_divergence(after, before).sum())
            return self._steered(x, found["latent"], seen)

        likelihood = Loss.of_tokens(self.losses(tokens, steer), source, target)
        words = F.linear(self.aids["bag"](found["latent"]), self.embedding, self.bias).float().log_softmax(-1)
        bag = -(words.gather(1, tokens[:, 1:]) * target).sum()
        minimised = likelihood.minimised + min(1, spent / ANNEALING) * found["kl"] + bag
        return Loss(minimised, likelihood.measured + found["kl"], likelihood.items)


class Cvae(Latent, Transformer):
    pass


class BertCvae(Latent, Bert):
    pass
