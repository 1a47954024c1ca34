"""Iterative back-translation (Su et al. 2020): each direction writes pairs for the other to learn."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from caifeng.atomic import replacing
from caifeng.models.batches import Pairs, Task, mixed
from caifeng.models.folder import CONFIG, ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import batch_size
from caifeng.models.parroting import parrots
from caifeng.models.systems.system import System, best_replies, writer
from caifeng.models.train.job import TrainingJob
from caifeng.models.train.recipe import Rounds
from caifeng.models.vocabulary import MARK, Direction

log = logging.getLogger(__name__)

FORWARD, BACKWARD = Direction
SAMPLED = replace(BEAM, method="sample", candidates=1, top_k=10, temperature=1.0)  # Edunov et al. 2018
SAVED_TOGETHER = 512  # sources
WRITING_SHARE = 0.6  # of a phase's minutes, at most
CHECKED_CONTEXTS = 200  # held out of the real pairs, to measure parroting on
TOLERANCE = 0.02  # parroting may rise by this much, which is within the noise of so few contexts

Models = dict[Direction, ModelFolder]


def iterate(job: TrainingJob, system: System, how: Rounds, output: Path) -> ModelFolder:
    """The model after the last round that was kept. Earlier ones are left in `output/rounds`, from 0."""
    assert how.rounds
    real, held_out = zip(*(task.split(CHECKED_CONTEXTS // len(job.real)) for task in job.real), strict=True)
    job, checked = replace(job, real=real), [source for task in held_out for source in task.sources]
    models = _initial(job, system, how)
    ranker = _joined(models)  # it has seen real pairs only
    lowest = parroting(job.part("check 0", 1), models[FORWARD], checked)
    for number in range(1, how.rounds + 1):
        if not ((earlier := output / "rounds" / str(number - 1)) / CONFIG).exists():
            replace(_joined(models), system=system.name, signature="").copy(earlier)
        trained = _round(job, number, (1 - how.initial) / how.rounds, models, ranker, how)
        share = parroting(job.part(f"check {number}", 1), trained[FORWARD], checked)
        rise = f"Round {number} raised parroting on held-out contexts from {lowest:.0%} to {share:.0%}"
        if share <= lowest + TOLERANCE:
            models, lowest = trained, min(lowest, share)
        elif how.bare:
            models = trained
            log.warning(f"{rise}. It is kept, because of --bare.")
        else:
            log.warning(f"{rise}, so it is not kept. The model stays as it was before it.")
    return _joined(models)


def parroting(job: TrainingJob, model: ModelFolder, sources: Sequence[str]) -> float:
    """The share of replies that parrot, under plain beam search, which does not rank parrots last."""
    unlimited = replace(job, recipe=replace(job.recipe, minutes=np.inf))
    replies, _ = _write(unlimited, model, FORWARD, sources, BEAM)
    return float(np.mean(list(map(parrots, map(last_turn, sources), replies))))


def _round(
    job: TrainingJob, number: int, share: float, models: Models, ranker: ModelFolder, how: Rounds
) -> Models:
    """The models after a backward and a forward phase, which split this share of the budget."""
    models = dict(models)
    for writing, learning in ((BACKWARD, FORWARD), (FORWARD, BACKWARD)):
        phase = job.part(
            f"round {number} {writing.name.lower()} phase",
            share / 2,
            epochs=how.phase_epochs,
            rate=how.phase_rate,
            backward=float(learning is BACKWARD),
            seed=(job.recipe.seed + number) % 2**32,
        )
        learnt = _phase(replace(phase, start=models[learning]), models[writing], writing, ranker, how)
        models |= dict.fromkeys(Direction if how.shared else [learning], learnt)
    return models


def _initial(job: TrainingJob, system: System, how: Rounds) -> Models:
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
    job: TrainingJob, model: ModelFolder, writing: Direction, ranker: ModelFolder, how: Rounds
) -> ModelFolder:
    """`model` answers real texts, and the job's network learns to recover the texts from the answers."""
    assert job.start
    if (job.folder / CONFIG).exists():
        return ModelFolder.open(job.folder)
    known = job.sentences if writing is BACKWARD else [c for task in job.real for c in task.pairs.contexts]
    order = np.random.default_rng(job.recipe.seed).permutation(len(known))[: how.phase_pairs]
    texts = [known[row] for row in order]
    decoding = replace(SAMPLED if how.sampled else BEAM, seed=job.recipe.seed, no_copy=how.blocked_ngram)
    written, seconds = _write(job, model, writing, texts, decoding)
    texts = texts[: len(written)]
    rows = list(range(len(texts)))
    if how.drop:
        rows = best_ranked(DialogueModel(ranker), writing, texts, written, how.drop)
    if not how.bare:
        rows = [row for row in rows if not parrots(texts[row], written[row])]
        rows = [row for row in rows if not parrots(written[row], texts[row])]
    if len(rows) < 2:  # one to train on, and one to hold out
        log.warning(f"The {job.name} wrote only parroting pairs, so nothing is learnt from it.")
        return job.start
    texts, written = [texts[row] for row in rows], [written[row] for row in rows]
    sources = [MARK + text for text in written] if how.tag else written
    pairs = Pairs(sources, texts) if writing is BACKWARD else Pairs(texts, sources)
    tasks = mixed([Task(pairs, job.recipe.backward, real=False)], job.tasks(), how.real_share)
    minutes = max(job.recipe.minutes - seconds / 60, job.recipe.minutes * (1 - WRITING_SHARE))
    return replace(job, recipe=replace(job.recipe, minutes=minutes)).fit(tasks, job.start.architecture)


def best_ranked(
    ranker: DialogueModel, writing: Direction, texts: Sequence[str], written: Sequence[str], drop: float
) -> list[int]:
    """The rows to keep, less the share `drop` whose text adds least to the likelihood of its answer."""
    gains = ranker.score(writing, texts, written) - ranker.prior(writing.opposite, written)
    # Parroting would gain the most, so a gain is scaled by the share of the answer that is not copied.
    own = [
        np.mean([c not in text.lower() for c in answer]) for text, answer in zip(texts, written, strict=True)
    ]
    order = np.argsort(
        np.minimum(gains, gains * own) / [len(answer) + 1 for answer in written], kind="stable"
    )
    return sorted(order[min(int(drop * len(order)), len(order) - 2) :].tolist())


def _write(
    job: TrainingJob, model: ModelFolder, writing: Direction, texts: Sequence[str], how: Decoding
) -> tuple[list[str], float]:
    """An answer to each text, or to as many as there is time for, and the seconds that took.

    Answers are saved in the job's folder as they come, so a training that goes on writes none again.
    """
    import torch

    respond = writer(DialogueModel(model), how, writing)
    allowed = np.inf if job.recipe.steps else 60 * job.recipe.minutes * WRITING_SHARE
    written: list[str] = []
    seconds = 0.0
    while len(written) < len(texts) and seconds < allowed:
        path = job.folder / f"written-{len(written)}.json"
        if not path.exists():
            started = job.recipe.now()
            asked = texts[len(written) :][: batch_size(SAVED_TOGETHER)]
            answers = best_replies(respond, asked, torch.get_num_threads())
            with replacing(path) as file:
                file.write(json.dumps([answers, job.recipe.now() - started]).encode())
        answers, took = json.loads(path.read_bytes())
        written, seconds = written + answers, seconds + took
        job.report(f"{job.name}, writing", min(1, max(len(written) / len(texts), seconds / allowed)), None)
    return written, seconds
