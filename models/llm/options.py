"""The settings of a language model and of the server that it may run on."""

import json
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any, ClassVar
from urllib.parse import urlsplit

KEY_VARIABLE = "CAIFENG_API_KEY"  # fixed, so that no settings file can point at another secret
SLOT = "{text}"
MOST_CONCURRENT = 512
LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")  # servers print the last as their address


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    key_variable: ClassVar[str] = KEY_VARIABLE

    model_name: str | None = field(
        default=None, metadata={"help": "A model on the Hugging Face Hub, or the model to ask `server` for."}
    )
    max_tokens: int = field(
        default=128, metadata={"help": "A language model's answer is cut off here, thinking included."}
    )
    server: str | None = field(
        default=None, metadata={"help": f"URL of an OpenAI-compatible server; its key is ${KEY_VARIABLE}."}
    )
    extra_body: str | None = field(
        default=None, metadata={"help": "JSON fields to add to each request; null leaves a field out."}
    )
    concurrency: int = field(
        default=8, metadata={"help": "How many requests to the server may be open at once."}
    )
    retries: int = field(default=5, metadata={"help": "How often to send a failed request again."})
    timeout: float = field(
        default=120.0, metadata={"help": "Seconds that one request may take, to its last byte."}
    )

    def __post_init__(self) -> None:
        if not (self.max_tokens >= 1 and self.retries >= 0 and 0 < self.timeout <= 86_400):
            raise ValueError("max_tokens must be 1 or more, retries 0 or more, and timeout above 0, to a day")
        if not 1 <= self.concurrency <= MOST_CONCURRENT:
            raise ValueError(f"concurrency must lie between 1 and {MOST_CONCURRENT}")
        if self.server:
            _check_url(self.server, self.key_variable)
            if not self.model_name:
                raise ValueError("server needs model_name, the model to ask it for")
        if taken := sorted({"model", "messages", "stream", "n"} & set(self.extra_fields())):
            raise ValueError(f"extra_body cannot set {taken[0]}")

    def extra_fields(self) -> dict[str, Any]:
        try:
            content = json.loads(self.extra_body or "{}")
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            raise ValueError('extra_body must be a JSON object, such as {"top_k": 20}')
        return content


@dataclass(frozen=True, kw_only=True)
class LlmOptions(ServerOptions):
    prompt: str | None = field(
        default=None, metadata={"help": f"Your own prompt for a language model; {SLOT} is the sentence."}
    )

    def __post_init__(self) -> None:
        if self.prompt is not None and SLOT not in self.prompt:
            raise ValueError(f"prompt must hold {SLOT}, where the sentence goes")
        super().__post_init__()


def _check_url(url: str, key_variable: str) -> None:
    """No message repeats the URL, since a bad one may hold a secret."""
    if any(mark in url for mark in "@?#"):
        raise ValueError(f"server cannot hold a password or a query. Put the key in ${key_variable}")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if re.fullmatch(r"(\d+\.){3}\d+", parts.hostname or ""):
            IPv4Address(parts.hostname)
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("server must be a URL such as http://127.0.0.1:8000/v1")
