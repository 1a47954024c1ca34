"""The one decoder: plain or diverse beams, top-k or nucleus sampling, length bounds, n-gram blocking."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from caifeng.models.inference.step import Array, Runtime, likeliest, to_numpy
from caifeng.models.vocabulary import END, MAX_CHARS, RESERVED, VERDICT

TINY = 1e-30
VERDICT_NATS = 1 / 0.3  # what one unit of a verdict's log-odds is worth in log-probability
SAMPLING = {"top_k", "top_p", "temperature"}  # the settings that a beam does not read


@dataclass(frozen=True, kw_only=True)
class Decoding:
    method: Literal["sample", "beam"] = field(
        default="sample", metadata={"help": "sample, or beam; a beam of one candidate is greedy."}
    )
    candidates: int = field(default=3, metadata={"help": "Texts written for each input: samples, or beams."})
    diversity: float = field(
        default=0.0, metadata={"help": "Penalty on a beam that writes the same character as another."}
    )
    top_k: int = field(default=8, metadata={"help": "Sample from this many likeliest characters."})
    top_p: float = field(
        default=1.0, metadata={"help": "Cut those to the likeliest that make up this share."}
    )
    temperature: float = field(default=0.5, metadata={"help": "Below 1, sampling favours likely characters."})
    min_chars: int = field(default=5, metadata={"help": "Shortest text written."})
    max_chars: int = field(default=20, metadata={"help": "A text is cut off at this length."})
    brevity: float = field(default=4.0, metadata={"help": "Make ending a text this many times as likely."})
    no_repeat: int = field(default=2, metadata={"help": "Write no n-gram of this size twice; 0 is off."})
    no_copy: int = field(
        default=5, metadata={"help": "Copy no n-gram of this size from the input; 0 is off."}
    )
    seed: int = field(default=0, metadata={"help": "Seed of sampling."})

    def __post_init__(self) -> None:
        if not (1 <= self.candidates <= 100 and self.top_k >= 1):
            raise ValueError("candidates must lie between 1 and 100, and top_k be 1 or more")
        if not (0 < self.top_p <= 1 and min(self.temperature, self.brevity) > 0):
            raise ValueError("top_p must be above 0 and at most 1, and temperature and brevity above 0")
        if not 1 <= self.min_chars <= self.max_chars <= MAX_CHARS:
            raise ValueError(f"min_chars and max_chars must be in order, from 1 to {MAX_CHARS}")
        if not 0 <= self.diversity <= 10 or (self.diversity and self.method == "sample"):
            raise ValueError("diversity lies between 0 and 10, and needs the method beam")
        if min(self.no_repeat, self.no_copy, self.seed) < 0:
            raise ValueError("no_repeat, no_copy and seed cannot be negative")


# Beam search as in the papers, except that no trigram is repeated: a small model would loop.
BEAM = Decoding(method="beam", candidates=5, min_chars=2, max_chars=30, brevity=1, no_repeat=3, no_copy=0)


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end token
    log_probability: float  # under the model itself, with the end token
    verdict: float  # a BERT's own opinion of the pair, from 0 to 1


def decode(
    runtime: Runtime, prompts: np.ndarray, seeds: list[int], how: Decoding, floor: float = -np.inf
) -> list[list[Hypothesis]]:
    """`how.candidates` endings for each prompt. The prompts are equally long, and unpadded.

    A plain beam is given up when its log-probability, with the verdict on it so far, falls below `floor`.
    But each prompt gets one ending.
    """
    start = prompts.shape[1]
    # Drawn ahead for each prompt from its own seed: (prompt, candidate, step)
    draws = np.stack(
        [np.random.default_rng([how.seed, s]).random((how.candidates, how.max_chars + 1)) for s in seeds]
    )
    finished: list[list[Hypothesis]] = [[] for _ in prompts]
    tokens, cache = prompts, None
    in_lanes = how.method == "sample" or how.diversity  # candidates then never branch or compete
    owners, lanes, totals = np.arange(len(prompts)), np.zeros(len(prompts), int), np.zeros(len(prompts))

    for step in range(how.max_chars + 1):
        stepped, cache = runtime.step(tokens, cache=cache)
        probabilities = stepped[:, 0]
        ending, verdicts = to_numpy(probabilities[:, [END, VERDICT]]).T
        probabilities[:, END] *= how.brevity
        _forbid(probabilities, tokens, start, how)
        if step == how.max_chars:
            parents, chosen = np.arange(len(tokens)), np.full(len(tokens), END)
        elif not in_lanes:
            room = how.candidates - np.array([len(done) for done in finished])
            parents, chosen = _best(probabilities, totals, owners, room)
        else:
            parents = np.arange(len(tokens)).repeat(1 if step else how.candidates)
            lanes = lanes if step else np.arange(len(parents)) % how.candidates
            if how.diversity:
                chosen = _diverge(probabilities, parents, owners[parents], lanes, how)
            else:
                chosen = _sample(probabilities, parents, draws[owners[parents], lanes, step], how)
        ends = chosen == END
        chances = np.where(ends, ending[parents], to_numpy(probabilities[parents, chosen]))
        totals = totals[parents] + np.log(chances + TINY)
        for parent, total in zip(parents[ends].tolist(), totals[ends].tolist(), strict=True):
            finished[owners[parent]].append(
                Hypothesis(tokens[parent, start:].tolist(), total, float(verdicts[parent]))
            )
        hopeful = totals + VERDICT_NATS * _log_odds(verdicts[parents]) >= floor
        live = ~ends if in_lanes else ~ends & (hopeful | _last_hopes(owners[parents], finished))
        if not live.any():
            break
        if in_lanes:
            lanes = lanes[live]
        parents, totals = parents[live], totals[live]
        if not np.array_equal(parents, np.arange(len(tokens))):
            cache = [entry[parents] for entry in cache]
        tokens, owners = np.column_stack([tokens[parents], chosen[live]]), owners[parents]
    return finished


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(chances + TINY) - np.log(np.maximum(1 - chances, TINY)))


def _last_hopes(owners: np.ndarray, finished: list[list[Hypothesis]]) -> np.ndarray:
    """Whether each beam is the first, and so the likeliest, of a prompt that has no ending yet."""
    unfinished = np.array([not done for done in finished])
    return np.asarray(unfinished[owners] & (np.diff(owners, prepend=-1) != 0))


def _forbid(probabilities: Array, tokens: np.ndarray, start: int, how: Decoding) -> None:
    """Zero the probabilities of special tokens, of an early end, and of blocked n-grams."""
    written = tokens[:, start:]
    probabilities[:, :END] = probabilities[:, END + 1 : RESERVED] = 0
    if written.shape[1] < how.min_chars:
        probabilities[:, END] = 0
    for size, earlier in ((how.no_repeat, written), (how.no_copy, tokens[:, :start])):
        places = earlier.shape[1] - size + 1
        if size and places > 0 and written.shape[1] >= size - 1:
            same = np.ones((len(tokens), places), bool)
            for at in range(size - 1):
                same &= earlier[:, at : at + places] == written[:, at + 1 - size, None]
            rows, found = same.nonzero()
            probabilities[rows, earlier[rows, found + size - 1]] = 0


def _sample(probabilities: Array, parents: np.ndarray, draws: np.ndarray, how: Decoding) -> np.ndarray:
    tokens, values = (array[parents] for array in likeliest(probabilities, how.top_k))
    weights = (values / (values[:, :1] + TINY)) ** (1 / how.temperature)
    weights *= weights.cumsum(1) - weights < how.top_p * weights.sum(1, keepdims=True)
    running = weights.cumsum(1)
    places = (running < draws[:, None] * running[:, -1:]).sum(1, keepdims=True)
    return np.take_along_axis(tokens, places, 1).ravel()


def _diverge(
    probabilities: Array, parents: np.ndarray, owners: np.ndarray, lanes: np.ndarray, how: Decoding
) -> np.ndarray:
    """Diverse beam search (Vijayakumar et al. 2018) with one beam in each group: they choose in turn."""
    tokens, values = (array[parents] for array in likeliest(probabilities, how.candidates))
    taken = np.full((owners.max() + 1, how.candidates), -1)
    for lane in range(how.candidates):
        rows = np.flatnonzero(lanes == lane)
        clashes = (tokens[rows, :, None] == taken[owners[rows], None]).sum(2)
        best = (np.log(values[rows] + TINY) - how.diversity * clashes).argmax(1)
        taken[owners[rows], lane] = tokens[rows, best]
    return np.asarray(taken[owners, lanes])


def _best(
    probabilities: Array, totals: np.ndarray, owners: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each prompt, the likeliest continuations of its beams: as many as it has `room` for."""
    tokens, values = likeliest(probabilities, int(room.max()))
    parents = np.arange(len(tokens)).repeat(tokens.shape[1])
    order = np.lexsort((-(totals[:, None] + np.log(values + TINY)).ravel(), owners[parents]))
    ranked = owners[parents[order]]
    kept = order[np.arange(len(order)) - np.searchsorted(ranked, ranked) < room[ranked]]
    return parents[kept], tokens.ravel()[kept]
