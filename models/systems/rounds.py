"""Iterative back-translation (Su et al. 2020): each direction writes pairs for the other to learn."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from caifeng.models.folder import CONFIG, ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import BEAM
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.systems.checks import Check
from caifeng.models.systems.phases import answer, phase
from caifeng.models.systems.system import System
from caifeng.models.train.job import TrainingJob
from caifeng.models.train.recipe import Rounds
from caifeng.models.vocabulary import Direction

log = logging.getLogger(__name__)

FORWARD, BACKWARD = Direction
CHECKED_CONTEXTS = 200  # held out of the real pairs

Models = dict[Direction, ModelFolder]


def iterate(job: TrainingJob, system: System, how: Rounds, output: Path) -> ModelFolder:
    """The model after the last round that was kept. Earlier ones are left in `output/rounds`, from 0."""
    assert how.rounds
    real, held_out = zip(*(task.split(CHECKED_CONTEXTS // len(job.real)) for task in job.real), strict=True)
    job, checked = replace(job, real=real), [source for task in held_out for source in task.sources]
    models, judge = _initial(job, system, how), Judge(JudgeFolder.of())
    best = _check(job.part("check 0", 1), models[FORWARD], checked, judge)
    for number in range(1, how.rounds + 1):
        if not ((earlier := output / "rounds" / str(number - 1)) / CONFIG).exists():
            replace(_joined(models), system=system.name, signature="").copy(earlier)
        trained = _round(job, number, (1 - how.initial) / how.rounds, models, judge, how)
        check = _check(job.part(f"check {number}", 1), trained[FORWARD], checked, judge)
        if not (fault := check.fault(best)):
            models, best = trained, best.best_with(check)
        elif how.bare:
            models = trained
            log.warning(f"Round {number} {fault}. It is kept, because of --bare.")
        else:
            log.warning(f"Round {number} {fault}, so it is not kept. The model stays as it was before it.")
    return _joined(models)


def _check(job: TrainingJob, model: ModelFolder, sources: Sequence[str], judge: Judge) -> Check:
    """It uses plain beam search, which does not rank parrots last."""
    unlimited = replace(job, recipe=replace(job.recipe, minutes=np.inf))
    replies = answer(unlimited, model, FORWARD, sources, BEAM, judge)
    return Check.of(list(map(last_turn, sources)), replies.texts, replies.scores)


def _round(job: TrainingJob, number: int, share: float, models: Models, judge: Judge, how: Rounds) -> Models:
    """The models after a backward and a forward phase, which split this share of the budget."""
    models = dict(models)
    for writing, learning in ((BACKWARD, FORWARD), (FORWARD, BACKWARD)):
        part = job.part(
            f"round {number} {writing.name.lower()} phase",
            share / 2,
            epochs=how.phase_epochs,
            rate=how.phase_rate,
            backward=float(learning is BACKWARD),
            seed=(job.recipe.seed + number) % 2**32,
        )
        learnt = phase(replace(part, start=models[learning]), models[writing], writing, judge, how)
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
