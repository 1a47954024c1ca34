"""What a system is: a way to train a model folder, and a way to reply with one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.framing import last_turn
from caifeng.models.inference.decoding import BEAM, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.runtime import batch_size
from caifeng.models.metrics.recall import Scorer
from caifeng.models.parroting import parrots
from caifeng.models.train.job import TrainingJob
from caifeng.models.vocabulary import Direction

THREAD_PIECE = 128  # sources that one thread answers together

Responder = Callable[[Sequence[str]], list[list[str]]]  # the replies to each source, best first


@dataclass(frozen=True, kw_only=True)
class RerankOptions:
    """How the systems that mix models or rerank candidates choose a reply."""

    mmi_weight: float = field(default=0.5, metadata={"help": "mmi: weight of the backward model."})
    lm_weight: float = field(default=0.3, metadata={"help": "weighted: share of the language model."})
    shortlist: int = field(
        default=30, metadata={"help": "retrieval, knowledge: texts that TF-IDF shortlists."}
    )

    def __post_init__(self) -> None:
        if not (0 <= self.mmi_weight <= 1 and 0 <= self.lm_weight <= 1 and 1 <= self.shortlist <= 1000):
            raise ValueError("mmi_weight and lm_weight lie between 0 and 1, and shortlist between 1 and 1000")


def writer(model: DialogueModel, decoding: Decoding, direction: Direction = Direction.FORWARD) -> Responder:
    def reply(sources: Sequence[str]) -> list[list[str]]:
        return [[one.text for one in written] for written in model.write(direction, sources, decoding)]

    return reply


def generate(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    return writer(DialogueModel.quick(folder), decoding)


def generate_own_words(folder: ModelFolder, decoding: Decoding, rerank: RerankOptions) -> Responder:
    """Like `generate`, but candidates that parrot the context come last."""
    write = generate(folder, decoding, rerank)

    def reply(sources: Sequence[str]) -> list[list[str]]:
        written = zip(sources, write(sources), strict=True)
        return [sorted(texts, key=partial(parrots, last_turn(source))) for source, texts in written]

    return reply


def best_replies(
    respond: Responder,
    sources: Sequence[str],
    workers: int,
    advance: Callable[[float], None] = lambda _: None,
) -> list[str]:
    """The best reply to each source, on threads. `advance` is told each further share that is done."""
    distinct = sorted(dict.fromkeys(sources), key=len)  # a batch holds sources of one length
    size = batch_size(THREAD_PIECE)
    pieces = [distinct[at : at + size] for at in range(0, len(distinct), size)]
    best: dict[str, str] = {}
    pool = ThreadPoolExecutor(workers)
    try:
        for piece, replies in zip(pieces, pool.map(respond, pieces), strict=True):
            best |= zip(piece, (texts[0] for texts in replies), strict=True)
            advance(len(piece) / len(distinct))
    finally:
        pool.shutdown(cancel_futures=True)
    return [best[source] for source in sources]


def shared_transformer(job: TrainingJob) -> ModelFolder:
    """The training of a system that has no network of its own."""
    return given_or_trained(job, TRANSFORMER, 1)


@dataclass(frozen=True, kw_only=True)
class System:
    """One kind of dialogue system: how to `train` its model folder, and how to `open` one to reply.

    `SYSTEMS` lists them. The commands read these fields, and never test for a system's name.
    """

    name: str
    train: Callable[[TrainingJob], ModelFolder] = shared_transformer
    open: Callable[[ModelFolder, Decoding, RerankOptions], Responder] = generate
    scorer: Callable[[ModelFolder], Scorer] | None = None  # a retriever has one
    decoding: Decoding = BEAM
    needs: tuple[str, ...] = ("transformer",)  # systems that it trains first, unless they are given
    libraries: tuple[str, ...] = ("torch", "onnxscript")  # of the extra `train`, which its training imports
    sentences: Literal["unused", "optional", "needed"] = "unused"
    neural: bool = True  # if not, no setting of networks or of their training applies
    facts: bool = False  # it learns from the fact behind each response
    rounds: bool = False  # iterative back-translation can run on it
    iterated: bool = False  # it needs rounds, and has one unless more are asked for
    backward: bool = False  # it replies with the help of the backward model
    settings: tuple[str, ...] = ()  # the settings that it reads and most systems do not

    @property
    def decodes(self) -> bool:
        """Whether a network writes its replies. A retriever's does not."""
        return self.neural and not self.scorer

    def check(self, folder: ModelFolder) -> None:
        """Refuse a model that was not trained as this system needs."""
        if self.train not in (shared_transformer, TRANSFORMER.train) and folder.system != self.name:
            raise CaifengError(
                f"{folder.path} was trained as {folder.system}, not as {self.name}. "
                f"Train a model with `caifeng train --system {self.name}`."
            )
        if self.decodes:
            folder.check_taught(Direction.FORWARD)
        if self.backward:
            folder.check_taught(Direction.BACKWARD)


def given_or_trained(job: TrainingJob, system: System, share: float) -> ModelFolder:
    """The job's given model of this system, or else one trained with a share of its budget."""
    for model in job.given:
        if model.system == system.name:
            return model
    return replace(system.train(job.part(system.name, share)), system=system.name)


def count_missing(job: TrainingJob, system: System) -> int:
    """How many of the models that the system needs are not given, and so must be trained."""
    return len(set(system.needs) - {model.system for model in job.given})


def one_network(name: str, architecture: str, **fields: Any) -> System:
    """A system of one network, trained on the real pairs."""

    def train(job: TrainingJob) -> ModelFolder:
        return job.fit(job.tasks(), architecture)

    return System(name=name, train=train, needs=(), rounds=True, **fields)


TRANSFORMER = one_network(
    "transformer", "transformer", open=generate_own_words, decoding=Decoding(candidates=8)
)
