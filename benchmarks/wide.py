"""Time every feature, through the command line and the Python API. Each time includes start-up.

    python benchmarks/wide.py DATA [--rows 100 1000000] [--only 'import *' dedup] [--folder KEPT]

DATA is described in inputs.py. A slow case stops at a size of its own, which the table shows.
Add 10000000 to --rows for ten million rows. Crawling has its own benchmark.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from timing import CAIFENG, HEADS, made, print_heads, print_row, timed

ANY, MILLION = 10**9, 10**6
CURATE, ALONE = "-p work --skip backtranslate", "-o out.parquet --rejected rejected.parquet"
TEXT = "今天的晚霞真的特别好看啊"
FRAME = "import sys, pandas, pyarrow.parquet as pq; from caifeng.pipeline import Project, curate; "


def python(code):
    return f"python -c {shlex.quote(FRAME + code)}"


# Files that a case finds in its folder, and the settings of its project.
FILES = {"run, own stage": {"mine.py": "def no_cake(rows):\n    return ~rows.text.str.contains('蛋糕')\n"}}
SETTINGS = {
    "run, own stage": '[stages.no_cake]\nfunction = "../mine.py:no_cake"',
    "run, named source": "[per_source.films]\nlength.max = 60",
    "export, mix": '[mix]\n"new.parquet" = 0.25',
}

# name: (command, most rows...). @NAME is an input, and @project a new copy of a project of the comments.
CASES = {
    "run": (f"run @comments.parquet {CURATE}", ANY),
    "run, nothing new": ("run -p @project --skip backtranslate", ANY),
    "run, 10,000 new rows": ("run @new.parquet -p @project --skip backtranslate", ANY),
    "run highlights": (f"run @highlights.parquet --kind highlight {CURATE}", 200_000),
    "run Traditional": (f"run @traditional.parquet {CURATE}", 200_000),
    "run long answers": (f"run @answers.parquet {CURATE} --skip length --skip quality", 10_000),
    "run batches of 100": (f"run @comments.batches {CURATE}", 10_000, 100_000),
    "run batches of 100, nothing new": ("run -p @batches --skip backtranslate", 100_000),
    "run, named source": (f"run @comments.parquet --source films {CURATE}", ANY),
    "run, kept column": (f"run @comments.topics.parquet --keep-column topic {CURATE}", ANY),
    "run, own stage": (f"run @comments.parquet {CURATE}", ANY),
    "preview of a project": ("run -p @project --sample 500", ANY),
    "preview of a file": ("run @comments.parquet -p work --sample 500", ANY),
    "import parquet": ("import @comments.parquet -p work", ANY),
    **{f"import {form}": (f"import @comments.{form} -p work", MILLION) for form in ("csv", "jsonl", "txt")},
    **{
        f"import {form}": (f"import @comments.{form} -p work", 100_000)
        for form in ("gbk.csv", "csv.gz", "json", "xlsx")
    },
    **{
        f"import {form}": (f"import @highlights.{form}.txt -p work", 100_000) for form in ("kindle", "weread")
    },
    "likes": (f"likes @comments.csv {ALONE}", 100_000),
    **{stage: (f"{stage} @comments.parquet {ALONE}", ANY) for stage in ("clean", "length", "toxicity")},
    **{
        f"length to {form}": (f"length @comments.parquet -o out.{form}", MILLION) for form in ("jsonl", "csv")
    },
    "length to xlsx": ("length @comments.parquet -o out.xlsx", 100_000),
    "length, kept column": (f"length @comments.topics.parquet --keep-column topic {ALONE}", ANY),
    "decontaminate": (f"decontaminate @comments.parquet --file @new.parquet {ALONE}", MILLION),
    "length in hanzi": (f"length @comments.parquet {ALONE} --unit hanzi", MILLION),
    "length in words": (f"length @comments.parquet {ALONE} --unit words", 20_000),
    "toxicity with lists": (f"toxicity @comments.parquet {ALONE} --block 水军 --allow 垃圾", 100_000),
    "dedup": (f"dedup @comments.parquet {ALONE}", MILLION),
    "dedup long answers": (f"dedup @answers.parquet {ALONE}", 10_000),
    "dedup spam": (f"dedup @spam.parquet {ALONE}", 10_000, 100_000),
    "dedup dense spam": (f"dedup @dense-spam.parquet {ALONE}", 10_000, 100_000, MILLION),
    "export": ("export -p @project --seed 1", ANY),
    "export splits and jsonl": ("export -p @project --valid 0.01 --test 0.01 --jsonl", MILLION),
    "export, max_rows": ("export -p @project --max-rows 10000", ANY),
    "export, mix": ("export -p @mixed", ANY),
    "export chats": ("export -p @paired --system 你是我的老朋友 --valid 0.1 --jsonl", 10_000),
    "run with pairs": ("run @comments.parquet -p work", 10_000),
    "run two sources": (f"run @comments.parquet @new.parquet {CURATE}", ANY),
    "report": ("report -p @project", ANY),
    "status": ("status -p @project", ANY),
    "explain": (f"explain {TEXT} -p @project --skip backtranslate", ANY),
    "review, sheet": ("review -p @project --sheet team.xlsx --sentences", MILLION),
    "python Review, 100 verdicts and export": (
        python(
            "from caifeng.pipeline import Review; review = Review(sys.argv[1]); "
            "[review.accept(row['id']) for row in review.rows(100, subject='sentence', reason='too_short')]; "
            "review.export()"
        )
        + " @project",
        MILLION,
    ),
    "forget": (f"forget {TEXT} -p @project", MILLION),
    "backtranslate": (f"backtranslate @comments.parquet {ALONE}", 300),
    "reply": (f"reply {TEXT}", 1),
    "evaluate": ("evaluate @pairs.parquet", 50),
    "train for 6 seconds": ("train @pairs.parquet -o model --minutes 0.1", 5_000),
    "train-toxicity": ("train-toxicity @labels.parquet -o model.safetensors", 2_000),
    "demo": ("demo work", 1),
    "help": ("--help", 1),
    "flag of another command": ("run --test 0.1", 1),
    "python curate DataFrame": (
        python("curate(pandas.read_parquet(sys.argv[1]))") + " @comments.parquet",
        MILLION,
    ),
    "python curate Arrow": (python("curate(pq.read_table(sys.argv[1]))") + " @comments.parquet", MILLION),
    "python curate, cache filled and reused": (
        python("[curate(pq.read_table(sys.argv[1]), skip=(), cache='cache') for _ in range(2)]")
        + " @comments.parquet",
        5_000,
    ),
    "python Project.preview": (python("Project(sys.argv[1]).preview()") + " @project", MILLION),
    "python Project.run": (
        python("Project('work').run(sys.argv[1], skip='backtranslate')") + " @comments.parquet",
        MILLION,
    ),
}
FEWEST = {"train for 6 seconds": 1_000, "train-toxicity": 1_000}  # with fewer rows, a case is left out
STATUS = {"flag of another command": 2}  # the exit status, where it is not 0
# The case that makes each.
PROJECTS = {
    "project": "run",
    "batches": "run batches of 100",
    "mixed": "run two sources",
    "paired": "run with pairs",
}
COMPILING = (
    "run highlights",
    "run long answers",
    "export splits and jsonl",
    "forget",
)  # these call every kernel


class Bench:
    def __init__(self, data, folder):
        self.data, self.folder = data, folder

    def time(self, name, rows):
        with tempfile.TemporaryDirectory(dir=self.folder) as here:
            first, *words = (self._filled(word, rows, here) for word in shlex.split(CASES[name][0]))
            if name == "report":  # it would otherwise find nothing to do
                Path(here, "copy", "report.html").unlink()
            for file, text in FILES.get(name, {}).items():
                Path(here, file).write_text(text, "utf-8")
            if name in SETTINGS:
                (project := Path(here, words[words.index("-p") + 1])).mkdir(exist_ok=True)
                (project / "caifeng.toml").write_text(SETTINGS[name], "utf-8")
            command = [sys.executable, *words] if first == "python" else [*CAIFENG, first, *words]
            timing = timed(command, here, expected=STATUS.get(name, 0))
            if name in PROJECTS.values():
                shutil.rmtree(self._kept(name, rows), ignore_errors=True)
                Path(here, "work").rename(self._kept(name, rows))
        return timing

    def _kept(self, name, rows):
        return self.folder / f"{name}, {rows}"

    def _filled(self, word, rows, here):
        if not word.startswith("@"):
            return word
        if not (maker := PROJECTS.get(word[1:])):
            return made(word[1:], rows, self.data, self.folder)
        if not self._kept(maker, rows).exists():
            self.time(maker, rows)
        return shutil.copytree(self._kept(maker, rows), Path(here, "copy"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, MILLION])
    parser.add_argument("--only", nargs="+", default=["*"], help="names or patterns:\n" + "\n".join(CASES))
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for the next time")
    args = parser.parse_args()
    names = [name for name in CASES if any(fnmatch(name, pattern) for pattern in args.only)]
    if not names:
        parser.error("--only matches no case")

    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(args.data, (args.folder or Path(temporary)).resolve())
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in COMPILING:
            bench.time(name, 100)
        print_heads("Case", "Rows", *HEADS)
        for name in names:
            for rows in sorted({min(rows, most) for rows in args.rows for most in CASES[name][1:]}):
                if rows >= FEWEST.get(name, 0):
                    print_row(name, f"{rows:,}", *bench.time(name, rows).cells())


if __name__ == "__main__":
    main()
