"""What a forward model reads besides the last turn: earlier turns, persona, emotion, a retrieved text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from caifeng.models.vocabulary import MARK, MAX_CHARS, TURN

MAX_TURNS, PREFIX_CHARS, HINT_CHARS = 16, 24, 64


@dataclass(frozen=True, kw_only=True)
class Framing:
    turns: int = field(default=1, metadata={"help": "Turns of the context that the forward model reads."})
    prefixes: bool = field(default=False, metadata={"help": "Also read the replier's persona and emotion."})

    def __post_init__(self) -> None:
        if not 1 <= self.turns <= MAX_TURNS:
            raise ValueError(f"turns must lie between 1 and {MAX_TURNS}")

    def source(self, turns: Sequence[str], persona: str = "", emotion: str = "") -> str:
        """One text, from turns in order. If it is too long, the oldest characters are cut."""
        traits = [("人设", persona), ("情绪", emotion)] if self.prefixes else []
        prefix = "".join(
            f"{name}{''.join(text.split())[:PREFIX_CHARS]}{TURN}" for name, text in traits if text
        )
        *earlier, last = turns[-self.turns :]
        return prefix + TURN.join([*earlier, last[:MAX_CHARS]])[len(prefix) - MAX_CHARS :]


def last_turn(source: str) -> str:
    return source.rsplit(TURN, 1)[-1]


def hinted(source: str, hint: str) -> str:
    """The source, followed by a retrieved reply or fact."""
    return (source + MARK + hint[:HINT_CHARS])[-MAX_CHARS:] if hint else source
