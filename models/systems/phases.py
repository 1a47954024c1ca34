"""One phase of back-translation: one direction writes pairs, and the other learns the best of them."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from caifeng.atomic import replacing
from caifeng.models.batches import Pairs, Task, mixed
from caifeng.models.folder import CONFIG, ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Judge
from caifeng.models.inference.runtime import batch_size
from caifeng.models.parroting import parrots
from caifeng.models.systems.checks import judged
from caifeng.models.systems.system import best_replies, writer
from caifeng.models.train.job import TrainingJob
from caifeng.models.train.recipe import Rounds
from caifeng.models.vocabulary import MARK, Direction

log = logging.getLogger(__name__)

SAMPLED = replace(BEAM, method="sample", candidates=1, top_k=10, temperature=1.0)  # Edunov et al. 2018
SAVED_TOGETHER = 512  # sources
WRITING_SHARE = 0.6  # of a phase's minutes, at most
MIN_PAIRS = 2  # one to train on, and one to hold out


class Answers(NamedTuple):
    texts: list[str]
    scores: list[float]  # empty if there was no judge
    seconds: float


def phase(job: TrainingJob, model: ModelFolder, writing: Direction, judge: Judge, how: Rounds) -> ModelFolder:
    """`model` answers real texts, and the job's network learns to recover the texts from the answers."""
    assert job.start
    if (job.folder / CONFIG).exists():
        return ModelFolder.open(job.folder)
    backward = writing is Direction.BACKWARD
    known = job.sentences if backward else [context for task in job.real for context in task.pairs.contexts]
    order = np.random.default_rng(job.recipe.seed).permutation(len(known))[: how.phase_pairs]
    texts = [known[row] for row in order]
    decoding = replace(SAMPLED if how.sampled else BEAM, seed=job.recipe.seed, no_copy=how.blocked_ngram)
    answers = answer(job, model, writing, texts, decoding, judge if how.dropped_share else None)
    if len(rows := kept_rows(texts, answers, how)) < MIN_PAIRS:
        log.warning(f"The {job.name} wrote only parroting pairs, so nothing is learnt from it.")
        return job.start
    texts, written = [texts[row] for row in rows], [answers.texts[row] for row in rows]
    sources = [MARK + text for text in written] if how.tag else written
    pairs = Pairs(sources, texts) if backward else Pairs(texts, sources)
    tasks = mixed([Task(pairs, job.recipe.backward, real=False)], job.tasks(), how.real_share)
    minutes = max(job.recipe.minutes - answers.seconds / 60, job.recipe.minutes * (1 - WRITING_SHARE))
    return replace(job, recipe=replace(job.recipe, minutes=minutes)).fit(tasks, job.start.architecture)


def kept_rows(texts: Sequence[str], answers: Answers, how: Rounds) -> list[int]:
    """Parroting pairs go first, since the judge may like them. Then the lowest scored go."""
    rows = [
        row
        for row, (text, written) in enumerate(zip(texts, answers.texts, strict=False))
        if how.bare or not (parrots(text, written) or parrots(written, text))
    ]
    if not how.dropped_share:
        return rows
    count = max(MIN_PAIRS, len(rows) - int(how.dropped_share * len(rows)))
    return sorted(sorted(rows, key=answers.scores.__getitem__, reverse=True)[:count])


def answer(
    job: TrainingJob,
    model: ModelFolder,
    writing: Direction,
    texts: Sequence[str],
    how: Decoding,
    judge: Judge | None,
) -> Answers:
    """An answer to each text, or to as many as there is time for.

    Answers are saved in the job's folder as they come, so a training that goes on writes none again.
    """
    import torch

    respond, workers = writer(DialogueModel.quick(model), how, writing), torch.get_num_threads()
    allowed = np.inf if job.recipe.steps else 60 * job.recipe.minutes * WRITING_SHARE
    done = Answers([], [], 0.0)
    while len(done.texts) < len(texts) and done.seconds < allowed:
        path = job.folder / f"answers-{len(done.texts)}.json"
        if not path.exists():
            started = job.recipe.now()
            asked = texts[len(done.texts) :][: batch_size(SAVED_TOGETHER)]
            written = best_replies(respond, asked, workers)
            scores = judged(judge, writing, list(map(last_turn, asked)), written, workers) if judge else []
            with replacing(path) as file:
                file.write(json.dumps([written, scores, job.recipe.now() - started]).encode())
        written, scores, seconds = json.loads(path.read_bytes())
        done = Answers(done.texts + written, done.scores + scores, done.seconds + seconds)
        share = max(len(done.texts) / len(texts), done.seconds / allowed)
        job.report(f"{job.name}, writing", min(1, share), None)
    return done
