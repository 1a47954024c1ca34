"""Traditional to Simplified Chinese, for only the rows that need it."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from caifeng.filters.codepoints import CodePoints

_JOINED = 100  # rows in one call
# OpenCC converts these, but Simplified text has them too, in names and verse (毕昇, 白蘋, 黄霑).
_SHARED = "蘋濛霑昇峯谿脩釐穀蒐欅堃瞭塚"
# What OpenCC's Taiwanese tables get wrong or leave out.
_MENDS = {
    "土着": "土著",
    "原着": "原著",
    "巨着": "巨著",
    "显着": "显著",
    "甚么": "什么",
    "妳": "你",
    "牠": "它",
}


class _Scripts(NamedTuple):
    converter: Any
    simplified: dict[int, str]  # for each character that only Traditional text has
    leaning: np.ndarray  # by code point: 1 if only Traditional, -1 if only Simplified


@cache
def _scripts() -> _Scripts:
    import opencc

    converter = opencc.OpenCC("tw2s", include_tofu_risk_dictionaries=False)
    hanzi = np.arange(0x4E00, 0xA000, dtype="<u4").tobytes().decode("utf-32-le")
    mainland, taiwan = (set(hanzi.encode(codec, "ignore").decode(codec)) for codec in ("gb2312", "cp950"))
    # GB2312 has 後 and 麽, though no Simplified word does.
    others = [*sorted(set(hanzi) - mainland - set(_SHARED)), *"後麽"]
    pairs = zip(others, converter.convert("\n".join(others)).split("\n"), strict=True)
    simplified = {ord(old): new for old, new in pairs if new in mainland}
    leaning = np.zeros(0xA001, np.int8)
    leaning[[ord(character) for character in mainland - taiwan]] = -1
    leaning[list(simplified)] = 1
    return _Scripts(converter, simplified, leaning)


def traditional_characters() -> str:
    return "".join(map(chr, _scripts().simplified))


def simplify(texts: pa.Array) -> pa.Array:
    """Convert Traditional rows by words. In others that would spoil 萧乾, so only stray characters go."""
    converter, simplified, leaning = _scripts()
    codes, offsets = CodePoints.of(texts)
    balance = np.diff(np.append(0, leaning.take(codes, mode="clip").cumsum())[offsets])
    traditional = balance > 0
    # Joined rows go twice as fast, but OpenCC holds up the other threads. No newline is left in them by now.
    rows = texts.filter(traditional).to_pylist()
    joined = ("\n".join(rows[at : at + _JOINED]) for at in range(0, len(rows), _JOINED))
    converted = "\n".join(map(converter.convert, joined))
    converted = re.sub("|".join(_MENDS), lambda match: _MENDS[match[0]], converted)
    result = np.empty(len(texts), object)
    result[traditional] = converted.split("\n") if traditional.any() else []
    result[~traditional] = [text.translate(simplified) for text in texts.filter(~traditional).to_pylist()]
    return pa.array(result, texts.type)
