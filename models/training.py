"""From pairs and sentences to a model folder."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.models.batches import Task
from caifeng.models.folder import CONFIG, ModelFolder, Shape, write_whole
from caifeng.models.job import Job, Report
from caifeng.models.recipe import Recipe, Rounds
from caifeng.models.rounds import iterate
from caifeng.models.vocabulary import Vocabulary

MIN_PAIRS = 20
WORK = ".unfinished"


@dataclass(frozen=True, kw_only=True)
class Training:
    real: Sequence[Task]
    sentences: Sequence[str] = ()
    recipe: Recipe = field(default_factory=Recipe)
    shape: Shape = field(default_factory=Shape)
    rounds: Rounds = field(default_factory=Rounds)

    def run(self, output: Path, report: Report = lambda name, share, position: None) -> ModelFolder:
        """Train into `output`. After a stop, the same call goes on; after the end, it does nothing."""
        self._check()
        start = ModelFolder.open(self.recipe.start) if self.recipe.start else None
        signature = self._signature(start)
        if (output / CONFIG).exists():
            if ModelFolder.open(output).signature != signature:
                raise CaifengError(f"{output} already holds a model. Choose another folder, or delete it.")
        else:
            with _claimed(output, signature) as work:
                job = self._job(start, work, report)

                def first(job: Job) -> ModelFolder:
                    return job.fit(job.tasks(), "transformer")

                made = iterate(job, first, self.rounds, output) if self.rounds.rounds else first(job)
                replace(made, signature=signature).copy(output)
        shutil.rmtree(output / WORK, ignore_errors=True)
        return ModelFolder.open(output)

    def _check(self) -> None:
        if (fewest := min(map(len, self.real))) < MIN_PAIRS:
            raise CaifengError(f"only {fewest} pairs are usable, and training needs {MIN_PAIRS}.")
        if self.rounds.rounds and len(self.sentences) < MIN_PAIRS:
            raise CaifengError(
                f"this training needs {MIN_PAIRS} usable sentences, and has {len(self.sentences)}. "
                "Name a project with -p, or files with --sentences."
            )
        if not self.rounds.rounds and self.rounds != Rounds():
            raise CaifengError("those options are for rounds of back-translation. Give --rounds too.")
        if not (self.rounds.initial or self.recipe.start):
            raise CaifengError("with --initial 0 there is no model to begin with. Give --start too.")

    def _signature(self, start: ModelFolder | None) -> str:
        settings = replace(self, recipe=replace(self.recipe, start=None))
        return hashlib.sha256(repr((settings, start and start.digest)).encode()).hexdigest()

    def _job(self, start: ModelFolder | None, work: Path, report: Report) -> Job:
        if start:
            vocabulary, shape = start.vocabulary, start.shape
        else:
            texts = [text for task in self.real for side in task.pairs for text in side]
            vocabulary = Vocabulary.commonest([*texts, *self.sentences], self.shape.vocabulary)
            shape = replace(self.shape, vocabulary=len(vocabulary))
        return Job(
            real=self.real,
            sentences=self.sentences,
            recipe=self.recipe,
            shape=shape,
            vocabulary=vocabulary,
            start=start,
            folder=work,
            report=report,
        )


@contextmanager
def _claimed(output: Path, signature: str) -> Iterator[Path]:
    """The work folder, once it is sure to be this training's alone."""
    work = output / WORK
    if not work.exists() and output.exists() and any(output.iterdir()):
        raise CaifengError(f"{output} holds other files. Choose a new or empty folder.")
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(timeout=0)
    except Timeout:
        raise CaifengError(f"another training is writing {output}. Wait, or choose another folder.") from None
    with lock:
        if not (work / "signature").exists():
            write_whole(work / "signature", signature)
        if (work / "signature").read_text() != signature:
            raise CaifengError(
                f"{output} is an unfinished training with other pairs or settings. "
                "Repeat its command to go on, or choose another folder."
            )
        yield work
