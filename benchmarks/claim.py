"""Test the claim of Su et al. (2020): back-translation makes replies more diverse, and no less relevant.

python benchmarks/claim.py DATA_FOLDER WORK_FOLDER

The forward model is scored before and after rounds of back-translation, beside a control that took as many
steps, at the same rates, on real pairs alone. Repeat the command to go on after a stop.
"""

import argparse
import json
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from caifeng.models.folder import ModelFolder
from caifeng.models.framing import Framing
from caifeng.models.metrics.bootstrap import Estimate
from caifeng.models.metrics.evaluator import LABELS, Evaluator, differences
from caifeng.models.systems.beams import STANDARD
from caifeng.models.systems.training import Training
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.pipeline import curate
from caifeng.pipeline.cli.terminal import Bars
from caifeng.pipeline.dialogue.preparing import real_task
from caifeng.pipeline.dialogue.test_set import TestSet
from caifeng.pipeline.dialogue.training import reporting
from caifeng.pipeline.dialogue.under_test import SystemUnderTest
from caifeng.pipeline.readers import read_pairs

ROUNDS = Rounds(rounds=4, initial=0, phase_pairs=1500)
KINDS = {"comments": "comment", "sayings": "saying", "highlights": "highlight"}
SETS = ("forum-valid", "lccc-eval")
UNLIMITED = 10**9  # steps: a phase ends with its epochs, however busy the machine is


def sample(table: pa.Table, size: int) -> pa.Table:
    return table.take(np.random.default_rng(0).permutation(len(table))[:size])


def sentences(data: Path, rows: int) -> list[str]:
    """What the stages keep of a sample of the whole corpus."""
    tables = []
    for name, kind in KINDS.items():
        table = pq.read_table(data / "corpus" / f"{name}.parquet", columns=["text", "likes"])
        tables.append(table.append_column("kind", pa.repeat(kind, len(table))))
    return (
        curate(sample(pa.concat_tables(tables, promote_options="permissive"), rows)).kept["text"].to_pylist()
    )


def trained(training: Training, work: Path) -> dict[str, ModelFolder]:
    how = training.rounds
    with reporting(Bars()) as report:
        last = training.run(work / "rounds", report)
        after = [ModelFolder.open(last.path / "rounds" / str(n)) for n in range(how.rounds)] + [last]
        controls = after[:1]
        for number in range(1, how.rounds + 1):
            phases = [e for e in after[number].history if e.get("part") == f"round {number} backward phase"]
            if not phases:  # the round was not kept
                controls.append(controls[-1])
                continue
            steps, start = phases[-1]["reached"]["steps"], controls[-1].path
            recipe = replace(
                training.recipe, start=start, steps=steps, rate=how.phase_rate, backward=0, seed=number
            )
            control = Training(real=training.real, recipe=recipe)
            controls.append(control.run(work / f"control-{number}", report))
    models = {"before": after[0]}
    for number in sorted({1, how.rounds}):
        models |= {f"control {number}": controls[number], f"round {number}": after[number]}
    return models


def cell(figure: Estimate, sign: str) -> str:
    return "{} ({} to {})".format(*(f"{number:{sign}.3f}" for number in (figure.value, *figure.interval)))


def print_table(corner: str, rows: dict, sign: str = "") -> None:
    keys = list(next(iter(rows.values())))
    print(f"\n| {corner} | {' | '.join(LABELS.get(key, key) for key in keys)} |")
    print("| --- " * (len(keys) + 1) + "|")
    for name, figures in rows.items():
        cells = (cell(figure, sign) for figure in figures.values())
        print(f"| {name} | {' | '.join(cells)} |")


def score(
    name: str, test_set: TestSet, models: dict[str, ModelFolder], training: Training, work: Path
) -> None:
    evaluator = Evaluator(*test_set.pairs, training.real[0].pairs)
    replies = {
        key: test_set.replies(SystemUnderTest(m, STANDARD, STANDARD.decoding), Bars())
        for key, m in models.items()
    }
    replies["references"] = test_set.pairs.responses
    (work / f"{name}.json").write_text(
        json.dumps({"contexts": test_set.pairs.contexts} | replies, ensure_ascii=False, indent=1), "utf-8"
    )
    scores = {key: evaluator.score(texts) for key, texts in replies.items()}
    print_table(name, scores)
    matched = {
        key: (scores[key], scores[key.replace("round", "control")]) for key in scores if "round" in key
    }
    print_table("less its control", {key: differences(*both) for key, both in matched.items()}, "+")
    print_table(
        "times its control", {key: {"dist_2": a["dist_2"] / b["dist_2"]} for key, (a, b) in matched.items()}
    )
    print(f"\n{evaluator.signature}\n{evaluator.discriminator.check}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="The folder that holds corpus/ and dialogue/.")
    parser.add_argument("work", type=Path, help="The folder for the models and their replies.")
    parser.add_argument("--start", type=Path, default=Path("bundled"), help="The model before round 1.")
    parser.add_argument("--pairs", type=int, default=100_000, help="Rows drawn from forum-train.")
    parser.add_argument("--rows", type=int, default=40_000, help="Raw rows drawn from the corpus.")
    parser.add_argument("--items", type=int, default=1000, help="Pairs scored of each set.")
    parser.add_argument("--step-tokens", type=int, default=2048, help="Tokens in one update.")
    for one in fields(Rounds):
        if one.name != "initial":
            value_type, *_ = get_args(one.type) or [one.type]  # of `int | None`, the int
            kind = {"action": "store_true"} if value_type is bool else {"type": value_type}
            parser.add_argument(f"--{one.name.replace('_', '-')}", help=one.metadata["help"], **kind)
    parser.set_defaults(**asdict(ROUNDS))
    args = parser.parse_args()

    forum = sample(read_pairs([args.data / "dialogue/forum-train.parquet"]), args.pairs)
    training = Training(
        real=[real_task(forum, Framing())],
        sentences=sentences(args.data, args.rows),
        recipe=Recipe(start=args.start, steps=UNLIMITED, step_tokens=args.step_tokens),
        rounds=Rounds(**{one.name: getattr(args, one.name) for one in fields(Rounds)}),
    )
    print(f"{len(training.real[0]):,} pairs, {len(training.sentences):,} sentences, {training.rounds}")
    models = trained(training, args.work)
    for name in SETS:
        score(
            name,
            TestSet.read([args.data / f"dialogue/{name}.parquet"], args.items),
            models,
            training,
            args.work,
        )


if __name__ == "__main__":
    main()
