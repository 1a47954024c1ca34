"""Build the judge from the labels.

    python -m training.judge.rebuild DATA_FOLDER MODEL_FOLDER

MODEL_FOLDER holds the writer whose contexts were labelled, as models/data/bundled does. It gains a graph in
8-bit integers, and the folder judge.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from transformers import AutoModel, AutoTokenizer

from caifeng.models.folder import GRAPH, INT8_GRAPH, ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Encoder, probabilities, writer_features
from caifeng.models.judge_folder import JUDGE, Calibration, JudgeFolder
from caifeng.models.networks.int8 import with_int8
from caifeng.models.vocabulary import Direction
from training.dialogue.corpus import CONTEXTS
from training.judge import encoder
from training.judge.labels import LABELS, is_dev, joined, read_sentences
from training.judge.negatives import large_model_pairs
from training.scorer.sets import some

MIN_SCORE, FLOOR = 0.8, 0.35
TARGETS = {"y": 1, "d": 0.35, "n": 0, "f": 0}  # a doubtful pair should rank above a wrong one
UNTRAINED = ("1", "2", "f")  # the writer's earlier contexts of these keys are not learnt from
GENERIC_SHARE = 0.002  # of the sensible pairs. A context that has more of them would flood an export
GOOD_SHARE = 0.9  # of a language model's contexts, as its scores assume


def weights_of(features, good, weights=None):
    model = LogisticRegression(C=100, max_iter=1000).fit(features, good, weights)
    return [round(float(weight), 5) for weight in (*model.coef_[0], *model.intercept_)]


def with_targets(labelled, features):
    """`known` is what the writer's scores and the sheet's strictness tell. The encoder learns the rest."""
    given = np.hstack([features, pd.get_dummies(labelled.sheet).to_numpy(float) / 2])
    known = LogisticRegression(max_iter=1000).fit(given, labelled.code == "y").decision_function(given)
    sensible, fluent = labelled.code.map(TARGETS), (labelled.code != "f").astype(float)
    return labelled.assign(known=known + 0.4, sensible=sensible, fluent=fluent)  # 0.4 is for the doubtful


def passes(earlier, labelled):
    """The rows of each pass, with its first and last learning rate."""
    written, good, bad = (earlier[earlier.label == label] for label in ("written", "good", "bad"))
    first, wrong = labelled[labelled["round"] < 3], labelled[labelled.code.isin(["f", "n"])]
    start = [some(good, 17_000).assign(sensible=1.0), some(bad, 20_000).assign(sensible=0.0)]
    written = some(written, 6900).sample(frac=1, random_state=0)
    yield [*start, large_model_pairs(written[::3], bad)], 1.5e-4, 6e-5
    yield [first], 1e-4, 1e-5
    yield [first[::2], large_model_pairs(written[1::3], wrong)], 8e-5, 6e-5
    yield [first[1::2], labelled[labelled["round"] >= 3], large_model_pairs(written[2::3], wrong)], 6e-5, 0


def generic_contexts(labelled):
    shares = labelled[labelled.code == "y"].context.value_counts(normalize=True)
    return sorted(shares[shares > GENERIC_SHARE].index)


def calibrated(folder, dev, features, written):
    """Fit the scores on pairs that the encoder has not seen, as it reads them in 8 bits."""
    reader, good = Encoder(folder), (dev.code == "y").to_numpy()
    both = np.hstack([features, reader.outputs(dev.context.tolist(), dev.text.tolist())])
    large = large_model_pairs(some(written, 1000), dev[dev.code.isin(["f", "n"])])
    outputs = reader.outputs(large.context.tolist(), large.text.tolist())
    calibration = Calibration(
        rough=weights_of(features, good),
        full=weights_of(both, good),
        fluent=weights_of(outputs, large.written, np.where(large.written, GOOD_SHARE, 1 - GOOD_SHARE)),
        floor=FLOOR,
    )
    print(f"AUC {roc_auc_score(good, probabilities(both, calibration.full)):.3f} on {len(dev):,} pairs")
    return calibration


def rebuild(sentences, model, start=encoder.START, labels=LABELS, contexts=CONTEXTS):
    (model / INT8_GRAPH).write_bytes(with_int8((model / GRAPH).read_bytes()))
    earlier, labelled = joined(contexts, sentences), joined(labels, sentences)
    writer, written = DialogueModel.quick(ModelFolder.open(model)), labelled.context.tolist()
    features = writer_features(written, writer.score(Direction.BACKWARD, labelled.text.tolist(), written))
    labelled = with_targets(labelled, features)
    dev, unseen = is_dev(labelled), earlier.key.str.startswith(UNTRAINED)

    texts = [*some(earlier, 40_000).context, *some(earlier.drop_duplicates("key"), 70_000).text]
    tokenizer, pieces = encoder.cut_tokenizer(AutoTokenizer.from_pretrained(start).backend_tokenizer, texts)
    network = encoder.CrossEncoder(AutoModel.from_pretrained(start), pieces)
    for seed, (rows, rate, last_rate) in enumerate(passes(earlier[~unseen], labelled[~dev])):
        encoder.fit(network, tokenizer, pd.concat(rows), rate, last_rate, seed)
    encoder.save(network, tokenizer, model / JUDGE)

    written = earlier[unseen & (earlier.label == "written")]
    calibration = calibrated(model / JUDGE, labelled[dev], features[dev], written)
    JudgeFolder.finish(model / JUDGE, MIN_SCORE, replace(calibration, generic=generic_contexts(labelled)))


if __name__ == "__main__":
    rebuild(read_sentences(Path(sys.argv[1])), Path(sys.argv[2]))
