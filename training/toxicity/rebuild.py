"""Train the bundled toxicity classifier, and report on the development rows.

python -m training.toxicity.rebuild WORK --no-teacher
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import save
from scipy.special import logit
from sklearn.metrics import f1_score, roc_auc_score

from caifeng.filters.codepoints import CodePoints
from caifeng.filters.scorer.classifier import PIECE
from caifeng.filters.scorer.folding import fold
from caifeng.filters.toxicity import Toxicity, lexicon
from caifeng.filters.toxicity.filter import FORMAT
from training.scorer.inputs import Inputs, learn_inputs
from training.scorer.job import Job
from training.scorer.student import Lessons, Network, pack, scout_logits, train_network, train_ngrams
from training.scorer.teacher import Depth, ask, tuned_teacher
from training.toxicity import corpus, mixture

DEPTH = Depth(layers=12, frozen=6)
SHARES = 0.6, 0.4  # of the network and the n-grams
# A score of 0.5 is set as low as loses at most these shares of the development rows.
MOST_LOST = {
    "draw == 'random' and label == 0": 0.012,
    "set == 'sayings'": 0.008,
    "set == 'highlights'": 0.008,
}


def folded(rows: pd.DataFrame) -> CodePoints:
    return fold(pa.array(rows.text.str[:PIECE].tolist()))[0]


def lessons(rows: pd.DataFrame) -> Lessons:
    text = folded(rows)
    return Lessons.of(
        rows.assign(harmless=1 - rows.label), text, lexicon.bundled().find(text)[0], ["harmless"]
    )


def scouted(job: Job) -> pd.DataFrame:
    """The rows, with whether each holds a listed insult, and the log-odds that the scout gives it."""
    rows = corpus.read_rows(job.data, job.labels)
    text = folded(rows)
    rows["insult"] = np.asarray(lexicon.bundled().find(text)[1].is_valid())
    return rows.assign(logit=scout_logits(lessons(mixture.for_scout(rows)), text))


def taught(job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """Hard cases, with the answers of a teacher."""
    known = mixture.for_teacher(rows)
    targets = np.column_stack([1 - known.label, known.label])
    teacher = job.step("teacher", lambda: tuned_teacher(job.encoder, DEPTH, known.text.tolist(), targets))
    return ask(teacher, mixture.for_asking(rows), ["harmless", "label"]).assign(weight=1.0)


def distilled(inputs: Inputs, rows: pd.DataFrame) -> dict[str, np.ndarray]:
    mixed, network = lessons(rows), Network(inputs, FORMAT)
    train_network(network, mixed, epochs=3, rate=3e-3, hint_weight=1)
    return pack(network, train_ngrams(mixed, penalty=0.5), SHARES)


def scored(model: Path, rows: pd.DataFrame) -> pd.DataFrame:
    toxicity = Toxicity(model=model)
    score = toxicity.score(pa.array(rows.text.tolist()))["score"].to_numpy()
    return rows.assign(score=score, said=score > toxicity.threshold)


def write_centred(weights: dict[str, np.ndarray], dev: pd.DataFrame, path: Path) -> None:
    """Write the weights, with the bias moved to meet `MOST_LOST`."""
    path.write_bytes(save(weights))
    dev = scored(path, dev)
    cut = max(dev.query(part).score.quantile(1 - share) for part, share in MOST_LOST.items())
    path.write_bytes(save(weights | {"bias": (weights["bias"] - logit(cut)).astype(np.float16)}))


def report(dev: pd.DataFrame) -> None:
    sure = dev[dev.label.isin([0, 1])]
    parts = {
        "cold-dev, its own labels": dev[dev.set == "cold-dev"].assign(label=dev.given),
        "COLD and SWSR, our labels": sure[sure.given.notna()],
        "hard rows": sure[sure.given.isna() & (sure.draw != "random")],
        "random comments": sure[sure.draw == "random"],
    }
    for name, part in parts.items():
        dropped, caught = part.groupby("label").said.mean()
        auc, f1 = roc_auc_score(part.label, part.score), f1_score(part.label, part.said, average="macro")
        print(f"{name}: {len(part)} rows, AUC {auc:.3f}, macro-F1 {f1:.3f}, {caught=:.1%}, {dropped=:.1%}")
    for name in corpus.LITERATURE:
        print(f"{name}: dropped={dev[dev.set == name].said.mean():.2%}")


def rebuild(job: Job) -> None:
    rows = job.step("rows", lambda: scouted(job))
    train, dev = rows[~rows.dev], rows[rows.dev]
    inputs = job.step("inputs", lambda: learn_inputs(train, folded, job))
    asked = job.step("asked", lambda: taught(job, train)) if job.teacher else train[:0]
    weights = job.step("weights", lambda: distilled(inputs, mixture.for_classifier(train, asked)))
    write_centred(weights, dev, job.output)
    report(scored(job.output, dev))


if __name__ == "__main__":
    rebuild(Job.from_command_line(FORMAT.bundled, corpus.LABELS))
