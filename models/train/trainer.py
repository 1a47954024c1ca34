"""The training loop: budgets, the learning rate, early stopping and exact resume."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch

from caifeng.atomic import replacing
from caifeng.models import batches
from caifeng.models.batches import Task, TokenBatch
from caifeng.models.networks.network import Loss, Network
from caifeng.models.train.muon import Muon
from caifeng.models.train.position import Position
from caifeng.models.train.recipe import Recipe
from caifeng.models.vocabulary import Vocabulary

WARMUP_STEPS = 30
ADAM_SHARE, PRETRAINED_SHARE = 1 / 4, 1 / 80  # of the recipe's rate, which is Muon's
CHECK_STEPS = 200  # or once an epoch, if that is sooner
SAVE_SECONDS = 60.0
MIN_BATCH_TOKENS = 400  # room for the longest pair, with a hint
CPU_BATCH_TOKENS = 2048  # small enough for a CPU's cache; a step adds up several
GPU_TOKEN_BYTES = 2**20  # of its memory for each token of a batch


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def hardware() -> tuple[torch.device, torch.dtype]:
    """The best device, and bfloat16 where it runs natively there."""
    if torch.cuda.is_available():
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        device, native = "cpu", cpu_has_bfloat16()
    return torch.device(device), torch.bfloat16 if native else torch.float32


def split_step(step_tokens: int, most: int) -> tuple[int, int]:
    """The fewest equal batches of at most `most` tokens that make up an update: their number and size."""
    count = math.ceil(step_tokens / most)
    return count, max(MIN_BATCH_TOKENS, math.ceil(step_tokens / count))


def optimisers(network: Network, rate: float, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in list(named) if name.startswith("blocks.")]
    pretrained = [named.pop(name) for name in list(named) if name.startswith(network.pretrained)]
    chosen: list[torch.optim.Optimizer] = [Muon(matrices, rate, decay=0.05, dtype=dtype)] if matrices else []
    for weights, share in ((list(named.values()), ADAM_SHARE), (pretrained, PRETRAINED_SHARE)):
        if weights:
            chosen.append(
                torch.optim.AdamW(weights, rate * share, (0.9, 0.98), weight_decay=0.02, fused=True)
            )
    return chosen


@contextmanager
def repeatable() -> Iterator[None]:
    """A GPU otherwise adds up gradients in any order, and a resumed training would end with other weights."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn" if torch.cuda.is_available() else before)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


class Trainer:
    """Fits one network to some tasks. It owns the optimisers, the position in the data and the checkpoint.

    `fitting.fit_network` makes one for each network of a training.
    """

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        tasks: Sequence[Task],
        held_out: Sequence[Task],
        recipe: Recipe,
    ) -> None:
        self.device, self.dtype = hardware()
        self.network = network.to(self.device)
        self.vocabulary, self.tasks, self.held_out, self.recipe = vocabulary, tasks, held_out, recipe
        self.epoch = sum(task.draws for task in tasks)
        if network.contrastive:
            most = recipe.step_tokens  # one batch, so that each pair has many negatives
        elif self.device.type == "cuda":
            most = torch.cuda.mem_get_info()[1] // GPU_TOKEN_BYTES
        else:
            most = CPU_BATCH_TOKENS
        self.step_batches, self.batch_tokens = split_step(recipe.step_tokens, most)
        self.position = Position()
        self.best = copy.deepcopy(network.state_dict())
        self.optimisers = optimisers(network, recipe.rate, self.dtype)
        self.peaks = [optimiser.defaults["lr"] for optimiser in self.optimisers]

    @repeatable()
    def fit(self, checkpoint: Path, report: Callable[[float, Position], None]) -> None:
        """Train until a budget ends, going on from `checkpoint`. The network ends with its best weights."""
        if checkpoint.exists():
            self._resume(checkpoint)
        at, recipe = self.position, self.recipe
        stream = self._stream(self.tasks, recipe.seed, at.batches)
        saved = at.seconds
        while self._spent() < 1 and at.stale_checks < recipe.patience:
            started, epoch = recipe.now(), at.pairs // self.epoch
            self._step(list(itertools.islice(stream, self.step_batches)))
            if at.steps % CHECK_STEPS == 0 or at.pairs // self.epoch > epoch:
                self._check()
            at.seconds += recipe.now() - started
            if at.seconds - saved >= SAVE_SECONDS:
                self._save(checkpoint)
                saved = at.seconds
            report(min(1, self._spent()), at)
        self._save(checkpoint)
        self._check()
        report(1, at)
        self.network.load_state_dict(self.best)

    def _stream(self, tasks: Sequence[Task], seed: int, skip: int) -> Iterator[TokenBatch]:
        alike = not self.network.contrastive  # among negatives, length alone would give the true pair away
        return batches.stream(tasks, self.vocabulary, seed, skip, self.batch_tokens, alike=alike)

    def _spent(self) -> float:
        """The share of the budget that is used."""
        at, recipe = self.position, self.recipe
        budget = at.steps / recipe.steps if recipe.steps else at.seconds / 60 / recipe.minutes
        return max(budget, at.pairs / self.epoch / recipe.epochs)

    def _step(self, group: list[TokenBatch]) -> None:
        at = self.position
        left = (1 - self._spent()) / max(self.recipe.cooldown, 1e-9)
        share = min(1, (at.steps + 1) / WARMUP_STEPS, left)
        torch.manual_seed(self.recipe.seed << 32 | at.steps)  # so that a checkpoint needs no random state
        for batch in group:
            torch.autograd.backward(self._loss(batch).minimised / self.recipe.step_tokens)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        for optimiser, peak in zip(self.optimisers, self.peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * share
            optimiser.step()
            optimiser.zero_grad()
        at.steps += 1
        at.batches += len(group)
        at.pairs += sum(len(batch.tokens) for batch in group)

    def _loss(self, batch: TokenBatch) -> Loss:
        tokens, source, target = (torch.from_numpy(a).to(self.device, non_blocking=True) for a in batch)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.network.loss(tokens, source, target, self._spent())

    @torch.no_grad()
    def _check(self) -> None:
        torch.manual_seed(0)
        at, losses = self.position, [self._loss(batch) for batch in self._held_out_batches()]
        at.loss = sum(loss.measured.item() for loss in losses) / sum(loss.items.item() for loss in losses)
        if self._spent() >= self.network.lead_in:
            at.stale_checks += 1
        if at.loss < at.best_loss:
            at.best_loss, at.stale_checks = at.loss, 0
            self.best = copy.deepcopy(self.network.state_dict())

    def _held_out_batches(self) -> Iterable[TokenBatch]:
        left = sum(map(len, self.held_out))
        for batch in self._stream(self.held_out, 0, 0):
            yield batch
            if (left := left - len(batch.tokens)) <= 0:
                return

    def _save(self, checkpoint: Path) -> None:
        state = {
            "position": asdict(self.position),
            "network": self.network.state_dict(),
            "best": self.best,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        with replacing(checkpoint) as file:
            torch.save(state, file)

    def _resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.device, weights_only=True)
        self.position, self.best = Position(**state["position"]), state["best"]
        self.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
