"""Time curation through the command line, against a peer's job on the same texts in the same run.

    python benchmarks/curation.py CORPUS.parquet [--peer "PYTHON JOB.py"] [--repeats 3]

Only the corpus's `text` column is used. The peer is called with an input file and a new folder, and prints
its wall time as its last line.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CURATE = ["--skip", "backtranslate"]
# In a process of its own, since a child's peak memory starts at its parent's.
PREPARE = """
import sys, pyarrow as pa, pyarrow.parquet as pq
texts = pq.read_table(sys.argv[1], columns=["text"])
pq.write_table(texts, "all.parquet", row_group_size=131_072)
pq.write_table(texts[:100], "hundred.parquet")
unseen = [text[::-1] for text in texts["text"].drop_null()[:10_000].to_pylist()]
pq.write_table(pa.table({"text": unseen}), "new.parquet")
"""


def timed(command, folder, **environment):
    """Wall seconds, CPU seconds, peak MB and standard output."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            raise SystemExit(f"{shlex.join(command)} failed")
        output.seek(0)
        return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read().decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peer", help="the peer's command, with absolute paths")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", PREPARE, args.corpus.resolve()], cwd=folder, check=True)
        results = {}

        def measure(name, *words):
            command = [sys.executable, "-m", "caifeng", *words]
            results.setdefault(name, []).append(
                timed(command, folder, NUMBA_CACHE_DIR=f"{folder}/kernels")[:3]
            )

        measure("first run after install", "run", "all.parquet", "-p", "work", *CURATE)
        for _ in range(args.repeats):
            shutil.rmtree(Path(folder, "work"))
            measure("run", "run", "all.parquet", "-p", "work", *CURATE)
            measure("run again, nothing new", "run", "all.parquet", "-p", "work", *CURATE)
            measure("10,000 new rows", "run", "new.parquet", "-p", "work", *CURATE)
            measure("status", "status", "-p", "work")
            for stage in ("clean", "toxicity", "dedup"):
                measure(f"{stage}, 100 rows", stage, "hundred.parquet", "-o", "out.parquet")
            measure("--help", "--help")
        medians = {name: sorted(runs)[len(runs) // 2] for name, runs in results.items()}
        if args.peer:
            _, cpu, memory, output = timed([*shlex.split(args.peer), "all.parquet", "peer"], folder)
            medians["peer"] = float(output.split()[-1]), cpu, memory

    print("| | Wall s | CPU s | Peak MB |\n| --- | --- | --- | --- |")
    for name, (wall, cpu, memory) in medians.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {memory:.0f} |")
    for name in ("run", "first run after install") if args.peer else ():
        print(f"{name}: {medians['peer'][0] / medians[name][0]:.1f} times as fast as the peer")


if __name__ == "__main__":
    main()
