"""Answer one context: `caifeng.pipeline.reply`, which the command `reply` calls."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.inference.decoding import Decoding
from caifeng.models.systems.system import RerankOptions
from caifeng.models.vocabulary import MAX_CHARS
from caifeng.pipeline.dialogue.under_test import open_systems

UNDECODED = re.compile("[\ud800-\udfff]")  # how Python hands over the bytes of an argument that are not text


@dataclass(frozen=True)
class Reply:
    context: str  # once cleaned
    replies: list[str]  # best first

    @property
    def text(self) -> str:
        return self.replies[0]


def reply(
    context: str,
    *,
    model: str | Path | None = None,
    system: str | None = None,
    earlier: str | Sequence[str] = (),
    persona: str = "",
    emotion: str = "",
    **settings: Any,
) -> Reply:
    """The replies to a context that pass the toxicity filter, from `model` or else the bundled one.

    `earlier` holds the turns before it, oldest first. `settings` are the command's other flags.
    """
    if unknown := settings.keys() - vars(Decoding()).keys() - vars(RerankOptions()).keys():
        raise TypeError(f"reply() has no setting {min(unknown)!r}")
    turns = [earlier, context] if isinstance(earlier, str) else [*earlier, context]
    if any(UNDECODED.search(text) for text in (*turns, persona, emotion)):
        raise CaifengError(
            "the text has bytes that are not UTF-8. Set the terminal to UTF-8 and type it again."
        )
    *turns, context = Clean().apply(pa.array(turns, pa.string())).texts.to_pylist()
    if not 0 < len(context) <= MAX_CHARS:
        raise CaifengError(
            f"the context has {len(context)} characters once cleaned; it needs 1 to {MAX_CHARS}."
        )
    [replier] = open_systems(
        [None if model is None else Path(model)], [] if system is None else [system], settings
    )
    folder = replier.folder
    if turns and folder.framing.turns == 1:
        raise CaifengError(f"{folder.path} reads one turn only. Train a model with --turns.")
    if (persona or emotion) and not folder.framing.prefixes:
        raise CaifengError(f"{folder.path} knows no persona or emotion. Train a model with --prefixes.")
    [written] = replier.open()([folder.framing.source([*filter(None, turns), context], persona, emotion)])
    if not any(written):
        raise CaifengError(f"{folder.path} has no reply to this context. Train it on more pairs.")
    texts = pa.array(written)
    if not (replies := texts.filter(Toxicity().judge(texts).kept).to_pylist()):
        raise CaifengError("every reply was toxic. Try another --seed, or more --candidates.")
    return Reply(context, replies)
