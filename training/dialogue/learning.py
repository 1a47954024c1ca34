"""The loss, and the loop that teaches one network to write contexts and to judge them."""

import copy
import time

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from caifeng.models.inference.decoding import VERDICT_NATS
from caifeng.models.train.trainer import cpu_has_bfloat16
from caifeng.models.vocabulary import END
from training.dialogue.packing import batches, read

BATCH_TOKENS, POOL = 1500, 1600  # the groups of a pool are sorted by length
TARGET_TOKENS = 800  # about as many as one batch has
RATE, WARMUP_STEPS = 1.5e-4, 30
# The log-odds of "sensible" are SLOPE * (log-likelihood - EVEN), plus the verdict's.
SLOPE, EVEN = 1 / VERDICT_NATS, -7.5
IMITATED, RANKED, JUDGED, EARLY = 0.3, 4, 8, 3  # the weights of the losses on a labelled context
AVERAGE_STEPS, AVERAGE_SHARE = 5, 0.04  # every so many updates, the average moves this far to the weights


def loss_of(each, verdicts, batch):
    """Unlabelled targets are imitated. Labels also teach the likelihood, so that beam search follows them.

    The verdict learns a label at a target's end and, more weakly, at each place before it.
    """
    likelihoods = torch.zeros(len(batch.labels)).index_add(0, batch.owners, each)
    known = batch.labels.isfinite()
    imitated = torch.where(known, IMITATED * (batch.labels == 1), batch.weights)
    odds = SLOPE * (likelihoods[known] - EVEN)
    ranked = binary_cross_entropy_with_logits(odds, batch.labels[known], reduction="sum")

    ends, labelled = batch.following == END, known[batch.owners]
    so_far = each.cumsum(0) - (likelihoods.cumsum(0) - likelihoods)[batch.owners] - each * ~ends
    weights = torch.where(ends, JUDGED, EARLY / batch.owners.bincount()[batch.owners])
    judged = binary_cross_entropy_with_logits(
        (SLOPE * (so_far.detach() - EVEN) + verdicts)[labelled],
        batch.labels[batch.owners[labelled]],
        weights[labelled],
        reduction="sum",
    )
    return RANKED * ranked + judged - (imitated * likelihoods).sum()


class Learner:
    """Owns the network, its optimiser, and the running `average` of its weights, which is the result."""

    def __init__(self, network, vocabulary):
        self.network, self.vocabulary, self.steps, self.seconds = network, vocabulary, 0, 0.0
        self.average = copy.deepcopy(network).requires_grad_(False)
        self.optimiser = torch.optim.AdamW(network.parameters(), RATE, (0.9, 0.98), fused=True)
        self.dtype = torch.bfloat16 if cpu_has_bfloat16() else torch.float32

    def learn(self, groups, rates):
        """One pass, in random order. The rate goes from the first to the second of these shares of RATE."""
        random = np.random.default_rng(self.steps)
        order, started = random.permutation(len(groups)), time.process_time()
        for start in range(0, len(groups), POOL):
            pool = [groups[at] for at in order[start : start + POOL]]
            rate = RATE * float(np.interp(start, [0, len(groups)], rates))
            for batch in batches(self.vocabulary, pool, BATCH_TOKENS, random):
                self._update(batch, rate)
            print(f"{self.steps} updates", flush=True)
        self.seconds += time.process_time() - started

    def _update(self, batch, rate):
        self.steps += 1
        self.optimiser.param_groups[0]["lr"] = rate * min(1, self.steps / WARMUP_STEPS)
        loss = loss_of(*read(self.network, batch, self.dtype), batch)
        (loss / TARGET_TOKENS).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()
        if self.steps % AVERAGE_STEPS == 0:
            share = max(AVERAGE_SHARE, 40 / (self.steps + 40))  # at first it follows closely
            for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(weight.detach(), share)

    def state(self):
        parts = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        return parts | {"steps": self.steps, "seconds": self.seconds}

    def restore(self, state):
        for name in ("network", "average", "optimiser"):
            getattr(self, name).load_state_dict(state[name])
        self.steps, self.seconds = state["steps"], state["seconds"]
