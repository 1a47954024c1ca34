"""Write what the bundled model learns from, and the sentences that it must not see.

python training/dialogue/corpus.py DATA_FOLDER WORK_FOLDER
"""

import csv
import hashlib
import sys
import zlib
from pathlib import Path

import pandas as pd
import pyarrow as pa

from caifeng.models.framing import Framing
from caifeng.pipeline import curate
from caifeng.pipeline.dialogue.preparing import real_task, usable
from caifeng.pipeline.readers import read_pairs

CONTEXTS = Path(__file__).parent / "contexts.tsv.xz"  # of sentences by their key: written, good or bad
KINDS = {"comments": "comment", "sayings": "saying", "highlights": "highlight"}
BARRED_SITES = ["weibo-checked", "gushiwen-mingju"]  # their terms keep them out of shipped weights
TEST, DEV = ("0", "1"), ("2",)  # how the keys of held-out sentences begin
DEV_THREADS = 100  # one thread of the forum in this many is held out
REHEARSED = 300_000  # real pairs that go with the written ones, so that they are not forgotten
PROSE_COMMENT_CHARS = 20  # the pairs have enough short chat


def key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def cleaned(table: pa.Table) -> pd.DataFrame:
    contexts, responses = real_task(table, Framing()).pairs
    return pd.DataFrame({"context": contexts, "response": responses})


def real_pairs(folder: Path) -> dict[str, pd.DataFrame]:
    forum = read_pairs([folder / "forum-train.parquet"], details=True)
    dev = pd.Series([zlib.crc32(name.encode()) % DEV_THREADS == 0 for name in forum["thread"].to_pylist()])
    others = read_pairs([folder / f"{name}.parquet" for name in ("weibo-train", "kdconv", "cped")])
    tables = {
        "forum": forum.filter(pa.array(~dev)),
        "forum-dev": forum.filter(pa.array(dev)),
        "others": others,
    }
    return {name: cleaned(table) for name, table in tables.items()}


def from_corpus(folder: Path, responses: pd.Series) -> dict[str, pd.DataFrame]:
    sets = (pd.read_parquet(folder / f"{name}.parquet").assign(kind=kind) for name, kind in KINDS.items())
    rows = pd.concat(sets, ignore_index=True)
    barred = rows.site.isin(BARRED_SITES)
    # Both keep the index of the row that a sentence was cut from.
    kept = curate(rows[["text", "likes", "kind"]]).kept[["text", "kind"]]
    every = curate(rows[["text", "kind"]], skip=["dedup", "backtranslate"]).kept[["text"]]
    every["key"] = every.text.map(key)
    held = every.index[every.key.str.startswith(TEST + DEV)]

    prose = rows[~barred & ~rows.index.isin(held)]
    prose = prose.assign(text=usable(pa.chunked_array([pa.array(prose.text, pa.string())])))
    prose = prose[prose.text.str.len() >= prose.kind.eq("comment") * PROSE_COMMENT_CHARS + 1]
    allowed = every[~barred[every.index].to_numpy() & ~every.key.str.startswith(TEST + DEV)]
    allowed = allowed.drop_duplicates("key")
    pairs = pd.read_csv(CONTEXTS, sep="\t", dtype=str, quoting=csv.QUOTE_NONE).merge(allowed)
    pairs = pairs.assign(response=pairs.text, good=pairs.label == "good")
    unseen = kept[~kept.text.isin(responses)]
    keys = unseen.text.map(key)
    return {
        "prose": prose[["text"]].drop_duplicates(),
        "written": pairs.loc[pairs.label == "written", ["context", "response"]],
        "judged": pairs.loc[pairs.label != "written", ["context", "response", "good"]],
        "test": unseen[keys.str.startswith(TEST)],
        "dev": unseen[keys.str.startswith(DEV)],
    }


def main(data: Path, work: Path) -> None:
    frames = real_pairs(data / "dialogue")
    real = pd.concat([frames["forum"], frames["others"]], ignore_index=True)
    frames["rehearsal"] = real.sample(REHEARSED, random_state=0).sort_index()
    frames |= from_corpus(data / "corpus", pd.concat(frames.values()).response)
    work.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        frame.to_parquet(work / f"{name}.parquet", index=False)
        print(f"{name}: {len(frame):,} rows")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
