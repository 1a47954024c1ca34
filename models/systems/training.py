"""From pairs and sentences to a model folder."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.models.batches import Task
from caifeng.models.folder import CONFIG, ModelFolder, Shape, kin_of, write_whole
from caifeng.models.framing import Framing
from caifeng.models.systems import find_system
from caifeng.models.systems.rounds import iterate
from caifeng.models.train.job import Job, Report
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.models.vocabulary import Direction, Vocabulary

MIN_PAIRS = 20
WORK, LOCK, SIGNATURE = ".unfinished", "lock", "signature"


@dataclass(frozen=True, kw_only=True)
class Training:
    real: Sequence[Task]
    sentences: Sequence[str] = ()
    system: str = "transformer"
    given: Sequence[ModelFolder] = ()  # models that the system needs, and would otherwise train
    framing: Framing = field(default_factory=Framing)  # as `real` was framed
    recipe: Recipe = field(default_factory=Recipe)
    shape: Shape = field(default_factory=Shape)
    rounds: Rounds = field(default_factory=Rounds)

    def __post_init__(self) -> None:
        if find_system(self.system).iterated and not self.rounds.rounds:
            object.__setattr__(self, "rounds", replace(self.rounds, rounds=1))

    @cached_property
    def start(self) -> ModelFolder | None:
        return ModelFolder.open(self.recipe.start) if self.recipe.start else None

    def run(self, output: Path, report: Report = lambda name, share, position: None) -> ModelFolder:
        """Train into `output`. After a stop, the same call goes on; after the end, it does nothing."""
        self.check()
        self.check_output(output)
        if not (output / CONFIG).exists():
            with self._claimed(output) as work:
                job, system = self._job(work, report), find_system(self.system)
                made = iterate(job, system, self.rounds, output) if self.rounds.rounds else system.train(job)
                replace(made, system=self.system, signature=self._signature).copy(output)
        shutil.rmtree(output / WORK, ignore_errors=True)
        return ModelFolder.open(output)

    def check(self) -> None:
        self._check_data()
        self._check_models()
        if self.rounds.rounds and not find_system(self.system).rounds:
            raise CaifengError(f"{self.system} cannot be trained in rounds. Leave out --rounds.")
        if not self.rounds.rounds and self.rounds != Rounds():
            raise CaifengError("those options are for rounds of back-translation. Give --rounds too.")
        if not (self.rounds.initial or self.recipe.start):
            raise CaifengError("with --initial 0 there is no model to begin with. Give --start too.")

    def check_output(self, output: Path) -> None:
        """Refuse a folder that holds anything but this training's work."""
        work = output / WORK
        if (output / CONFIG).exists():
            if ModelFolder.open(output).signature != self._signature:
                raise CaifengError(f"{output} already holds a model. Choose another folder, or delete it.")
        elif not work.exists() and output.exists() and any(output.iterdir()):
            raise CaifengError(f"{output} holds other files. Choose a new or empty folder.")
        # One that stopped before it had saved anything, as on a mistyped option, leaves the folder free.
        elif _has_progress(work) and (work / SIGNATURE).read_text() != self._signature:
            raise CaifengError(
                f"{output} is an unfinished training with other pairs or settings. "
                "Repeat its command to go on, or choose another folder."
            )

    @contextmanager
    def _claimed(self, output: Path) -> Iterator[Path]:
        """The work folder, once it is sure to be this training's alone."""
        work = output / WORK
        work.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(work / LOCK).acquire(timeout=0)
        except Timeout:
            raise CaifengError(
                f"another training is writing {output}. Wait, or choose another folder."
            ) from None
        with lock:
            write_whole(work / SIGNATURE, self._signature)
            yield work

    def _check_data(self) -> None:
        system = find_system(self.system)
        if (fewest := min(map(len, self.real))) < MIN_PAIRS:
            raise CaifengError(f"only {fewest} pairs are usable, and training needs {MIN_PAIRS}.")
        if system.facts and (facts := sum(bool(f) for task in self.real for f in task.facts)) < MIN_PAIRS:
            raise CaifengError(
                f"{facts} pairs have a fact, and {self.system} needs {MIN_PAIRS}. Add a knowledge column."
            )
        if self.rounds.rounds or system.sentences == "needed":
            if len(self.sentences) < MIN_PAIRS:
                raise CaifengError(
                    f"{self.system} needs {MIN_PAIRS} usable sentences here, and has {len(self.sentences)}. "
                    "Name a project with -p, or files with --sentences."
                )
        elif self.sentences and system.sentences == "unused":
            raise CaifengError(
                f"{self.system} would not use the sentences. Give --rounds, or another --system."
            )

    def _check_models(self) -> None:
        needs = list(find_system(self.system).needs)
        for model in self.given:
            if model.system not in needs:
                raise CaifengError(
                    f"{self.system} has no use for {model.path} as a {model.system}. Leave it out."
                )
            needs.remove(model.system)
        if self.given and self.rounds.rounds:
            raise CaifengError(
                "rounds train each direction apart. Train with --given first, then use --start."
            )
        if (start := self.start) and not self.rounds.initial and start.system != self.system:
            raise CaifengError(f"{start.path} is a {start.system}, not a {self.system}. Raise --initial.")
        kin = kin_of(self.start, self.given)
        if find_system(self.system).backward:
            if not (self.recipe.backward or kin):
                raise CaifengError(f"{self.system} needs a backward model. Raise --backward above 0.")
            for model in self.given:
                model.check_taught(Direction.BACKWARD)
        if len({(model.vocabulary.characters, replace(model.shape, codes=1)) for model in kin}) > 1:
            raise CaifengError(
                f"{' and '.join(str(model.path) for model in kin)} differ in size or vocabulary. "
                "Give one, and the others are trained to match it."
            )

    @cached_property
    def _signature(self) -> str:
        settings = replace(self, recipe=replace(self.recipe, start=None), given=())
        models = [model and model.digest for model in (self.start, *self.given)]
        return hashlib.sha256(repr((settings, models)).encode()).hexdigest()

    def _job(self, work: Path, report: Report) -> Job:
        if kin := kin_of(self.start, self.given):
            vocabulary, shape = kin[0].vocabulary, replace(kin[0].shape, codes=self.shape.codes)
        else:
            texts = [
                t
                for task in self.real
                for side in (task.sources, task.pairs.responses, task.facts)
                for t in side
            ]
            vocabulary = Vocabulary.commonest([*texts, *self.sentences], self.shape.vocabulary)
            shape = replace(self.shape, vocabulary=len(vocabulary))
        return Job(
            real=self.real,
            sentences=self.sentences,
            recipe=self.recipe,
            shape=shape,
            vocabulary=vocabulary,
            start=self.start,
            given=self.given,
            framing=self.framing,
            folder=work,
            report=report,
        )


def _has_progress(work: Path) -> bool:
    return any(path.is_file() and path.stem not in (LOCK, SIGNATURE) for path in work.rglob("*"))
