"""Which model writes the contexts, and each kind of model as a writer of scored candidates."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Self

import pyarrow as pa

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import SAMPLING, Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.llm import hugging_face
from caifeng.models.llm.options import LlmOptions
from caifeng.models.llm.prompts import CONTINUATION, Answer, LanguageModel, instruction
from caifeng.models.llm.writer import ContextWriter
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.names import public_name
from caifeng.pipeline.storage.signatures import sign

CANDIDATE = pa.struct(
    {"context": pa.string(), "likelihood": pa.float32(), "prior": pa.float32(), "fault": pa.string()}
)
CANDIDATES = pa.schema({"text": pa.string(), "candidates": pa.list_(CANDIDATE)})
# Settings that only some generators can honour.
OWN_ONLY = {"diversity", "brevity", "no_repeat", "no_copy", "min_likelihood", "min_gain"}
SERVER_ONLY = {"extra_body", "concurrency", "retries", "timeout"}


class Writer(Protocol):
    def __call__(self, texts: list[str]) -> pa.Table:
        """The CANDIDATES of the sentences."""

    def close(self) -> None:
        """Make the calls that wait for a server give up at once."""


class Identity(NamedTuple):
    name: str  # what pairs give as their `model`
    signature: str  # of all that the candidates depend on


@dataclass(frozen=True, kw_only=True)
class Generation(LlmOptions, Decoding):
    method: Literal["auto", "sample", "beam"] = field(  # type: ignore[assignment]
        default="auto",
        metadata={"help": "sample or beam. auto is beam for own models, if no sampling option is set."},
    )
    model: Path | None = field(
        default=None, metadata={"help": "A folder from `caifeng train`, or of a Hugging Face model."}
    )

    def __post_init__(self) -> None:
        Decoding.__post_init__(self)
        LlmOptions.__post_init__(self)
        if self.model and self.model_name:
            raise ValueError("model and model_name each name a generator. Set only one")
        if self.server and self.method == "beam" and self.candidates > 1:
            raise ValueError("a server has no beam search. Sample, or set candidates to 1 for greedy")

    @property
    def is_language_model(self) -> bool:
        """Whether it is someone else's model, and not one of caifeng's own."""
        return bool(self.model_name or (self.model and (self.model / hugging_face.CONFIG).is_file()))

    def identity(self) -> Identity:
        """It loads no model and makes no request."""
        if self.method == "auto":
            return self._decided().identity()
        folder = None if self.is_language_model else self._folder()
        self._check_honoured()
        if folder:
            folder.check_taught(Direction.BACKWARD)
            how = [getattr(self, one.name) for one in fields(Decoding)]
            return Identity(folder.name, sign(CANDIDATE, folder.digest, how))
        prompts = self.prompt or (instruction(self), CONTINUATION)
        asked = [CANDIDATE, prompts, self.max_chars, self.max_tokens, self.method, self.candidates]
        asked += [self.temperature, self.top_p, self.seed, self.extra_fields() if self.server else self.top_k]
        if self.model:
            digest = hugging_face.folder_digest(self.model)
            return Identity(f"{self.model.resolve().name}-{digest[:8]}", sign(digest, asked))
        name = str(self.model_name)
        if not self.server and (name.startswith(("/", ".", "~")) or Path(name, hugging_face.CONFIG).exists()):
            raise CaifengError(f"{name} is a folder, not a name on the Hub. Give it as model.")
        return Identity(public_name(name), sign(name, asked))

    def writer(self) -> Writer:
        """Load the model."""
        if self.method == "auto":
            return self._decided().writer()
        if not self.is_language_model:
            return _Own(DialogueModel(self._folder()), self)
        if not self.server:
            return _Prompted(hugging_face.HuggingFace(self.model or str(self.model_name), self, self), self)
        from caifeng.models.llm.server import Server

        return _Prompted(Server(self.server, self, self), self)

    def _decided(self) -> Self:
        """A small model's beams make sense more often than its samples."""
        sampled = self.is_language_model or self._changed() & {*SAMPLING, "seed"}
        return replace(self, method="sample" if sampled and not self.diversity else "beam")

    def _changed(self) -> set[str]:
        return {one.name for one in fields(self) if getattr(self, one.name) != one.default}

    def _check_honoured(self) -> None:
        """Not in `__post_init__`, where a relative `model` does not yet show what kind it is."""
        if self.server:
            kind, ignored = "a server", OWN_ONLY | {"top_k"}
        elif self.is_language_model:
            kind, ignored = "a Hugging Face model", OWN_ONLY | SERVER_ONLY
        else:
            kind, ignored = "caifeng's own model", SERVER_ONLY | {"prompt", "max_tokens"}
        if refused := ignored & self._changed():
            raise CaifengError(f"{kind} cannot honour {min(refused)}. Leave it at its default.")

    def _folder(self) -> ModelFolder:
        try:
            return ModelFolder.open(self.model)
        except CaifengError as error:
            if self.model and not self.model.exists():
                raise CaifengError(f"{error} For a model on the Hugging Face Hub, set model_name.") from None
            raise


@dataclass
class _Own:
    model: DialogueModel
    how: Decoding

    def __call__(self, texts: list[str]) -> pa.Table:
        most = self.how.max_chars
        written = self.model.write(Direction.BACKWARD, texts, self.how)
        # One that ran into the length limit is never chosen, so it is not worth the work of a prior.
        written = [[one for one in some if len(one.text) < most] or some[:1] for some in written]
        priors = iter(self.model.prior(Direction.FORWARD, [one.text for some in written for one in some]))
        offers = [
            [(*one, next(priors), None if len(one.text) < most else "unfinished") for one in some]
            for some in written
        ]
        return pa.table([texts, offers], schema=CANDIDATES)

    def close(self) -> None:
        pass


class _Prompted:
    """Few servers give probabilities, and none the prior, so the bundled model scores what is written."""

    def __init__(self, model: LanguageModel, options: Generation) -> None:
        self._writer = ContextWriter(model, str(options.model_name or options.model), options.max_chars)
        self._scorer = DialogueModel(ModelFolder.open())

    def __call__(self, texts: list[str]) -> pa.Table:
        return pa.table([texts, list(map(self._offers, texts, self._writer.write(texts)))], schema=CANDIDATES)

    def close(self) -> None:
        self._writer.close()

    def _offers(self, sentence: str, answers: list[Answer]) -> list[tuple[str, float, float, str | None]]:
        contexts, faults = [answer.text for answer in answers], [answer.fault for answer in answers]
        likelihoods = self._scorer.score(Direction.BACKWARD, [sentence] * len(contexts), contexts)
        priors = self._scorer.prior(Direction.FORWARD, contexts)
        return list(zip(contexts, likelihoods, priors, faults, strict=True))
