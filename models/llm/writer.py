"""Candidate contexts from a language model: its answers tidied, each with its fault if it has one."""

import threading
from collections import deque
from collections.abc import Sequence

from caifeng import CaifengError
from caifeng.models.llm.prompts import Answer, LanguageModel
from caifeng.models.llm.tidying import tidy

OVERSHOOT = 2  # language models count characters badly, so they may write this many times `max_chars`
WATCHED = 200  # the latest sentences, over which the share of cut-off ones is taken
FEWEST_CUT_OFF = 20  # fewer than this stop no run
THINKING_OFF = {
    "DeepSeek": '{"thinking": {"type": "disabled"}}',
    "DashScope": '{"enable_thinking": false}',
    "vLLM": '{"chat_template_kwargs": {"enable_thinking": false}}',
}


class ContextWriter:
    """Asks a language model, tidies its answers and watches for cut-off ones. As thread-safe as the model."""

    def __init__(self, model: LanguageModel, name: str, max_chars: int) -> None:
        self._model, self._name, self._longest = model, name, OVERSHOOT * max_chars
        self._cut_off: deque[bool] = deque(maxlen=WATCHED)
        self._lock = threading.Lock()

    def write(self, sentences: Sequence[str]) -> list[list[Answer]]:
        """The distinct candidates of each sentence, of which there is at least one."""
        self._check_cut_off()
        written = [list(dict.fromkeys(map(self._tidy, answers))) for answers in self._model.ask(sentences)]
        with self._lock:
            self._cut_off.extend(all(one.fault == "unfinished" for one in answers) for answers in written)
        self._check_cut_off()
        return written

    def close(self) -> None:
        """Give up what is under way. Any thread may call it."""
        self._model.close()

    def _tidy(self, answer: Answer) -> Answer:
        text, fault = tidy(answer)
        return Answer(text, fault or ("too_long" if len(text) > self._longest else None))

    def _check_cut_off(self) -> None:
        """Stop a model that spends its tokens on thinking, before it runs up a bill for nothing."""
        with self._lock:
            cut_off, watched = sum(self._cut_off), len(self._cut_off)
        if cut_off >= FEWEST_CUT_OFF and 2 * cut_off > watched:
            switches = ", ".join(f"'{body}' for {server}" for server, body in THINKING_OFF.items())
            raise CaifengError(
                f"{self._name} finished no answer for {cut_off} of the last {watched} sentences. "
                f"Raise max_tokens, or turn a server's thinking off with extra_body: {switches}."
            )
