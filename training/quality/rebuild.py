"""Train the bundled quality classifier, and report on the development rows.

python -m training.quality.rebuild WORK
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import save
from sklearn.metrics import roc_auc_score

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.quality import Quality
from caifeng.filters.quality.filter import FORMAT
from caifeng.filters.scorer.folding import fold_letters
from training.quality import corpus, mixture
from training.quality.mixture import CLASSES
from training.scorer.inputs import Inputs, learn_inputs
from training.scorer.job import Job
from training.scorer.student import Lessons, Network, pack, scout_logits, train_network, train_ngrams
from training.scorer.teacher import Depth, ask, tuned_teacher

DEPTH = Depth(layers=10, frozen=3)
SHARES = 0.8, 0.3  # of the network and the n-grams


def folded(rows: pd.DataFrame) -> CodePoints:
    return fold_letters(pa.array(rows.text.tolist()))


def lessons(rows: pd.DataFrame) -> Lessons:
    text = folded(rows)
    return Lessons.of(rows, text, np.zeros(len(text.codes), np.uint8), CLASSES)


def taught(job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """Unlabelled rows, with the answers of a teacher."""
    known = mixture.for_teacher(rows)
    teacher = job.step(
        "teacher", lambda: tuned_teacher(job.encoder, DEPTH, known.text.tolist(), known[CLASSES].to_numpy())
    )
    scouted = rows.assign(logit=scout_logits(lessons(known), folded(rows)))
    return ask(teacher, mixture.for_asking(scouted), CLASSES).assign(weight=1.0)


def distilled(inputs: Inputs, labelled: pd.DataFrame, asked: pd.DataFrame) -> dict[str, np.ndarray]:
    both, network = lessons(pd.concat([labelled, asked])), Network(inputs, FORMAT)
    train_network(network, both, epochs=4, rate=3e-3, hint_weight=1)
    return pack(network, train_ngrams(both, penalty=1), SHARES)


def report(model: Path, dev: pd.DataFrame) -> None:
    quality = Quality(model=model)
    score = quality.score(pa.array(dev.text.tolist()))["score"].to_numpy()
    dev = dev.assign(score=score, kept=score >= quality.threshold, usable=dev.label == "usable")
    for name, part in [("all", dev), *dev.groupby("site")]:
        precision, recall = part[part.kept].usable.mean(), part[part.usable].kept.mean()
        auc = roc_auc_score(part.usable, part.score)
        print(f"{name}: {len(part)} rows, AUC {auc:.3f}, {precision=:.1%}, {recall=:.1%}")


def rebuild(job: Job) -> None:
    rows = job.step("rows", lambda: corpus.read_rows(job.data, job.labels))
    train = rows[~rows.dev & ~rows.site.isin(corpus.TEST_SITES)]
    inputs = job.step("inputs", lambda: learn_inputs(train, folded, job))
    asked = job.step("asked", lambda: taught(job, train)) if job.teacher else train[:0]
    job.output.write_bytes(
        save(job.step("weights", lambda: distilled(inputs, mixture.labelled(train), asked)))
    )
    report(job.output, rows[rows.dev])


if __name__ == "__main__":
    rebuild(Job.from_command_line(FORMAT.bundled, corpus.LABELS))
