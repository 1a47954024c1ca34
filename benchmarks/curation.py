"""Time curation through the command line, against a peer's job on the same texts in the same run.

    python benchmarks/curation.py DATA [--peer "PYTHON JOB.py"] [--rows 1000000] [--repeats 5]

DATA is described in inputs.py; only the comments' text is used. The peer is called with an input file and
a new folder, and prints its wall time as its last line. Our times are medians, and include start-up.
"""

import argparse
import shlex
import shutil
import tempfile
from pathlib import Path

from timing import CAIFENG, HEADS, made, print_heads, print_row, timed

FIRST, RUN, GROWN = "first run after install", "run", "10,000 new rows"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", help="the peer's command, with absolute paths")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        every, new = (
            made(name, args.rows, args.data, folder) for name in ("comments.parquet", "new.parquet")
        )
        results = {}

        def measure(name, file):
            command = [*CAIFENG, "run", file, "-p", "work", "--skip", "backtranslate"]
            results.setdefault(name, []).append(timed(command, folder, NUMBA_CACHE_DIR=f"{folder}/kernels"))

        measure(FIRST, every)
        for _ in range(args.repeats):
            shutil.rmtree(Path(folder, "work"))
            measure(RUN, every)
            measure("run again, nothing new", every)
            measure(GROWN, new)
        medians = {name: sorted(runs)[len(runs) // 2] for name, runs in results.items()}
        if args.peer:
            peer = timed([*shlex.split(args.peer), every, "peer"], folder)
            medians["peer"] = peer._replace(wall=float(peer.output.split()[-1]))

    print_heads("", *HEADS)
    for name, timing in medians.items():
        print_row(name, *timing.cells())
    print(f"\n{GROWN}: {medians[GROWN].wall / medians[RUN].wall:.0%} of the run")
    for name in (RUN, FIRST) if args.peer else ():
        print(f"{name}: {medians['peer'].wall / medians[name].wall:.1f} times as fast as the peer")


if __name__ == "__main__":
    main()
