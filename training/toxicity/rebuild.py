"""Train the bundled toxicity classifier from the real data, and report on the development rows.

python training/toxicity/rebuild.py [OUTPUT]
"""

import sys
from pathlib import Path

import corpus
import halves
import mixture
import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors.numpy import save
from scipy.special import logit
from sklearn.metrics import f1_score, roc_auc_score

from caifeng.filters.toxicity import Toxicity, lexicon
from caifeng.filters.toxicity.classifier import WEIGHTS
from caifeng.filters.toxicity.retrain import ngram_matrix

EPOCHS = 4
PENALTY = 0.5
NETWORK_SHARE = 0.5
# A score of 0.5 is set as low as loses at most these shares of the development rows.
MOST_LOST = {"draw == 'random' and label == 0": 0.02, "set == 'sayings'": 0.008, "set == 'highlights'": 0.008}


def mined() -> pd.DataFrame:
    """The rows, with whether each holds a listed insult, and the log-odds that the scout gives it."""
    rows = corpus.rows()
    rows = rows.assign(insult=np.asarray(lexicon.bundled().find(halves.folded(rows))[1].is_valid()))
    weights, bias = halves.train_ngrams(mixture.for_scout(rows), PENALTY)
    parts = (rows[at : at + 100_000] for at in range(0, len(rows), 100_000))
    return rows.assign(
        logit=np.concatenate([ngram_matrix(halves.folded(part)) @ weights for part in parts]) + bias
    )


def scored(model: Path, rows: pd.DataFrame) -> pd.DataFrame:
    toxicity = Toxicity(model=model)
    score = toxicity.score(pa.array(rows.text.tolist()))["score"].to_numpy()
    return rows.assign(score=score, said=score > toxicity.threshold)


def report(dev: pd.DataFrame) -> None:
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


def main(output: Path = WEIGHTS) -> None:
    rows = mined()
    lessons = mixture.for_classifier(rows)
    network, ngrams = halves.train_network(lessons, EPOCHS), halves.train_ngrams(lessons, PENALTY)
    output.write_bytes(save(halves.pack(network, ngrams, NETWORK_SHARE, 0)))
    dev = scored(output, rows[rows.dev])
    cut = max(dev.query(part).score.quantile(1 - share) for part, share in MOST_LOST.items())
    output.write_bytes(save(halves.pack(network, ngrams, NETWORK_SHARE, -logit(cut))))
    report(scored(output, dev))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
