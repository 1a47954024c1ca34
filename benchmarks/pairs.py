"""Measure the pairs that default settings make, and draw a blind sample of them to label.

    python benchmarks/pairs.py SENTENCES REAL.parquet FOLDER [--peer "PYTHON -m caifeng"]

SENTENCES holds curated sentences of all three kinds that the models never saw, as
training/judge/held_out.py writes them. REAL holds real pairs. --peer is another version, to compare.

FOLDER gets blind.txt, in which pseudo, real and mismatched pairs are shuffled. Label it by
training/judge/RULE.md into FOLDER/codes.txt, as lines of `number code`, and run the command again.
"""

import argparse
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from sheets import ask_for_codes, shuffled
from timing import CAIFENG, timed

from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.metrics.likelihood import CONTEXT_CHARS

LABELLED = {"caifeng": 400, "weak": 400, "peer": 200}  # at most. Weak pairs score under the default
THRESHOLDS = [0.5, 0.6, 0.7]
CONTROLS = 150  # real pairs, and as many mismatched ones
SIDES = ["context", "response"]


def made(name: str, command: list[str], sentences: pd.DataFrame, folder: Path) -> tuple[pd.DataFrame, float]:
    """The pairs, and the CPU seconds that they took. A second run reads both from the folder."""
    given, pairs, seconds = (folder / f"{name}{end}" for end in ("-given.parquet", ".parquet", ".seconds"))
    if not seconds.exists():
        sentences[["text"]].to_parquet(given, index=False)
        seconds.write_text(str(timed([*command, given.name, "-o", pairs.name], folder).cpu))
    rows = pd.read_parquet(pairs)[[*SIDES, "score"]].merge(sentences, left_on="response", right_on="text")
    return rows.assign(group=name), float(seconds.read_text())


def copied(context: str, response: str) -> float:
    return np.mean([context[at : at + 2] in response.lower() for at in range(len(context) - 1)])


def blind(pairs: dict[str, pd.DataFrame], real: pd.DataFrame) -> pd.DataFrame:
    groups = [rows.sample(frac=1, random_state=0)[: LABELLED[name]] for name, rows in pairs.items()]
    real = real[real.context.str.len().isin(CONTEXT_CHARS) & real.response.str.len().between(10, 30)]
    real, strangers = (real.sample(2 * CONTROLS, random_state=0)[at::2] for at in range(2))
    others = pairs["weak"].drop(groups[1].index).sample(CONTROLS, random_state=0)
    groups += [
        real.assign(group="real", kind="forum"),
        others.assign(group="mismatched", context=strangers.context.to_numpy()),
    ]
    return shuffled(pd.concat(groups))


def describe(name: str, pairs: pd.DataFrame, sentences: pd.DataFrame, seconds: float) -> None:
    print(f"\n{name}: {len(sentences) / seconds:.0f} sentences a CPU second")
    print(f"kept as pairs: {len(pairs) / len(sentences):.1%}")
    print((pairs.kind.value_counts() / sentences.kind.value_counts()).round(3).to_dict())
    print(f"distinct contexts: {pairs.context.nunique() / len(pairs):.1%}")
    print(f"commonest context: {pairs.context.value_counts(normalize=True).max():.2%}")
    print(f"over half copied: {np.mean([copied(*pair) > 0.5 for pair in pairs[SIDES].to_numpy()]):.1%}")


def by_threshold(
    pairs: pd.DataFrame, sheet: pd.DataFrame, sentences: pd.DataFrame, thresholds: list[float]
) -> None:
    """Each labelled pair stands for as many as its group was sampled from."""
    labelled, strong = sheet[sheet.group.isin(["caifeng", "weak"])], (pairs.score >= thresholds[-1]).sum()
    weights = pd.Series({"caifeng": strong, "weak": len(pairs) - strong}) / labelled.group.value_counts()
    for threshold in thresholds:
        rows, kept = labelled[labelled.score >= threshold], pairs[pairs.score >= threshold]
        sensible, doubtful = (np.average(rows.code == code, weights=rows.group.map(weights)) for code in "yd")
        kinds = (kept.kind.value_counts() / sentences.kind.value_counts()).round(3).to_dict()
        print(f"{threshold}: {sensible=:.1%}, {doubtful=:.1%}, {len(kept) / len(sentences):.1%} kept {kinds}")


def main(args: argparse.Namespace) -> None:
    folder = args.folder
    folder.mkdir(parents=True, exist_ok=True)
    sentences = pd.read_parquet(args.sentences, columns=["text", "kind"])
    command = [*CAIFENG, "backtranslate", "--min-score", str(THRESHOLDS[0])]
    ours, our_seconds = made("caifeng", command, sentences, folder)
    default = JudgeFolder.of().min_score
    pairs = {"caifeng": ours[ours.score >= default], "weak": ours[ours.score < default].assign(group="weak")}
    seconds = {"caifeng": our_seconds}
    if args.peer:
        command = [*shlex.split(args.peer), "backtranslate"]
        pairs["peer"], seconds["peer"] = made("peer", command, sentences, folder)
    for name in seconds:
        describe(name, pairs[name], sentences, seconds[name])

    sheet = blind(pairs, pd.read_parquet(args.real))
    if (codes := ask_for_codes(folder, sheet.context + " → " + sheet.response)) is None:
        return
    sheet["code"] = codes
    for groups in (sheet.group, [sheet.group, sheet.kind]):
        print(pd.crosstab(groups, sheet.code, normalize="index").round(3))
    by_threshold(ours, sheet, sentences, [*THRESHOLDS, default])
    for name in seconds:
        sensible = sheet.code[sheet.group == name].eq("y").mean()
        print(f"{name}: {len(pairs[name]) * sensible / seconds[name]:.1f} sensible pairs a CPU second")
    print(sheet.query("group == 'caifeng'").head(8)[["kind", *SIDES, "code"]].to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for path in ("sentences", "real", "folder"):
        parser.add_argument(path, type=Path)
    parser.add_argument("--peer")
    main(parser.parse_args())
