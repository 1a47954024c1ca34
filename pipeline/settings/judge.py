"""The settings of a large model that judges pairs or sentences in place of the bundled models."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from caifeng.models.llm.options import ServerOptions

KEY_VARIABLE = "CAIFENG_JUDGE_API_KEY"  # not the generator's, whose server may be someone else's
MOST_PER_REQUEST = 100


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(ServerOptions):
    """Let a large model score the pairs or the sentences, in place of the bundled models."""

    key_variable: ClassVar[str] = KEY_VARIABLE

    model_name: str | None = field(default=None, metadata={"help": "The model to ask `server` for."})
    max_tokens: int = field(default=1024, metadata={"help": "Its answer is cut off here, thinking included."})
    server: str | None = field(
        default=None, metadata={"help": f"URL of an OpenAI-compatible server; its key is ${KEY_VARIABLE}."}
    )
    scores: Literal["pairs", "sentences", "both"] = field(
        default="pairs", metadata={"help": "What it scores: pairs, sentences (for quality), or both."}
    )
    per_request: int = field(default=20, metadata={"help": "About how many of them go in one request."})

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model_name or self.of_sentences) and not self.server:
            raise ValueError("a large model needs server, the URL to ask")
        if not 1 <= self.per_request <= MOST_PER_REQUEST:
            raise ValueError(f"per_request must lie between 1 and {MOST_PER_REQUEST}")

    @property
    def of_pairs(self) -> bool:
        return bool(self.server) and self.scores != "sentences"

    @property
    def of_sentences(self) -> bool:
        return self.scores != "pairs"
