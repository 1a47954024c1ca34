import itertools
import math
from collections import Counter

import numpy as np
import pytest

from caifeng.models.inference.decoding import Decoding, decode
from caifeng.models.vocabulary import END, RESERVED, SEPARATOR, UNKNOWN, VERDICT

A, B, C = range(RESERVED, RESERVED + 3)


class Chain:
    """A model whose next token depends only on the last."""

    def __init__(self, rows):
        self.table = np.zeros((C + 1, C + 1), np.float32)
        self.table[:, VERDICT] = 0.5  # no opinion
        for last, following in rows.items():
            self.table[last, list(following)] = list(following.values())

    def step(self, tokens, last=1, cache=None):
        if cache:
            assert np.array_equal(cache[0], tokens[:, :-1]), "the cache must follow its rows"
        return self.table[tokens[:, -last:]], [tokens]


# Greedy takes A and never finds that B ends well.
TRAP = Chain(
    {
        SEPARATOR: {A: 0.5, B: 0.4, C: 0.1},
        A: {A: 0.4, B: 0.1, C: 0.3, END: 0.2},
        B: {A: 0.05, C: 0.05, END: 0.9},
        C: {A: 0.3, B: 0.2, C: 0.1, END: 0.4},
    }
)


def run(model, prompt=(SEPARATOR,), seeds=(0,), **settings):
    plain = {"min_chars": 1, "max_chars": 4, "no_repeat": 0, "no_copy": 0, "temperature": 1, "brevity": 1}
    return decode(model, np.array([prompt] * len(seeds)), list(seeds), Decoding(**plain | settings))


def greedy(model, **settings):
    return run(model, method="beam", candidates=1, **settings)[0][0].tokens


def test_a_beam_finds_what_greedy_misses():
    assert greedy(TRAP) == [A] * 4
    best = max(run(TRAP, method="beam", candidates=3)[0], key=lambda found: found.log_probability)
    assert best[:2] == ([B], pytest.approx(math.log(0.4 * 0.9)))


@pytest.mark.parametrize("method", ["beam", "sample"])
def test_log_probabilities_are_the_model_s_own(method):
    found = run(TRAP, seeds=range(5), method=method, candidates=3, temperature=0.5, brevity=2, min_chars=2)
    assert [len(hypotheses) for hypotheses in found] == [3] * 5
    for tokens, total, _ in itertools.chain(*found):
        steps = itertools.pairwise([SEPARATOR, *tokens, END])
        assert total == pytest.approx(sum(math.log(TRAP.table[step]) for step in steps))
        assert 2 <= len(tokens) <= 4


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, {A: 0.5, B: 0.4, C: 0.1}),
        ({"top_k": 2}, {A: 5 / 9, B: 4 / 9}),
        ({"top_p": 0.45}, {A: 1}),
        ({"temperature": 0.5}, {A: 25 / 42, B: 16 / 42, C: 1 / 42}),
    ],
)
def test_samples_follow_their_distribution(settings, shares):
    found = itertools.chain(*run(TRAP, seeds=range(40), candidates=50, **settings))
    counts = Counter(one.tokens[0] for one in found)
    assert {token: count / 2000 for token, count in counts.items()} == pytest.approx(shares, abs=0.03)


def test_samples_depend_on_their_own_seed_alone():
    together = run(TRAP, seeds=[5, 6, 7])
    assert together == [run(TRAP, seeds=[seed])[0] for seed in (5, 6, 7)]
    assert together != run(TRAP, seeds=[5, 6, 7], seed=1)


def test_blocking_and_brevity():
    assert greedy(TRAP, no_repeat=2) == [A, A, C]
    assert greedy(TRAP, prompt=(A, A, SEPARATOR), no_copy=2) == [A, C]
    assert greedy(TRAP, brevity=3) == [A]


def test_diverse_beams_avoid_each_other_s_characters():
    def found(diversity):
        return [one.tokens for one in run(TRAP, method="beam", diversity=diversity, seeds=[0, 1])[1]]

    assert found(0.01) == [[A] * 4] * 3
    assert sorted(tokens[0] for tokens in found(5)) == [A, B, C]
    assert [A] * 4 in found(5)


def test_the_unknown_token_is_never_written():
    assert greedy(Chain({SEPARATOR: {UNKNOWN: 0.9, B: 0.1}, B: {END: 1}})) == [B]


@pytest.mark.parametrize(("floor", "found"), [(-9, [[B], [A] * 4]), (-1, [[B]]), (0, [[A] * 4])])
def test_beams_below_the_floor_are_given_up_but_for_the_last(floor, found):
    how = Decoding(method="beam", candidates=2, min_chars=1, max_chars=4, no_repeat=0, brevity=1)
    endings = decode(TRAP, np.array([[SEPARATOR]] * 2), [0, 1], how, floor)
    assert [[one.tokens for one in some][: len(found)] for some in endings] == [found] * 2


@pytest.mark.parametrize(("verdict", "found"), [(0.5, [[A], [B, C]]), (0.1, [[A]])])
def test_a_poor_verdict_on_its_start_ends_a_beam(verdict, found):
    model = Chain({SEPARATOR: {A: 0.6, B: 0.4}, A: {END: 1}, B: {C: 1, VERDICT: verdict}, C: {END: 1}})
    how = Decoding(method="beam", candidates=2, min_chars=1, max_chars=4, brevity=1)
    [endings] = decode(model, np.array([[SEPARATOR]]), [0], how, -3)
    assert [one.tokens for one in endings] == found
