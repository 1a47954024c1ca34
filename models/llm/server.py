"""A model behind an OpenAI-compatible server, as a writer of contexts."""

from collections.abc import Sequence
from contextlib import suppress

from caifeng.models.inference.decoding import Decoding
from caifeng.models.llm.client import ChatClient, Declined
from caifeng.models.llm.options import LlmOptions
from caifeng.models.llm.prompts import Answer, filled, instruction, seed_of

# No filter objects to it. It is long, so that it also fails where a prompt has no room for a real sentence.
HARMLESS = (
    "今天的天气真不错，早上我沿着河边慢慢走了一圈，看见柳树已经发芽，几只鸭子在水里游来游去。"
    "回家的路上买了豆浆和包子，吃完以后给阳台上的花浇了水，又把书架整理了一遍，"
    "下午打算泡一壶茶，把上周没看完的那本游记看完。"
)


class Server:
    """Asks for all candidates of a sentence in one request, if the server takes `n`. Threads may share it."""

    def __init__(self, url: str, options: LlmOptions, how: Decoding) -> None:
        self._client, self._options, self._how = ChatClient(url, options), options, how
        self._takes_n: bool | None = None  # unknown until a request with `n` has passed, or failed for it

    def ask(self, sentences: Sequence[str]) -> list[list[Answer]]:
        return [self._candidates(sentence) for sentence in sentences]

    def close(self) -> None:
        self._client.close()

    def _candidates(self, sentence: str) -> list[Answer]:
        answers: list[Answer] = []
        while len(answers) < self._how.candidates:  # a server may ignore `n`
            with suppress(Declined):
                answers += self._remaining(sentence, len(answers))
                continue
            # The cause is the key or a setting, `n`, or the sentence. The first raises here and ends the run.
            self._request(HARMLESS, 0)
            try:
                answers += self._request(sentence, len(answers))
            except Declined as declined:
                return [*answers, Answer("", declined.reason)]
            if self._takes_n is None:
                self._takes_n = False
        return answers

    def _remaining(self, sentence: str, first: int) -> list[Answer]:
        count = 1 if self._takes_n is False else self._how.candidates - first
        answers = self._request(sentence, first, count)
        if count > 1:
            self._takes_n = True
        return answers

    def _request(self, sentence: str, first: int, count: int = 1) -> list[Answer]:
        """Up to `count` answers, starting at the candidate with the number `first`."""
        options, how = self._options, self._how
        fields = {
            "max_tokens": options.max_tokens,
            "temperature": how.temperature if how.method == "sample" else 0,
            "top_p": how.top_p,
            "seed": seed_of(sentence, how, first),
            "n": count if count > 1 else None,
        }
        return self._client.complete(filled(options.prompt or instruction(how), sentence), fields)[:count]
