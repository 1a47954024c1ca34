"""The settings of a large model that judges pairs in place of the bundled judge."""

from dataclasses import dataclass, field
from typing import ClassVar

from caifeng.models.llm.options import ServerOptions

KEY_VARIABLE = "CAIFENG_JUDGE_API_KEY"  # not the generator's, whose server may be someone else's
MOST_PAIRS = 100


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(ServerOptions):
    """Let a large model score the pairs, in place of the bundled judge."""

    key_variable: ClassVar[str] = KEY_VARIABLE

    model_name: str | None = field(default=None, metadata={"help": "The model to ask `server` for."})
    max_tokens: int = field(default=1024, metadata={"help": "Its answer is cut off here, thinking included."})
    server: str | None = field(
        default=None, metadata={"help": f"URL of an OpenAI-compatible server; its key is ${KEY_VARIABLE}."}
    )
    pairs: int = field(default=20, metadata={"help": "About how many pairs go in one request."})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model_name and not self.server:
            raise ValueError("model_name needs server, the URL to ask")
        if not 1 <= self.pairs <= MOST_PAIRS:
            raise ValueError(f"pairs must lie between 1 and {MOST_PAIRS}")
