"""What a system is: a way to train a model folder, and a way to reply with one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.vocabulary import Direction

if TYPE_CHECKING:
    from caifeng.models.metrics.recall import Scorer
    from caifeng.models.train.job import Job

Responder = Callable[[Sequence[str]], list[list[str]]]  # the replies to each source, best first


@dataclass(frozen=True, kw_only=True)
class Choosing:
    mmi_weight: float = field(default=0.5, metadata={"help": "mmi: weight of the backward model."})
    lm_weight: float = field(default=0.3, metadata={"help": "weighted: share of the language model."})
    shortlist: int = field(default=30, metadata={"help": "retrieval, knowledge: texts that TF-IDF offers."})

    def __post_init__(self) -> None:
        if not (0 <= self.mmi_weight <= 1 and 0 <= self.lm_weight <= 1 and 1 <= self.shortlist <= 1000):
            raise ValueError("mmi_weight and lm_weight lie between 0 and 1, and shortlist between 1 and 1000")


def writer(model: DialogueModel, how: Decoding) -> Responder:
    return lambda sources: [
        [one.text for one in some] for some in model.write(Direction.FORWARD, sources, how)
    ]


def generate(folder: ModelFolder, how: Decoding, choosing: Choosing) -> Responder:
    return writer(DialogueModel(folder), how)


def borrow(job: "Job") -> ModelFolder:
    """For a system that trains no network of its own."""
    return job.need(TRANSFORMER, 1)


@dataclass(frozen=True, kw_only=True)
class System:
    name: str
    train: Callable[["Job"], ModelFolder] = borrow
    open: Callable[[ModelFolder, Decoding, Choosing], Responder] = generate
    scorer: Callable[[ModelFolder], "Scorer"] | None = None  # a retriever has one
    decoding: Decoding = BEAM
    needs: tuple[str, ...] = ("transformer",)  # systems that it trains first, unless they are given
    sentences: Literal["unused", "optional", "needed"] = "unused"
    facts: bool = False  # it learns from the fact behind each response
    rounds: bool = False  # iterative back-translation can run on it
    iterated: bool = False  # it is nothing without rounds, and has one unless more are asked for
    backward: bool = False  # it replies with the help of the backward model
    settings: tuple[str, ...] = ()  # those that it reads and most systems do not

    def check(self, folder: ModelFolder) -> None:
        """Refuse a model that would answer under this system's name without being one."""
        if self.train not in (borrow, TRANSFORMER.train) and folder.system != self.name:
            raise CaifengError(
                f"{folder.path} was trained as {folder.system}, not as {self.name}. "
                f"Train a model with `caifeng train --system {self.name}`."
            )
        if not self.scorer:
            folder.check_taught(Direction.FORWARD)
        if self.backward:
            folder.check_taught(Direction.BACKWARD)


def plain(name: str, architecture: str, **settings: object) -> System:
    """One network, trained on the real pairs."""

    def train(job: "Job") -> ModelFolder:
        return job.fit(job.tasks(), architecture)

    return System(name=name, train=train, needs=(), rounds=True, **settings)  # type: ignore[arg-type]


TRANSFORMER = plain("transformer", "transformer", decoding=Decoding())
