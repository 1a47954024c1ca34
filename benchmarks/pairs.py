"""Measure the pairs that default settings make, and draw a blind sample of them to judge.

    python benchmarks/pairs.py SENTENCES REAL.parquet FOLDER

SENTENCES holds curated sentences of all three kinds that the model never saw: the test.parquet of
training/dialogue/corpus.py. REAL holds real pairs. FOLDER gets blind.txt, in which pseudo, real and
mismatched pairs are shuffled. Put the numbers of the good ones in FOLDER/good.txt and run the command again
for their rates.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import CAIFENG

from caifeng.models.metrics.likelihood import CONTEXT_CHARS

SENTENCES, JUDGED = 10_000, 200
SIDES = ["context", "response"]


def made(sentences: pd.DataFrame, folder: Path) -> pd.DataFrame:
    given, pairs = folder / "sentences.parquet", folder / "pairs.parquet"
    if not pairs.exists():
        sentences[["text"]].to_parquet(given, index=False)
        subprocess.run([*CAIFENG, "backtranslate", given, "-o", pairs], check=True)
    return pd.read_parquet(pairs)[SIDES].merge(sentences, left_on="response", right_on="text")


def copied(context: str, response: str) -> float:
    return np.mean([context[at : at + 2] in response.lower() for at in range(len(context) - 1)])


def blind(pairs: pd.DataFrame, real: pd.DataFrame) -> pd.DataFrame:
    pseudo, others = np.split(pairs.sample(2 * JUDGED, random_state=0).index, 2)
    real = real[real.context.str.len().isin(CONTEXT_CHARS) & real.response.str.len().between(10, 30)]
    real, strangers = (real.sample(2 * JUDGED, random_state=0)[at::2] for at in range(2))
    groups = [
        pairs.loc[pseudo].assign(group="pseudo"),
        real.assign(group="real", kind="forum"),
        pairs.loc[others].assign(group="mismatched", context=strangers.context.to_numpy()),
    ]
    return pd.concat(groups).sample(frac=1, random_state=0).reset_index(drop=True)


def main(export: Path, real: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = pd.read_parquet(export, columns=["text", "kind"])
    sentences = rows.groupby("kind").sample(-(-SENTENCES // 3), random_state=0)
    pairs = made(sentences.sample(SENTENCES, random_state=0), folder)
    print(f"kept as pairs: {len(pairs) / SENTENCES:.1%}")
    print(f"distinct contexts: {pairs.context.nunique() / len(pairs):.1%}")
    print(f"commonest context: {pairs.context.value_counts(normalize=True).max():.2%}")
    print(f"over half copied: {np.mean([copied(*pair) > 0.5 for pair in pairs[SIDES].to_numpy()]):.1%}")

    sheet = blind(pairs, pd.read_parquet(real))
    lines = (f"{row.Index} {row.context} → {row.response}\n" for row in sheet.itertuples())
    (folder / "blind.txt").write_text("".join(lines), "utf-8")
    if (folder / "good.txt").exists():
        sheet["good"] = sheet.index.isin(map(int, (folder / "good.txt").read_text("utf-8").split()))
        print(sheet.groupby("group").good.mean(), sheet.groupby(["group", "kind"]).good.mean(), sep="\n")
        print(sheet.query("group == 'pseudo'").head(8)[["kind", *SIDES, "good"]].to_string())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
