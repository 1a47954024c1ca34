"""Does a project's corpus make a chat model better? The same start and budget, spent in four ways."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from caifeng.models.batches import Task, mixed
from caifeng.models.metrics.bootstrap import Estimate, as_dicts
from caifeng.models.metrics.evaluator import Evaluator, differences
from caifeng.models.systems.training import Training
from caifeng.models.train.recipe import Rounds

CONTROL = "real-pairs"
DIST_2_RATIO = "dist_2_ratio"


def trainings(shared: Training, exported: Task) -> dict[str, Training]:
    """By name. The first two need no backward model, so their whole budget goes to replying."""
    control = replace(shared, sentences=(), rounds=Rounds(), recipe=replace(shared.recipe, backward=0))
    return {
        CONTROL: control,
        "with-export": replace(control, real=mixed(control.real, [exported], shared.recipe.sentence_share)),
        "1-round": replace(shared, rounds=replace(shared.rounds, rounds=1)),
        "4-rounds": replace(shared, rounds=replace(shared.rounds, rounds=4)),
    }


def against_control(replies: Mapping[str, Sequence[str]], evaluator: Evaluator) -> dict[str, object]:
    """For each other system, its figures less the control's, and its Dist-2 over the control's."""
    scores = {name: evaluator.score(texts) for name, texts in replies.items()}
    control = scores.pop(CONTROL)
    return {name: as_dicts(differences(own, control) | _ratio(own, control)) for name, own in scores.items()}


def _ratio(own: Mapping[str, Estimate], control: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {DIST_2_RATIO: own["dist_2"] / control["dist_2"]} if control["dist_2"].value else {}
