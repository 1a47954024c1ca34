"""Which model writes the contexts, and each kind of model as a writer of candidates."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa

from caifeng import CaifengError
from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import Decoding
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.llm import hugging_face
from caifeng.models.llm.prompts import CONTINUATION, LanguageModel, instruction
from caifeng.models.llm.writer import ContextWriter
from caifeng.models.vocabulary import Direction
from caifeng.pipeline.names import public_name
from caifeng.pipeline.settings.backtranslate import Backtranslate
from caifeng.pipeline.storage.contexts import CANDIDATE, CANDIDATES
from caifeng.pipeline.storage.signatures import sign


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
        return Identity(folder.name, sign(CANDIDATE, folder.digest, list(astuple(how))))
    prompts = options.prompt or (instruction(how), CONTINUATION)
    asked = [CANDIDATE, prompts, how.max_chars, options.max_tokens, how.method, how.candidates]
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
        return _Own(DialogueModel.quick(_folder(options)), how)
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


@dataclass
class _Own:
    model: DialogueModel
    how: Decoding

    def __call__(self, texts: list[str]) -> pa.Table:
        most = self.how.max_chars
        written = self.model.write(Direction.BACKWARD, texts, self.how)
        offers = [
            [(*one, None, None if len(one.text) < most else "unfinished") for one in some] for some in written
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
