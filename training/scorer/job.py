"""Where a rebuild reads and writes, and how it goes on after a stop."""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import joblib

from caifeng.atomic import replacing
from training.scorer.sets import DATA

BERT = "google-bert/bert-base-chinese"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    work: Path
    output: Path
    labels: Path
    data: Path = DATA
    encoder: str = BERT
    word_encoder: str = MINILM
    teacher: bool = True

    @classmethod
    def from_command_line(cls, output: Path, labels: Path) -> "Job":
        parser = argparse.ArgumentParser(formatter_class=argparse.ArgumentDefaultsHelpFormatter)
        parser.add_argument("work", type=Path, help="A folder for the result of each step.")
        parser.add_argument("--output", type=Path, default=output, help="The model file to write.")
        parser.add_argument("--labels", type=Path, default=labels, help="The table of labels.")
        parser.add_argument("--data", type=Path, default=DATA, help="The folder of real text.")
        parser.add_argument("--encoder", default=BERT, help="The teacher's BERT, by name or folder.")
        parser.add_argument("--word-encoder", default=MINILM, help="The source of vectors for words.")
        parser.add_argument("--teacher", action=argparse.BooleanOptionalAction, default=True)
        return cls(**vars(parser.parse_args()))

    def step(self, name: str, work_out: Callable[[], Result]) -> Result:
        """The stored result of a step. It is worked out first if its file is absent."""
        path = self.work / f"{name}.joblib"
        if not path.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            start, result = time.process_time(), work_out()
            with replacing(path) as file:
                joblib.dump(result, file)
            print(f"{name}: {time.process_time() - start:.0f} CPU seconds", flush=True)
        return cast(Result, joblib.load(path))
