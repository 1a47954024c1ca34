"""A model behind an OpenAI-compatible server."""

import os
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from caifeng import CaifengError
from caifeng.models.inference.decoding import Decoding
from caifeng.models.llm.options import KEY_VARIABLE, LOOPBACK, LlmOptions
from caifeng.models.llm.prompts import Answer, filled, instruction, seed_of

HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
HARMLESS = "今天的天气真不错。"
FAULTS = {"length": "unfinished", "content_filter": "refused"}
WAYS_OUT = {
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed: give the final URL as server"),
    **dict.fromkeys((400, 422), "Check model_name, and use extra_body to change what is sent"),
    **dict.fromkeys((401, 403), f"Put its key in ${KEY_VARIABLE}"),
    **dict.fromkeys((404, 405), "Check model_name, and that server ends as it should, mostly in /v1"),
    429: "Lower concurrency, or check your quota, and run again to carry on",
}
SHORTEST_SECRET = 8  # a stand-in key such as "x" may be part of any text
MOST_QUOTED = 200


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class Completion(BaseModel):
    """The client checks nothing of what a server sends."""

    choices: list[Choice] = Field(min_length=1)


class Server:
    """It may be called from several threads at once."""

    def __init__(self, url: str, options: LlmOptions, how: Decoding) -> None:
        if not find_spec("openai"):
            raise CaifengError("server needs the OpenAI client. In the checkout: pip install '.[openai]'")
        import openai

        self._url, self._options, self._how = url, options, how
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise CaifengError(f"${KEY_VARIABLE} holds characters that no key has. Set it again.")
        try:
            transport = openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=urlsplit(url).hostname not in LOOPBACK,  # no proxy reaches this machine's own ports
                event_hooks={"request": [self._sign]},
            )
        except (ImportError, ValueError):
            raise CaifengError(
                "the proxy in $ALL_PROXY, $HTTP_PROXY or $HTTPS_PROXY cannot be used. Unset it, or for "
                "SOCKS: pip install socksio"
            ) from None
        self._client = openai.OpenAI(
            base_url=url,
            api_key="unused",
            max_retries=options.retries,
            timeout=options.timeout,
            http_client=transport,
        )

    def ask(self, sentence: str) -> list[Answer]:
        """A request for each candidate, since many servers ignore `n`."""
        import openai

        try:
            return [self._answer(sentence, candidate) for candidate in range(self._how.candidates)]
        except openai.APIStatusError as error:
            status = error.status_code
            way_out = WAYS_OUT.get(status, "Run again to carry on")
            raise self._error(f"answered {status} ({self._quoted(error.body)}). {way_out}") from None
        except openai.APITimeoutError:
            raise self._error("did not answer in time. Raise timeout, or lower concurrency") from None
        except openai.APIConnectionError as error:
            cause = self._quoted(error.__cause__)
            raise self._error(f"cannot be reached ({cause}). Start it, and run again to carry on") from None

    def _answer(self, sentence: str, candidate: int) -> Answer:
        import openai

        try:
            choice = self._complete(sentence, candidate)
        except openai.BadRequestError:
            # Providers' content filters answer 400 too. If this passes, the sentence was at fault.
            self._complete(HARMLESS, candidate)
            return Answer("", "refused")
        text = choice.message.content or ""
        if len(self._key) >= SHORTEST_SECRET:
            text = text.replace(self._key, "")
        return Answer(text, "refused" if choice.message.refusal else FAULTS.get(choice.finish_reason or ""))

    def _complete(self, sentence: str, candidate: int) -> Choice:
        options, how = self._options, self._how
        body = {
            "max_tokens": options.max_tokens,
            "temperature": how.temperature if how.method == "sample" else 0,
            "top_p": how.top_p,
            "seed": seed_of(sentence, how, candidate),
        } | options.extra_fields()
        try:
            completion = self._client.chat.completions.create(
                model=str(options.model_name),
                messages=[{"role": "user", "content": filled(options.prompt or instruction(how), sentence)}],
                extra_body={name: value for name, value in body.items() if value is not None},
            )
            return Completion.model_validate(completion, from_attributes=True).choices[0]
        except ValueError:
            raise self._error("sent no chat completion. Check that it is the URL of the API") from None

    def _sign(self, request: Any) -> None:
        """The client adds keys, ids and headers from OPENAI_* variables, which are not this server's."""
        for name in set(request.headers) - HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _quoted(self, cause: object) -> str:
        """Servers repeat a key that they refuse."""
        text = str((cause.get("message", cause) if isinstance(cause, dict) else cause) or "no reason given")
        return " ".join((text.replace(self._key, "***") if self._key else text).split())[:MOST_QUOTED]

    def _error(self, what: str) -> CaifengError:
        return CaifengError(f"{self._url} {what}.")
