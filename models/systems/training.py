"""From pairs and sentences to a model folder."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from caifeng import CaifengError
from caifeng.atomic import draft_of, replacing
from caifeng.models.batches import Task
from caifeng.models.folder import CONFIG, ModelFolder, Shape, models_to_match
from caifeng.models.framing import Framing
from caifeng.models.systems import find_system
from caifeng.models.systems.rounds import iterate
from caifeng.models.train.job import TrainingJob
from caifeng.models.train.position import Report
from caifeng.models.train.recipe import Recipe, Rounds
from caifeng.models.vocabulary import Direction, Vocabulary

MIN_PAIRS = 20
WORK, LOCK, SIGNATURE = ".unfinished", "lock", "signature"


@dataclass(frozen=True, kw_only=True)
class Training:
    """The data and settings of one system's training. It checks them, and owns the output folder.

    `caifeng train` runs one, and a comparison runs one for each system.
    """

    real: Sequence[Task]
    sentences: Sequence[str] = ()
    system: str = "transformer"
    given: Sequence[ModelFolder] = ()  # models that the system needs, and would otherwise train
    framing: Framing = field(default_factory=Framing)  # as `real` was framed
    recipe: Recipe = field(default_factory=Recipe)
    shape: Shape = field(default_factory=Shape)
    rounds: Rounds = field(default_factory=Rounds)

    def __post_init__(self) -> None:
        if find_system(self.system).iterated and self.rounds.rounds is None:
            object.__setattr__(self, "rounds", replace(self.rounds, rounds=1))

    @cached_property
    def start(self) -> ModelFolder | None:
        wanted = self.recipe.start and find_system(self.system).neural
        return ModelFolder.open(self.recipe.start) if wanted else None

    def run(self, output: Path, report: Report = lambda name, share, position: None) -> ModelFolder:
        """Train into `output`. After a stop, the same call goes on; after the end, it does nothing."""
        self.check()
        self.check_output(output)
        if not (output / CONFIG).exists():
            with self._locked(output) as work:
                job, system = self._job(work, report), find_system(self.system)
                made = iterate(job, system, self.rounds, output) if self.rounds.rounds else system.train(job)
                replace(made, system=self.system, signature=self._signature).copy(output)
        shutil.rmtree(output / WORK, ignore_errors=True)
        return ModelFolder.open(output)

    def check(self) -> None:
        if self.rounds.rounds and not find_system(self.system).rounds:
            raise CaifengError(f"{self.system} cannot be trained in rounds. Leave out --rounds.")
        if not self.rounds.rounds and find_system(self.system).iterated:
            raise CaifengError(f"{self.system} needs a round or more. Raise --rounds.")
        if not (self.rounds.initial or self.recipe.start):
            raise CaifengError("with --initial 0 there is no model to begin with. Give --start bundled.")
        self._check_data()
        self._check_models()

    def check_output(self, output: Path) -> None:
        """Refuse a folder that holds anything but this training's work."""
        work = output / WORK
        if (output / CONFIG).exists():
            if ModelFolder.open(output).signature != self._signature:
                raise CaifengError(f"{output} already holds a model. Choose another folder, or delete it.")
        elif not work.exists() and output.exists() and any(output.iterdir()):
            raise CaifengError(f"{output} holds other files. Choose a new or empty folder.")
        # A training that stopped before it saved anything, as on a mistyped option, leaves the folder free.
        elif _has_progress(work) and (work / SIGNATURE).read_text() != self._signature:
            raise CaifengError(
                f"{output} is an unfinished training with other pairs or settings. "
                "Repeat its command to go on, or choose another folder."
            )

    @contextmanager
    def _locked(self, output: Path) -> Iterator[Path]:
        """The work folder, locked against other trainings."""
        work = output / WORK
        work.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(work / LOCK).acquire(timeout=0)
        except Timeout:
            raise CaifengError(
                f"another training is writing {output}. Wait, or choose another folder."
            ) from None
        with lock:
            with replacing(work / SIGNATURE) as file:
                file.write(self._signature.encode())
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
        matched = models_to_match(self.start, self.given)
        if find_system(self.system).backward:
            if not (self.recipe.backward or matched):
                raise CaifengError(f"{self.system} needs a backward model. Raise --backward above 0.")
            for model in self.given:
                model.check_taught(Direction.BACKWARD)
        if len({(model.vocabulary.characters, replace(model.shape, codes=1)) for model in matched}) > 1:
            raise CaifengError(
                f"{' and '.join(str(model.path) for model in matched)} differ in size or vocabulary. "
                "Give one, and the others are trained to match it."
            )

    @cached_property
    def _signature(self) -> str:
        """A hash of the data and the settings. A setting that is None does not count."""
        tables = replace(self.recipe, start=None), self.shape, self.framing, self.rounds
        settings = {key: value for table in tables for key, value in vars(table).items() if value is not None}
        data = [(task.pairs, task.framed, task.facts, task.passes) for task in self.real]
        models = [model and model.digest for model in (self.start, *self.given)]
        text = json.dumps([self.system, settings, data, self.sentences, models], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def _job(self, work: Path, report: Report) -> TrainingJob:
        if matched := models_to_match(self.start, self.given):
            vocabulary, shape = matched[0].vocabulary, replace(matched[0].shape, codes=self.shape.codes)
        else:
            sides = [side for task in self.real for side in (task.sources, task.pairs.responses, task.facts)]
            vocabulary = Vocabulary.commonest(chain(*sides, self.sentences), self.shape.vocabulary)
            shape = replace(self.shape, vocabulary=len(vocabulary))
        return TrainingJob(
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
    markers = {work / LOCK, work / SIGNATURE, draft_of(work / SIGNATURE)}
    return any(path.is_file() and path not in markers for path in work.rglob("*"))
