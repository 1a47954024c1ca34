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
    **{f"{first}合著": f"{first}合着" for first in "配混结融迎符"},
    "甚么": "什么",
    "妳": "你",
    "牠": "它",
}

# 著 means "to write" or "marked", and in Taiwan is also the particle 着. The word before it tells which.
_VERBS = (
    "跟看活等笑哭走跑坐站躺睡抱拿带帶接随隨想听聽说說爱愛梦夢穿戴挂掛留混过過背吃喝唱望盯握牵牽陪守忍撑撐靠"
    "趴蹲跪举舉提推拉扶抬开開关關闭閉睁睜亮放摆擺藏躲写寫读讀念喊叫骂罵打顶頂冒沿顺順朝向对對照按趁借藉凭憑"
    "抓追赶趕忙急闲閒试試学學盼记記伴含流飘飄飞飛骑騎踏踩捧端搂摟挨贴貼围圍绕繞隔透指数數逼压壓扛载載住待呆"
    "醒饿餓玩用找猜摸碰遇怀懷披盖蓋低仰皱皺咬捂锁鎖响響闪閃烧燒迎护護伤傷味表在续續持受临臨满滿存省偷空连連"
    "紧緊"
)
# Each pattern opens with the character and then looks back, which `re` runs far more quickly.
_PARTICLE = re.compile(
    f"著(?:(?<=[{_VERBS}].)(?![作称稱述者]|名(?![片字单單牌])|[书書]立|有《)"
    "|(?<![原名巨土显顯卓昭所编編专專论論合].)(?=[急凉涼迷火想呢])|(?<=[睡用找摸犯管够夠][不得].))"
)
_WRITTEN = re.compile(
    "着(?:(?<=所.)(?![迷急想手力重眼])|(?<=[ 》、，/].)(?=$|[ ，。、；）)/有书述])"
    f"|(?<![{_VERBS}有合对挥].)(?=《|有《|有[多数]|书立说)|(?<=[编译撰专论拙遗].)(?=$|[的，。、 《）)])"
    "|(?<=[人他她俩们同]合.)(?=[的了，。《]|$))",
    re.MULTILINE,
)
_AUTHOR = re.compile(
    f"(》[^，。！？《\n]{{0,12}}[^{_VERBS}有不得，。！？\n])着(?=$|[ ，。、；）)])", re.MULTILINE
)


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
    return "".join(map(chr, _scripts().simplified)) + "著"


def simplify(texts: pa.Array) -> pa.Array:
    """Convert Traditional rows word by word. That would spoil 萧乾 in other rows, so there by character."""
    converter, simplified, leaning = _scripts()
    codes, offsets = CodePoints.of(texts)
    balance = np.diff(np.append(0, leaning.take(codes, mode="clip").cumsum())[offsets])
    traditional = balance > 0
    # Joined rows go twice as fast, but OpenCC holds up the other threads. No newline is left in them by now.
    rows = texts.filter(traditional).to_pylist()
    joined = ("\n".join(rows[at : at + _JOINED]) for at in range(0, len(rows), _JOINED))
    converted = "\n".join(map(converter.convert, joined))
    converted = re.sub("|".join(_MENDS), lambda match: _MENDS[match[0]], converted)
    converted = _AUTHOR.sub(r"\1著", _WRITTEN.sub("著", converted))
    others = texts.filter(~traditional).to_pylist()
    result = np.empty(len(texts), object)
    result[traditional] = converted.split("\n") if traditional.any() else []
    result[~traditional] = [_PARTICLE.sub("着", text).translate(simplified) for text in others]
    return pa.array(result, texts.type)
