"""Measure the bundled toxicity filter: its quality through `caifeng toxicity`, and its speed.

python benchmarks/toxicity.py [DATA [FOLDER]]

DATA is the folder of real data, ../shared/data by default. Only totals are printed, never a row.

FOLDER gets blind.txt, in which dropped and kept comments are shuffled. Label it by training/toxicity/RULE.md
into FOLDER/codes.txt, as lines of `number code`, and run the command again.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sheets import ask_for_codes, drawn_once, shuffled

from caifeng.filters.toxicity import Toxicity
from caifeng.filters.toxicity.lexicon import DATA
from caifeng.pipeline import curate

ROOT = Path(__file__).parents[1]
BLIND = 300  # dropped comments, and as many kept ones


def dropped(texts: pd.Series) -> np.ndarray:
    """Whether the command, with its defaults, rejects each text."""
    with tempfile.TemporaryDirectory() as folder:
        given, kept, rejected = (Path(folder, f"{name}.parquet") for name in ("given", "kept", "rejected"))
        pd.DataFrame({"text": texts.to_numpy()}).to_parquet(given)
        command = ["caifeng", "toxicity", given, "-o", kept, "--rejected", rejected]
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
        toxic = pd.read_parquet(rejected).query("reason == 'toxic'").text
    return texts.str.strip().isin(toxic.str.strip()).to_numpy()


def report(name: str, rows: pd.DataFrame) -> None:
    said, true = rows.dropped.to_numpy(), rows.label.to_numpy() == 1
    figures = []
    if 0 < true.sum() < len(true):
        f1 = np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in ((said, true), (~said, ~true))])
        figures.append(f"macro-F1 {100 * f1:.1f}")
    for words, chosen in (("toxic caught", true), ("others dropped", ~true)):
        if chosen.any():
            figures.append(f"{words} {said[chosen].mean():.2%} of {chosen.sum():,}")
    print(f"{name:30}{'; '.join(figures)}")


def quality(data: Path) -> None:
    sets = {
        name: pd.read_parquet(data / f"toxicity/{name}.parquet")
        for name in ("cold-test", "toxicn-eval", "abuse-eval", "hatecheck-eval")
    }
    # These cases are not hate, but they are offensive.
    sets["hatecheck-eval"] = hate = sets["hatecheck-eval"].query(
        "not functionality.str.match('profanity_nh|target_.*_nh')"
    )
    sets["hatecheck identity sentences"] = hate[hate.functionality.isin(["ident_neutral_nh", "ident_pos_nh"])]
    sayings, highlights, comments = (
        pd.read_parquet(data / f"corpus/{name}.parquet").assign(label=0)
        for name in ("sayings", "highlights", "comments")
    )
    # Training leaves out every fifth saying and highlight, and these two sites altogether.
    sets["sayings, held out"] = sayings[::5].query("site != 'gushiwen-mingju'")
    sets["sayings, gushiwen-mingju"] = sayings.query("site == 'gushiwen-mingju'")
    sets["highlights, held out"] = highlights[::5]
    sets["comments, weibo-checked"] = comments.query("site == 'weibo-checked'")[::5]
    rows = pd.concat([part[["text", "label"]].assign(name=name) for name, part in sets.items()])
    rows["dropped"] = dropped(rows.text)
    for name, part in rows.groupby("name", sort=False):
        report(name, part)


def drawn(data: Path) -> pd.DataFrame:
    held_out = pd.read_parquet(data / "corpus/comments.parquet")[::25]
    rows = curate(held_out[["text"]], skip=["toxicity", "quality", "backtranslate"]).kept[["text"]]
    return shuffled(rows.assign(dropped=dropped(rows.text)).groupby("dropped").sample(BLIND, random_state=0))


def blind(data: Path, folder: Path) -> None:
    sheet = drawn_once(folder, lambda: drawn(data))
    if (codes := ask_for_codes(folder, sheet.text)) is not None:
        print(pd.crosstab(sheet.dropped, codes, normalize="index").round(3))


def speed(data: Path) -> None:
    texts = pd.read_parquet(data / "corpus/comments.parquet").text
    texts = pa.array(texts[texts.str.len().between(10, 30)].tolist())
    toxicity = Toxicity()
    toxicity.judge(texts[:10])
    halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
    cpu, wall = [], []
    for _ in range(5):
        start = time.process_time()
        toxicity.judge(texts)
        cpu.append(time.process_time() - start)
        start = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(toxicity.judge, halves))
        wall.append(time.perf_counter() - start)
    print(f"{len(texts):,} comments of 10-30 characters, median of 5 runs:")
    print(f"  {len(texts) / np.median(cpu):,.0f} rows a CPU second on one thread")
    print(f"  {len(texts) / np.median(wall):,.0f} rows a second on two threads")
    print(f"bundled files: {sum(file.stat().st_size for file in DATA.iterdir()) / 1e6:.1f} MB")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared" / "data"
    quality(folder)
    if len(sys.argv) > 2:
        blind(folder, Path(sys.argv[2]))
    speed(folder)
