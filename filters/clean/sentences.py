"""Cut passages into sentences, and tell which of these cannot stand alone."""

import sys
from functools import cache

import numpy as np
import pyarrow as pa

from caifeng.filters.clean.characters import CLOSERS, LATIN, OPENERS, STOPS
from caifeng.filters.clean.cues import mark
from caifeng.filters.clean.rule import Rejection, any_of
from caifeng.filters.codepoints import CodePoints, kernel

_LEANS_BACK = any_of(
    "—— 但[^愿凡] 可是 可[，这那他她它我你] 然而 而[^今] 不过 只不过 只是 却 相反 反之 反过来 "
    "否则 不然 要不 因此 因而 因为[^，]*(?:，[^所才就]*)?$ "  # 因为懂得，所以慈悲 is whole
    "所以 于是 从而 故[而此，曰] 是故 是以 由此 可见 结果[，是] 总之 总而言之 综上 显然， 当然 并且 "
    "况且 何况 更何况 甚至 此外 另外 另一 除此 同时 与此 同样 还有 再[者说] 加上 以及 或者 或是 还是 又 "
    "也[^许] 亦 则 然后 接着 接下来 随后 之后 后来 最后， 首先 其[次中一二三他余] "
    "第[一二三四五六七八九十][，、：是点步] 例如 比如 譬如 比方 即[，是] 就是 就像 就好 换句话 换言之 如此 "
    "为此 对此 前者 后者 [两二三]者 上述 以上 下面 这(?:[^世个辈一]|个[^世时社]|一[^生辈]) "
    "那[么是样就也时种不里] 它 她 他[^人乡山] 此[^生情去身] "
    "是的 至少 在这(?:[里种样些一]|个[^世时社]) 从[那此] 对于?这 正因为?如此 正是这"
)
_ONLY_NAMES_SPEAKER = "^[^，,]{1,8}[说问答]道?。$"
_HALF_A_QUOTE = "^[^“]*”|“[^”]*$|^[^（(]*[^0-9（(]）|（[^）)]*$"
FRAGMENT = Rejection("fragment", [], f"^{_LEANS_BACK}|{_ONLY_NAMES_SPEAKER}|{_HALF_A_QUOTE}")

_STOP, _OPEN, _CLOSE, _TOGGLE, _QUOTE, _FULL_STOP, _APOSTROPHE, _LETTER = (1 << place for place in range(8))


@cache
def _roles() -> np.ndarray:
    roles = np.zeros(sys.maxunicode + 1, np.uint8)
    mark(roles, STOPS, _STOP)
    mark(roles, "。", _FULL_STOP)
    mark(roles, OPENERS + "([", _OPEN)
    mark(roles, CLOSERS + ")]", _CLOSE)
    mark(roles, "’", _APOSTROPHE)
    mark(roles, LATIN, _LETTER)
    mark(roles, '"＂', _TOGGLE)
    mark(roles, '”’」』"＂', _QUOTE)
    return roles


def sentences(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The sentences of `texts`, in order, and the row that each came from. Rows must not be empty."""
    codes, offsets = CodePoints.of(texts)
    starts = np.zeros(len(codes) + 1, np.bool_)
    starts[offsets] = True
    _find_starts(_roles()[codes], offsets, starts)
    cuts = np.flatnonzero(starts)
    return CodePoints(codes, cuts).to_arrow(), np.searchsorted(offsets, cuts[:-1], "right") - 1


@kernel
def _find_starts(roles: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        depth, quoted, ended, previous = 0, False, False, 0
        for at in range(offsets[row], offsets[row + 1]):
            role = int(roles[at])
            if role & _APOSTROPHE and previous & _LETTER:
                role = 0
            if ended and not role & (_STOP | _CLOSE):
                starts[at] = True
            depth += (role & _OPEN > 0) - (role & _CLOSE > 0 and depth > 0)
            quoted ^= role & _TOGGLE > 0
            # “好。” ends a sentence, while “好吗？” often goes on with 他问.
            ends_quote = role & _QUOTE > 0 and previous & _FULL_STOP > 0
            ended = depth == 0 and not quoted and (role & _STOP > 0 or ends_quote)
            previous = role
