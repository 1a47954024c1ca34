"""One network learns to reply and, after an empty context, to write the sentences."""

from collections.abc import Sequence

from caifeng.models.batches import Pairs, Task, mixed
from caifeng.models.folder import ModelFolder
from caifeng.models.systems.system import System
from caifeng.models.train.job import TrainingJob


def language_task(sentences: Sequence[str]) -> Task:
    return Task(Pairs([""] * len(sentences), sentences), real=False)


def train(job: TrainingJob) -> ModelFolder:
    tasks = mixed(job.tasks(), [language_task(job.sentences)], job.recipe.sentence_share)
    return job.fit(tasks, "transformer")


MULTI_TASK = System(
    name="multi-task", train=train, needs=(), sentences="needed", settings=("sentence_share",)
)
