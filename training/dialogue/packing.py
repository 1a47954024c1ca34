"""Batches in which a source is read once for all its targets, which do not see each other."""

from typing import NamedTuple

import torch

from caifeng.models.batches import padded
from caifeng.models.networks.bert import HIDDEN
from caifeng.models.vocabulary import END, Direction


class Group(NamedTuple):
    direction: Direction
    source: str
    targets: list[str]
    labels: list[float] | None = None  # how sensible each target is. With none, they are to be imitated
    weights: list[float] | None = None  # of imitating each target, if not 1


class Batch(NamedTuple):
    tokens: torch.Tensor  # (groups, time)
    places: torch.Tensor  # each target goes on from the source
    parts: torch.Tensor  # 0 for padding, 1 for the source, and from 2 for its targets
    before: torch.Tensor  # (predictions,): the token, in the flattened batch, that makes each prediction
    following: torch.Tensor  # (predictions,): what it should predict
    owners: torch.Tensor  # (predictions,): the target that this belongs to
    labels: torch.Tensor  # (targets,), NaN where there is none
    weights: torch.Tensor  # (targets,)


def batches(vocabulary, groups, tokens, random):
    """Batches of about this many tokens, in random order. The groups of one are about equally long."""
    cut = [[]]
    for group in sorted(groups, key=size_of):
        if cut[-1] and (len(cut[-1]) + 1) * size_of(group) > tokens:
            cut.append([])
        cut[-1].append(group)
    return (pack(vocabulary, cut[at]) for at in random.permutation(len(cut)))


def size_of(group):
    return 2 + len(group.source) + sum(map(len, group.targets))


def pack(vocabulary, groups):
    rows, before, following, owners, labels, weights = [], [], [], [], [], []
    for row, group in enumerate(groups):
        tokens = vocabulary.prompt(group.direction, group.source)
        start = len(tokens)
        places, parts = list(range(start)), [1] * start
        for at, target in enumerate(map(vocabulary.encode, group.targets)):
            before += [
                (row, column) for column in (start - 1, *range(len(tokens), len(tokens) + len(target)))
            ]
            following += [*target, END]
            owners += [len(labels)] * (len(target) + 1)
            labels.append(group.labels[at] if group.labels else torch.nan)
            weights.append(group.weights[at] if group.weights else 1.0)
            tokens += target
            places += range(start, start + len(target))
            parts += [2 + at] * len(target)
        rows.append((tokens, places, parts))
    grids = [torch.from_numpy(padded(side)) for side in zip(*rows, strict=True)]
    flat = [row * grids[0].shape[1] + column for row, column in before]
    return Batch(*grids, *map(torch.tensor, (flat, following, owners, labels, weights)))


def read(network, batch, dtype):
    """For each prediction: its log-probability, and the log-odds of the verdict on the target so far."""
    parts, order = batch.parts, torch.arange(batch.parts.shape[1])
    earlier = (parts[:, None] == parts[:, :, None]) & (order <= order[:, None])
    mask = torch.where((parts[:, None] == 1) | earlier, 0.0, HIDDEN)[:, None]
    x = network.embedded(batch.tokens, batch.places, parts > 1).to(dtype)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        for layer in network.layers:
            x, _ = layer(x, mask, [])
        states = x.flatten(0, 1)[batch.before]
        logits = network.logits(states)
    each = -torch.nn.functional.cross_entropy(logits.float(), batch.following, reduction="none")
    return each, network.verdict(states.float())[:, 0]
