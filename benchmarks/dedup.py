"""Time dedup against rensa and datasketch on the comments that reach it, and check all three.

    python benchmarks/dedup.py DATA [--peers PYTHON] [--rows 1000000]

DATA is described in inputs.py, and PYTHON has rensa, datasketch and pyarrow. Each method goes from an Arrow
column to the rows that it drops, so shingling is timed, and importing and compiling are not. The peers get
the keys ready made, and their candidates go unchecked. The exact answer comes from a plain Python join.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq
from timing import made, print_heads, print_row, timed

SIMILARITY, PERMUTATIONS, BANDS = 0.6, 108, 18  # the peers' bands then turn at about that similarity


def bigrams(key):
    return [key[at : at + 2] for at in range(len(key) - 1)] or [key]


def caifeng(rows):
    from caifeng.filters.dedup import Dedup

    return (Dedup(similarity=SIMILARITY).twins(rows["text"].combine_chunks()) >= 0).nonzero()[0].tolist()


def unchecked(index, sketches):
    dropped = []
    for row, sketch in enumerate(sketches):
        if index.query(sketch):
            dropped.append(row)
        else:
            index.insert(row, sketch)
    return dropped


def rensa(rows):
    from rensa import RMinHash, RMinHashLSH

    sketches = RMinHash.from_token_sets(map(bigrams, rows["key"].to_pylist()), PERMUTATIONS, 0)
    return unchecked(RMinHashLSH(SIMILARITY, PERMUTATIONS, BANDS), sketches)


def datasketch(rows):
    from datasketch import MinHash, MinHashLSH

    sets = ([bigram.encode() for bigram in bigrams(key)] for key in rows["key"].to_pylist())
    index = MinHashLSH(num_perm=PERMUTATIONS, params=(BANDS, PERMUTATIONS // BANDS))
    return unchecked(index, MinHash.generator(sets, num_perm=PERMUTATIONS))


def exact(keys):
    """Two sets that are similar enough share one of the rarest few bigrams of each."""
    counts = Counter(bigram for key in keys for bigram in bigrams(key))
    kept, dropped = defaultdict(list), set()
    for row, key in enumerate(keys):
        own, negations = set(bigrams(key)), sum(map(key.count, "不没无别未"))
        rarest = sorted(own, key=lambda bigram: (counts[bigram], bigram))
        places = [
            kept[negations, bigram] for bigram in rarest[: len(own) - math.floor(len(own) * SIMILARITY) + 1]
        ]
        if any(len(own & other) / len(own | other) >= SIMILARITY for place in places for other in place):
            dropped.add(row)
        else:
            for place in places:
                place.append(own)
    return dropped


def measure(method, file):
    rows, run = pq.read_table(file), {one.__name__: one for one in (caifeng, rensa, datasketch)}[method]
    run(rows[:1000])
    wall, cpu = time.perf_counter(), time.process_time()
    dropped = run(rows)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, dropped]))


def main():
    from caifeng.filters.dedup.keys import keys_of
    from caifeng.pipeline import curate

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", default=sys.executable, help="the peers' Python, as an absolute path")
    parser.add_argument("--rows", type=int, default=1_000_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        comments = pq.read_table(made("comments.parquet", args.rows, args.data, folder))
        rows = curate(comments, skip=["dedup", "backtranslate"]).kept.select(["text"])
        keys = keys_of(rows["text"].combine_chunks()).to_arrow()
        pq.write_table(rows.append_column("key", keys), Path(folder, "rows.parquet"))
        right, own = exact(keys.to_pylist()), None
        print(f"{len(rows):,} rows, of which {len(right):,} are duplicates\n")
        print_heads("", "Wall s", "CPU s", "Wall, times ours", "CPU, times ours", "Precision", "Recall")
        for method in ("caifeng", "rensa", "datasketch"):
            python = sys.executable if method == "caifeng" else args.peers
            command = [python, Path(__file__).resolve(), "--measure", method, "rows.parquet"]
            wall, cpu, dropped = json.loads(timed(command, folder).output)
            own, found = own or (wall, cpu), len(right.intersection(dropped))
            shares = (f"{found / max(len(among), 1):.4f}" for among in (dropped, right))
            print_row(
                method, f"{wall:.2f}", f"{cpu:.2f}", f"{wall / own[0]:.1f}", f"{cpu / own[1]:.1f}", *shares
            )


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main()
