"""Iterative back-translation (Su et al. 2020): each direction writes pairs for the other to learn."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from caifeng.models.batches import Pairs, Task, mixed
from caifeng.models.folder import CONFIG, ModelFolder, write_whole
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import batch_size
from caifeng.models.systems.system import System
from caifeng.models.train.job import Job
from caifeng.models.train.recipe import Rounds
from caifeng.models.vocabulary import MARK, Direction

FORWARD, BACKWARD = Direction
SAMPLED = replace(BEAM, method="sample", candidates=1, top_k=10, temperature=1.0)  # Edunov et al. 2018
SAVED_TOGETHER, THREAD_PIECE = 512, 128  # sources
WRITING_SHARE = 0.6  # of a phase's minutes, at most

Models = dict[Direction, ModelFolder]


def iterate(job: Job, system: System, how: Rounds, output: Path) -> ModelFolder:
    """The model after the last round. Those before it are left in `output/rounds`, from 0."""
    models = _initial(job, system, how)
    ranker = _joined(models)  # it has seen real pairs only
    for number in range(1, how.rounds + 1):
        if not ((earlier := output / "rounds" / str(number - 1)) / CONFIG).exists():
            replace(_joined(models), system=system.name, signature="").copy(earlier)
        for writing, learning in ((BACKWARD, FORWARD), (FORWARD, BACKWARD)):
            phase = job.part(
                f"round {number} {writing.name.lower()} phase",
                (1 - how.initial) / (2 * how.rounds),
                epochs=how.phase_epochs,
                rate=how.phase_rate,
                backward=float(learning is BACKWARD),
                seed=(job.recipe.seed + number) % 2**32,
            )
            learner = replace(phase, start=models[learning])
            learnt = _phase(learner, DialogueModel(models[writing]), writing, ranker, how)
            models |= dict.fromkeys(Direction if how.shared else [learning], learnt)
    return _joined(models)


def _initial(job: Job, system: System, how: Rounds) -> Models:
    if job.start and not how.initial:
        return {way: job.start.facing(FORWARD if how.shared else way) for way in Direction}
    if how.shared:
        return dict.fromkeys(Direction, system.train(job.part("initial", how.initial)))
    models = {}
    for way in Direction:
        part = job.part(f"initial {way.name.lower()}", how.initial / 2, backward=float(way is BACKWARD))
        models[way] = system.train(replace(part, start=job.start and job.start.facing(way)))
    return models


def _joined(models: Models) -> ModelFolder:
    apart = models[BACKWARD].path != models[FORWARD].path
    return replace(models[FORWARD], parts={"backward": models[BACKWARD]} if apart else {})


def _phase(
    job: Job, writer: DialogueModel, writing: Direction, ranker: ModelFolder, how: Rounds
) -> ModelFolder:
    """The writer answers real texts, and the job's network learns to recover them from its answers."""
    assert job.start
    if (job.folder / CONFIG).exists():
        return ModelFolder.open(job.folder)
    known = job.sentences if writing is BACKWARD else [c for task in job.real for c in task.pairs.contexts]
    order = np.random.default_rng(job.recipe.seed).permutation(len(known))[: how.phase_pairs]
    texts = [known[row] for row in order]
    decoding = replace(SAMPLED if how.sampled else BEAM, seed=job.recipe.seed, no_copy=how.no_copy)
    written, seconds = _write(job, writer, writing, texts, decoding)
    texts = texts[: len(written)]
    if how.drop:
        rows = best_ranked(DialogueModel(ranker), writing, texts, written, how.drop)
        texts, written = [texts[row] for row in rows], [written[row] for row in rows]
    sources = [MARK * how.tag + text for text in written]
    pairs = Pairs(sources, texts) if writing is BACKWARD else Pairs(texts, sources)
    tasks = mixed([Task(pairs, job.recipe.backward, real=False)], job.tasks(), how.real)
    minutes = max(job.recipe.minutes - seconds / 60, job.recipe.minutes * (1 - WRITING_SHARE))
    return replace(job, recipe=replace(job.recipe, minutes=minutes)).fit(tasks, job.start.architecture)


def best_ranked(
    ranker: DialogueModel, writing: Direction, texts: Sequence[str], written: Sequence[str], drop: float
) -> list[int]:
    """All rows but the share `drop` in which the text adds least to the likelihood of its answer."""
    other = FORWARD if writing is BACKWARD else BACKWARD
    gains = ranker.score(writing, texts, written) - ranker.prior(other, written)
    # Parroting gains the most, so gain counts only for the part of an answer that is its own.
    own = [
        np.mean([c not in text.lower() for c in answer]) for text, answer in zip(texts, written, strict=True)
    ]
    order = np.argsort(
        np.minimum(gains, gains * own) / [len(answer) + 1 for answer in written], kind="stable"
    )
    return sorted(order[min(int(drop * len(order)), len(order) - 2) :].tolist())


def _write(
    job: Job, writer: DialogueModel, writing: Direction, texts: Sequence[str], how: Decoding
) -> tuple[list[str], float]:
    """An answer to each text, or to as many as there is time for, and the seconds that took."""
    job.folder.mkdir(parents=True, exist_ok=True)
    allowed = np.inf if job.recipe.steps else 60 * job.recipe.minutes * WRITING_SHARE
    written: list[str] = []
    seconds = 0.0
    while len(written) < len(texts) and seconds < allowed:
        path = job.folder / f"written-{len(written)}.json"
        if not path.exists():
            started = job.recipe.now()
            answers = _answers(writer, writing, texts[len(written) :][: batch_size(SAVED_TOGETHER)], how)
            write_whole(path, json.dumps([answers, job.recipe.now() - started]))
        answers, took = json.loads(path.read_bytes())
        written, seconds = written + answers, seconds + took
        job.report(f"{job.name}, writing", min(1, max(len(written) / len(texts), seconds / allowed)), None)
    return written, seconds


def _answers(writer: DialogueModel, writing: Direction, texts: Sequence[str], how: Decoding) -> list[str]:
    ordered, size = sorted(texts, key=len), batch_size(THREAD_PIECE)
    pieces = [ordered[at : at + size] for at in range(0, len(ordered), size)]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        results = pool.map(lambda piece: writer.write(writing, piece, how), pieces)
        answers = dict(zip(ordered, (some[0].text for result in results for some in result), strict=True))
    return [answers[text] for text in texts]
