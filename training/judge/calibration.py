"""Turn a model's verdicts and likelihoods into probabilities, on sentences that it has not learnt from."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import features, fluent_features, probabilities
from caifeng.models.judge_folder import JUDGE, Calibration, JudgeFolder
from caifeng.models.vocabulary import Direction
from training.judge.negatives import large_model_pairs

MIN_SCORE, FLOOR = 0.77, -8.0
STOCK_SHARE = 0.006  # of the pairs, the most that one context should get
GOOD_SHARE = 0.8  # of a language model's contexts, as its scores assume


def calibrate(path, labelled, written):
    """Give the model a judge. `labelled` are its own candidates, and `written` a large model's contexts."""
    model, contexts = DialogueModel.quick(ModelFolder.open(path)), labelled.context.tolist()
    own = features(contexts, model.assess(Direction.BACKWARD, labelled.text.tolist(), contexts))
    small = weights_of(own, labelled.code == "y")
    scored = labelled.assign(score=probabilities(own, small), sensible=labelled.code == "y")
    report(scored)

    large = large_model_pairs(written, labelled[labelled.code.isin(["f", "n"])])
    theirs = fluent_features(model, large.context.tolist(), large.text.tolist())
    fluent = weights_of(theirs, large.written, np.where(large.written, GOOD_SHARE, 1 - GOOD_SHARE))
    calibration = Calibration(small=small, fluent=fluent, stock=stock_contexts(scored))
    JudgeFolder(path / JUDGE, MIN_SCORE, calibration, FLOOR).save()


def weights_of(features, good, weights=None):
    model = LogisticRegression(C=100, max_iter=1000).fit(features, good, weights)
    return [round(float(weight), 5) for weight in (*model.coef_[0], *model.intercept_)]


def stock_contexts(scored):
    """The contexts that pass for too many sentences, each with the share of those that it may keep."""
    passed = scored[scored.score >= MIN_SCORE]
    allowed = max(1, STOCK_SHARE * passed.key.nunique()) / passed.context.value_counts()
    return allowed[allowed < 1].round(3).to_dict()


def report(scored):
    """What MIN_SCORE is chosen by."""
    print(f"AUC {roc_auc_score(scored.sensible, scored.score):.3f} on {len(scored):,} pairs")
    best = scored.sort_values("score").drop_duplicates("key", keep="last")
    for threshold in (0.5, 0.6, 0.7, 0.75, 0.8, 0.85):
        kept = best[best.score >= threshold]
        print(
            f"{threshold}: {kept.sensible.mean():.1%} sensible, {len(kept) / len(best):.1%} of the sentences"
        )
