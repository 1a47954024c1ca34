"""Train the bundled toxicity classifier from the real data, and report on the development rows.

python training/toxicity/rebuild.py WORK_FOLDER [OUTPUT]

The teacher's labels are kept in WORK_FOLDER, so a second run only trains the student.
"""

import sys
from pathlib import Path

import corpus
import mixture
import numpy as np
import pandas as pd
import pyarrow as pa
import student
import teacher
from safetensors.numpy import save
from sklearn.metrics import f1_score, roc_auc_score

from caifeng.filters.toxicity import Toxicity, lexicon
from caifeng.filters.toxicity.classifier import WEIGHTS
from caifeng.filters.toxicity.folding import fold

EPOCHS = 4
PENALTY = 0.5
NETWORK_SHARE = 0.55
SHIFT = 0.8  # log-odds; moves the cut chosen on the development rows to a score of 0.5


def mined() -> pd.DataFrame:
    """The rows with the present classifier's opinion, which only picks the ones worth learning from."""
    rows = corpus.rows()
    text, _ = fold(pa.array(rows.text.tolist()))
    tags, insults = lexicon.bundled().find(text)
    return rows.assign(
        logit=Toxicity().classifier.logits(text, tags) - SHIFT, insult=np.asarray(insults.is_valid())
    )


def taught(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    if not path.exists():
        asked = mixture.doubtful(rows)
        asked[["own", "other"]] = teacher.logits(teacher.train(mixture.for_teacher(rows)), asked)
        asked.to_parquet(path)
    return pd.read_parquet(path)


def report(toxicity: Toxicity, dev: pd.DataFrame) -> None:
    dev = dev.assign(score=toxicity.score(pa.array(dev.text.tolist()))["score"].to_numpy())
    dev["said"] = dev.score > toxicity.threshold
    sure = dev[dev.label.isin([0, 1])]
    parts = {
        "cold-dev, its own labels": dev[dev.set == "cold-dev"].assign(label=dev.given),
        "COLD and SWSR, our labels": sure[sure.given.notna()],
        "chosen rows": sure[sure.given.isna() & (sure.draw == "chosen")],
        "random comments": sure[sure.draw == "random"],
    }
    for name, part in parts.items():
        dropped, caught = part.groupby("label").said.mean()
        auc, f1 = roc_auc_score(part.label, part.score), f1_score(part.label, part.said, average="macro")
        print(f"{name}: {len(part)} rows, AUC {auc:.3f}, macro-F1 {f1:.3f}, {caught=:.1%}, {dropped=:.1%}")
    for name in corpus.LITERATURE:
        print(f"{name}: dropped={dev[dev.set == name].said.mean():.2%}")


def main(work: Path, output: Path = WEIGHTS) -> None:
    work.mkdir(parents=True, exist_ok=True)
    rows = mined()
    lessons = mixture.for_student(rows, taught(rows, work / "taught.parquet"))
    network, ngrams = student.train_network(lessons, EPOCHS), student.train_ngrams(lessons, PENALTY)
    output.write_bytes(save(student.pack(network, ngrams, NETWORK_SHARE, SHIFT)))
    report(Toxicity(model=output), rows[rows.dev])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
