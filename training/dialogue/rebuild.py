"""Build the bundled writer and its judge from the contexts and the labels.

    python -m training.dialogue.rebuild DATA_FOLDER MODEL_FOLDER

Then copy MODEL_FOLDER to models/data/bundled. After a stop, the same command goes on from its last stage.
"""

import itertools
import sys
from pathlib import Path
from typing import NamedTuple

import torch

from caifeng.atomic import replacing
from caifeng.models.folder import GRAPH, INT8_GRAPH, ModelFolder
from caifeng.models.networks.graph import export_graph
from caifeng.models.networks.int8 import with_int8
from caifeng.models.train.fitting import weights_of
from caifeng.models.vocabulary import Direction
from training.dialogue.corpus import CONTEXTS, LABELS, is_dev, joined, learnt, read_real, read_sentences
from training.dialogue.learning import Learner
from training.dialogue.packing import Group
from training.dialogue.start import START, first_network
from training.judge.calibration import calibrate

FORWARD, BACKWARD = Direction
TARGETS = {"y": 1.0, "d": 0.35, "n": 0.0, "f": 0.0}  # a doubtful pair should rank above a wrong one
WEIGHTS = {"ordinary": 1.0, "written": 1.0, "good": 0.4}  # good contexts often echo the sentence


class Stage(NamedTuple):
    frozen: int  # layers
    groups: dict[str, int]  # how many more are drawn from each set
    rates: tuple[float, float] = (1, 1)  # at its start and end, as shares of the peak


def drawing(*counts):
    return dict(zip(("ordinary", "labelled", "written", "real", "forward", "prior"), counts, strict=True))


STAGES = [
    Stage(0, drawing(7000, 0, 4500, 2000, 800, 250)),
    Stage(3, drawing(13_200, 0, 1200, 2400, 960, 300)),
    Stage(6, drawing(19_500, 0, 1500, 3000, 1200, 375)),
    Stage(6, drawing(61_100, 41_500, 9400, 14_000, 5200, 2150)),
    Stage(6, drawing(12_000, 18_000, 89_000, 22_500, 0, 1450)),
    Stage(6, drawing(74_000, 35_000, 0, 23_700, 0, 2000), (1, 0.02)),
]


def shuffled(rows):
    return rows.sample(frac=1, random_state=0)


def by_sentence(rows):
    groups = rows.assign(weight=rows.label.map(WEIGHTS)).groupby("text", sort=False)
    return [Group(BACKWARD, text, list(own.context), weights=list(own.weight)) for text, own in groups]


def sourceless(contexts, responses):
    """Texts to write from no source, which is how `DialogueModel.prior` asks. A quarter are responses."""
    return [
        Group(BACKWARD, "", contexts[at : at + 3]) if at % 4 else Group(FORWARD, "", responses[at : at + 2])
        for at in range(0, min(len(contexts), len(responses)), 3)
    ]


def sets(contexts, labels, real):
    """The groups of each set, in the order in which they are drawn."""
    contexts, labels = shuffled(learnt(contexts)), learnt(labels)
    beside = contexts.key.isin(contexts[contexts.label == "ordinary"].key)
    written = contexts[contexts.label == "written"]
    labelled = shuffled(labels).sort_values("round", kind="stable").groupby(["round", "text"], sort=False)
    pairs = list(zip(real.context, real.text, strict=True))
    return {
        "ordinary": by_sentence(contexts[beside]),
        "written": by_sentence(contexts[~beside]),
        "labelled": [
            Group(BACKWARD, text, list(rows.context), list(rows.code.map(TARGETS)))
            for (_, text), rows in labelled
        ],
        "real": [
            Group(FORWARD, context, [text]) if at % 4 else Group(BACKWARD, text, [context])
            for at, (context, text) in enumerate(pairs)
        ],
        "forward": [Group(FORWARD, row.context, [row.text]) for row in written[written.curated].itertuples()],
        "prior": sourceless(list(written.context), list(real.text)),
    }


def train(learner, groups, stages, checkpoint):
    done, streams = 0, {name: itertools.cycle(some) for name, some in groups.items()}
    if checkpoint.exists():
        done, state = torch.load(checkpoint)
        learner.restore(state)
    for number, stage in enumerate(stages, 1):
        drawn = [
            one for name, count in stage.groups.items() for one in itertools.islice(streams[name], count)
        ]
        if number > done:
            learner.network.freeze(stage.frozen)
            learner.learn(drawn, stage.rates)
            with replacing(checkpoint) as file:
                torch.save((number, learner.state()), file)


def save(network, shape, vocabulary, history, path):
    graph = export_graph("transformer", shape)
    model = ModelFolder(path, shape, vocabulary, [history])
    model.save(weights_of(network), {GRAPH: graph, INT8_GRAPH: with_int8(graph)}, packed=True)


def history_of(start, stages, steps, seconds):
    drawn = sum(sum(stage.groups.values()) for stage in stages)
    forward = sum(0.75 * stage.groups["real"] + stage.groups["forward"] for stage in stages)
    recipe = {"start": str(start), "backward": round(1 - forward / drawn, 2)}
    return {
        "part": "",
        "pairs": drawn,
        "recipe": recipe,
        "reached": {"steps": steps, "seconds": round(seconds)},
    }


def held_out(contexts, labels):
    """For `calibrate`: the last round's labels of DEV sentences, and a written context for some of those."""
    labels = labels[is_dev(labels) & (labels["round"] == labels["round"].max())]
    return labels, shuffled(contexts[is_dev(contexts)]).drop_duplicates(["key", "label"])


def rebuild(contexts, labels, real, path, start=START, stages=STAGES):
    path.mkdir(parents=True, exist_ok=True)
    vocabulary, checkpoint = ModelFolder.open().vocabulary, path / "checkpoint.pt"
    network, shape = first_network(vocabulary, start)
    learner = Learner(network, vocabulary)
    train(learner, sets(contexts, labels, real), stages, checkpoint)
    save(learner.average, shape, vocabulary, history_of(start, stages, learner.steps, learner.seconds), path)
    calibrate(path, *held_out(contexts, labels))
    checkpoint.unlink()


if __name__ == "__main__":
    data, folder = map(Path, sys.argv[1:])
    sentences = read_sentences(data)
    rebuild(joined(CONTEXTS, sentences), joined(LABELS, sentences), read_real(data), folder)
