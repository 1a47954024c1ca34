"""Which model writes the contexts, and each kind of model as a writer of candidates."""

import math
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.judge_folder import JudgeFolder
from caifeng.models.llm import hugging_face
from caifeng.models.llm.prompts import CONTINUATION, LanguageModel, instruction
from caifeng.models.llm.writer import ContextWriter
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.names import public_name
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.storage.contexts import CANDIDATES
from caifeng.pipeline.storage.signatures import sign

# Users' cached contexts are filed under signatures that begin with this, so it must not change.
SIGNED = pa.struct(
    {"context": pa.string(), "likelihood": pa.float32(), "prior": pa.float32(), "fault": pa.string()}
)


class Writer(Protocol):
    def __call__(self, texts: list[str]) -> pa.Table:
        """The CANDIDATES of the sentences."""

    def close(self) -> None:
        """Make the calls that wait for a server give up at once."""


class Identity(NamedTuple):
    name: str  # what pairs give as their `model`
    signature: str  # of all that the candidates depend on


def identity(options: Backtranslate) -> Identity:
    """It loads no model and makes no request. Users' cached contexts are filed under the signature."""
    folder, how = None if options.is_language_model else _folder(options), options.decoding()
    options.check_honoured()
    if folder:
        folder.check_taught(Direction.BACKWARD)
        floor = _floor(options)
        asked = [*astuple(how), floor] if floor > -math.inf else list(astuple(how))
        return Identity(folder.name, sign(SIGNED, folder.digest, asked))
    prompts = options.prompt or (instruction(how), CONTINUATION)
    asked = [SIGNED, prompts, how.max_chars, options.max_tokens, how.method, how.candidates]
    asked += [how.temperature, how.top_p, how.seed, options.extra_fields() if options.server else how.top_k]
    if options.model:
        digest = hugging_face.folder_digest(options.model)
        return Identity(f"{options.model.resolve().name}-{digest[:8]}", sign(digest, asked))
    name = str(options.model_name)
    if not options.server and (name.startswith(("/", ".", "~")) or Path(name, hugging_face.CONFIG).exists()):
        raise CaifengError(f"{name} is a folder, not a name on the Hub. Give it as model.")
    return Identity(public_name(name), sign(name, asked))


def writer(options: Backtranslate) -> Writer:
    """Load the model."""
    how = options.decoding()
    if not options.is_language_model:
        return _Own(DialogueModel.quick(_folder(options).facing(Direction.BACKWARD)), how, _floor(options))
    if not options.server:
        return _Prompted(
            hugging_face.HuggingFace(options.model or str(options.model_name), options, how), options
        )
    from caifeng.models.llm.server import Server

    return _Prompted(Server(options.server, options, how), options)


def _folder(options: Backtranslate) -> ModelFolder:
    try:
        return ModelFolder.open(options.model)
    except CaifengError as error:
        if options.model and not options.model.exists():
            raise CaifengError(f"{error} For a model on the Hugging Face Hub, set model_name.") from None
        raise


def _floor(options: Backtranslate) -> float:
    """Only a model with a judge of its own knows which beams are hopeless, and only for default decoding."""
    judge, usual = JudgeFolder.of(options.model), options.decoding() == Backtranslate().decoding()
    return judge.floor if usual and judge.belongs_to(options.model) else -math.inf


@dataclass
class _Own:
    model: DialogueModel
    how: Decoding
    floor: float

    def __call__(self, texts: list[str]) -> pa.Table:
        most = self.how.max_chars
        written = self.model.write(Direction.BACKWARD, texts, self.how, self.floor)
        offers = [
            [(*one, None if len(one.text) < most else "unfinished") for one in some] for some in written
        ]
        return pa.table([texts, offers], schema=CANDIDATES)

    def close(self) -> None:
        pass


class _Prompted:
    """Few servers give probabilities, so these candidates have no likelihood."""

    def __init__(self, model: LanguageModel, options: Backtranslate) -> None:
        self._writer = ContextWriter(model, str(options.model_name or options.model), options.max_chars)

    def __call__(self, texts: list[str]) -> pa.Table:
        offers = [[(one.text, None, None, one.fault) for one in some] for some in self._writer.write(texts)]
        return pa.table([texts, offers], schema=CANDIDATES)

    def close(self) -> None:
        self._writer.close()
