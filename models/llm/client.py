"""Requests to an OpenAI-compatible server: its key, deadlines, retries and rate limits."""

import asyncio
import json
import os
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from caifeng import CaifengError
from caifeng.extras import require
from caifeng.models.llm.completions import BROKEN_OFF, Completion, complaint_in
from caifeng.models.llm.options import LOOPBACK, ServerOptions
from caifeng.models.llm.prompts import Answer
from caifeng.retry_after import seconds_to_wait

HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed: give the final URL as server"),
    **dict.fromkeys((400, 422), "Check model_name, and use extra_body to change what is sent"),
    **dict.fromkeys((401, 403), "Put its key in ${key_variable}"),
    **dict.fromkeys((404, 405), "Check model_name, and that server ends as it should, mostly in /v1"),
    429: "Lower concurrency, or check your quota, and run again to carry on",
}
MODERATION = (400, 403, 422, 451, 500)  # what content filters answer, among other things
# Seconds. A pause doubles with each try, so that the default retries outlast a limit per minute.
FIRST_PAUSE, FIRST_RATE_LIMIT_PAUSE, LONGEST_PAUSE = 0.5, 4.0, 60.0
LONGEST_RETRY_AFTER = 600
SHORTEST_SECRET = 8  # a stand-in key such as "x" may be part of any text
MOST_QUOTED = 200


class Declined(CaifengError):
    """A failure that the prompt's text may have caused. If it did, `reason` is what to reject it for."""

    reason = "refused"


class BrokenOff(Declined):
    reason = "unfinished"


class TryAgain(Exception):
    """A failure that may pass. `error` is raised if it outlasts the retries."""

    def __init__(self, error: CaifengError, status: int = 0, asked_wait: float | None = None) -> None:
        self.error, self.rate_limited, self.asked_wait = error, status == 429, asked_wait

    def pause(self, failures: int) -> float:
        if self.asked_wait:
            return self.asked_wait
        first = FIRST_RATE_LIMIT_PAUSE if self.rate_limited else FIRST_PAUSE
        return min(LONGEST_PAUSE, first * 2.0 ** min(failures - 1, 10))


class ChatClient:
    """Sends chat completion requests for any number of threads.

    The requests run on an event loop in a thread of its own. Unlike a blocked thread, a request there
    can be cancelled, both at its deadline and by `close`.
    """

    def __init__(self, url: str, options: ServerOptions) -> None:
        require("openai", "server", "openai")
        self._url, self._options = url, options
        self._key = os.environ.get(options.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise CaifengError(f"${options.key_variable} holds characters that no key has. Set it again.")
        self._api = _open_api(url, self._key)
        self._answered, self._paused_until = 0, 0.0
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        threading.Thread(target=_run_loop, args=(self._loop, self._api), daemon=True).start()
        self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop)

    def complete(self, prompt: str, fields: Mapping[str, Any]) -> list[Answer]:
        """An answer for each choice that the server sends. `extra_body` overrides the request's `fields`."""
        messages = [{"role": "user", "content": prompt}]
        merged = {"model": self._options.model_name, "messages": messages, **fields}
        merged |= self._options.extra_fields()
        body = {name: value for name, value in merged.items() if value is not None}
        with self._lock:
            if not self._stop.alive:
                raise self._error("is no longer being asked")
            request = asyncio.run_coroutine_threadsafe(self._send_with_retries(body), self._loop)
        try:
            return request.result()
        finally:
            request.cancel()

    def close(self) -> None:
        """Cancel every request and pause, so that the threads in `complete` raise at once."""
        with self._lock:
            self._stop()

    async def _send_with_retries(self, body: dict[str, Any]) -> list[Answer]:
        failures, answered = 0, self._answered
        while True:
            while (wait := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            try:
                return await self._send(body)
            except TryAgain as failure:
                # A limit that lets other requests through is no reason to give up on this one.
                others_passed = failure.rate_limited and self._answered > answered
                failures, answered = 1 if others_passed else failures + 1, self._answered
                pause = failure.pause(failures)
                if failures > self._options.retries or pause > LONGEST_RETRY_AFTER:
                    raise failure.error from None
                if failure.rate_limited:  # it holds for every request
                    self._paused_until = max(self._paused_until, time.monotonic() + pause)
                await asyncio.sleep(pause)

    async def _send(self, body: dict[str, Any]) -> list[Answer]:
        import openai

        try:
            async with asyncio.timeout(self._options.timeout):
                text = await self._api.post("/chat/completions", body=body, cast_to=str)
        except openai.APIStatusError as error:
            raise self._status_failure(error.response) from None
        except (TimeoutError, openai.APITimeoutError):
            late = self._error("did not answer in time. Raise timeout, or lower concurrency")
            raise TryAgain(late) from None
        except openai.APIConnectionError as error:
            cause = self._quoted(str(error.__cause__ or ""))
            gone = self._error(f"cannot be reached ({cause}). Start it, and run again to carry on")
            raise TryAgain(gone) from None
        answers = self._read(text)
        self._answered += 1
        return answers

    def _read(self, body: str) -> list[Answer]:
        try:
            choices = Completion.model_validate(json.loads(body)).choices
        except (ValueError, RecursionError):
            said = self._quoted(complaint_in(body))
            what = f"sent no chat completion ({said}). Check that it is the URL of the API"
            raise self._error(what, Declined) from None
        if all(choice.ending in BROKEN_OFF for choice in choices):
            what = f"broke off its answer ({choices[0].ending}). Run again to carry on"
            raise TryAgain(self._error(what, BrokenOff))
        answers = [choice.answer() for choice in choices]
        if len(self._key) < SHORTEST_SECRET:
            return answers
        return [Answer(text.replace(self._key, ""), fault) for text, fault in answers]

    def _status_failure(self, response: Any) -> Exception:
        status = response.status_code
        advice = ADVICE.get(status, "Run again to carry on").format(key_variable=self._options.key_variable)
        what = f"answered {status} ({self._quoted(complaint_in(response.text))}). {advice}"
        error = self._error(what, Declined if status in MODERATION else CaifengError)
        if status < 500 and status not in (408, 409, 429):
            return error
        return TryAgain(error, status, seconds_to_wait(response.headers.get("retry-after", "")))

    def _quoted(self, said: str) -> str:
        """The server's words, fit for one line of a terminal. Servers repeat a key that they refuse."""
        words = (said.replace(self._key, "***") if self._key else said).split()
        return "".join(filter(str.isprintable, " ".join(words)[:MOST_QUOTED])) or "no reason given"

    def _error(self, what: str, kind: type[CaifengError] = CaifengError) -> CaifengError:
        return kind(f"{self._url} {what}.")


def _open_api(url: str, key: str) -> Any:
    import openai

    async def set_headers(request: Any) -> None:
        """The library adds keys, ids and headers from OPENAI_* variables, which are not this server's."""
        for name in set(request.headers) - HEADERS:
            del request.headers[name]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    try:
        transport = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=urlsplit(url).hostname not in LOOPBACK,  # no proxy reaches this machine's own ports
            event_hooks={"request": [set_headers]},
        )
    except (ImportError, ValueError):
        raise CaifengError(
            "the proxy in $ALL_PROXY, $HTTP_PROXY or $HTTPS_PROXY cannot be used. Unset it, or for "
            "SOCKS: pip install socksio"
        ) from None
    return openai.AsyncOpenAI(
        base_url=url, api_key="unused", max_retries=0, timeout=None, http_client=transport
    )


def _run_loop(loop: asyncio.AbstractEventLoop, api: Any) -> None:
    """Run the loop until it is stopped, then cancel what is left on it and close the connections."""
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        loop.run_forever()
        for task in asyncio.all_tasks(loop):
            task.cancel()
        runner.run(api.close())
