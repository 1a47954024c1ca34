"""R@1/k of a retriever: how often it puts the true response above k - 1 others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from caifeng.models.batches import Pairs
from caifeng.models.metrics.bootstrap import Estimate
from caifeng.models.tfidf import TfIdf

Scorer = Callable[[Sequence[str], Sequence[str]], np.ndarray]  # how well each response suits its source

CHOICES = (10, 100)
FEWEST = 10  # pairs that a figure is taken on


def tfidf_scorer(pairs: Pairs) -> Scorer:
    index = TfIdf([*pairs.contexts, *pairs.responses])
    return lambda sources, responses: np.asarray((index.vectors(sources) * index.vectors(responses)).sum(1))


def lineups(pairs: Pairs, threads: Sequence[str], items: int) -> dict[str, dict[int, list[str]]]:
    """{test: {row: wrong responses}}, for up to `items` rows. A test with too few rows is left out."""
    tests = {}
    for kind, groups in {"random": ["all"] * len(threads), "same thread": threads}.items():
        for choices in CHOICES:
            if len(found := _wrong(pairs, groups, choices - 1, items)) >= FEWEST:
                tests[f"R@1/{choices}, {kind}"] = found
    return tests


def _wrong(pairs: Pairs, groups: Sequence[str], count: int, items: int) -> dict[int, list[str]]:
    offered: dict[str, dict[str, None]] = defaultdict(dict)
    # The context is often another row's response, and may have several responses. None of these is wrong.
    right = {context: {context} for context in pairs.contexts}
    for group, context, response in zip(groups, *pairs, strict=True):
        offered[group][response] = None
        right[context].add(response)
    texts = {group: list(responses) for group, responses in offered.items() if group}
    random, found = np.random.default_rng(0), {}
    for row in random.permutation(len(groups)).tolist():
        pool, barred = texts.get(groups[row], []), right[pairs.contexts[row]]
        drawn = random.choice(len(pool), min(len(pool), count + len(barred)), replace=False)
        if len(wrong := [pool[at] for at in drawn if pool[at] not in barred]) >= count:
            found[row] = wrong[:count]
        if len(found) == items:
            break
    return found


def recall(score: Scorer, pairs: Pairs, lineup: Mapping[int, Sequence[str]]) -> Estimate:
    sources, responses = pairs.take(list(lineup))
    wrong = zip(*lineup.values(), strict=True)
    return Estimate.of_mean(unbeaten(score, sources, score(sources, responses), wrong))


def unbeaten(
    score: Scorer, sources: Sequence[str], true: np.ndarray, wrong: Iterable[Sequence[str]]
) -> np.ndarray:
    """For each row, whether the true score beats all its rivals' scores. A tie is a miss."""
    rows = np.arange(len(sources))
    for rivals in wrong:
        if len(rows):
            rows = rows[true[rows] > score(*Pairs(sources, rivals).take(rows.tolist()))]
    return np.isin(np.arange(len(sources)), rows)
