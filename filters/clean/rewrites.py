"""The rewrites, in the order in which they run."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from caifeng.filters.clean import emoticons as emo
from caifeng.filters.clean import noise
from caifeng.filters.clean.characters import HANZI, INVISIBLE, LATIN, NUMERALS, ODD_SPACES, WIDE_ALNUM
from caifeng.filters.clean.cues import EDGE, RUN, Cue, words
from caifeng.filters.clean.personal import AT_SIGNS, EMAIL
from caifeng.filters.clean.rejections import MOJIBAKE
from caifeng.filters.clean.rule import Rewrite, replace
from caifeng.filters.clean.script import simplify, traditional_characters
from caifeng.filters.codepoints import CodePoints


def _in_python(pattern: str, replacement: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    """For rare rows, whose replacement has to be worked out."""
    return lambda texts: pa.array(
        [re.sub(pattern, lambda match: replacement(match[0]), text) for text in texts.to_pylist()], texts.type
    )


def _unescape(entity: str) -> str:
    """Undo any number of escapings at once, before `trim` takes the semicolon for punctuation."""
    return html.unescape(re.sub("^&(?:amp;)+(?=.)", "&", entity))


def _shrink_runs(texts: pa.Array) -> pa.Array:
    codes, offsets = CodePoints.of(texts)
    same = np.append(False, codes[1:] == codes[:-1])
    same[offsets[offsets < len(codes)]] = False
    fourth = np.flatnonzero(same[2:] & same[1:-1] & same[:-2]) + 2
    # These count something: 1000000, AAAAA级, 一〇〇〇〇.
    counting = [ord(character) for character in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ" + NUMERALS]
    extra = fourth[~np.isin(codes[fourth], counting)]
    return CodePoints(np.delete(codes, extra), offsets - np.searchsorted(extra, offsets)).to_arrow()


_TAG = [Cue("<", f"{LATIN}/!")]
_AT = [Cue(AT_SIGNS)]
_SQUARE = [Cue("[［")]
_HASH = [Cue("#")]
_BRACKET = [Cue("(（")]
_SLASH = [Cue("/／")]
_LINK = [Cue(LATIN, ":：/"), Cue("wW", ".")]
_CREDIT = words("来自 发自 送自 享自 编辑 表于 全文 页链 属地 博视 拍视")
_SPACE = [Cue(" ", f" {noise.SPACED}"), Cue(noise.SPACED, " ")]
_QUOTE = [Cue(EDGE, '“‘「『"'), Cue('”’」』"', EDGE)]

SIMPLIFY = Rewrite("simplify", [Cue(traditional_characters)], simplify, unless=MOJIBAKE)

REWRITES = [
    # Characters, so that the patterns below need to know only one form of each.
    Rewrite("entity", [Cue("&")], _in_python("&(?:amp;)*#?[A-Za-z0-9]{1,10};|&nbsp", _unescape)),
    Rewrite("invisible", [Cue(INVISIBLE)], replace(rf"\x1b\[[\d;]*m|[{INVISIBLE}]")),
    Rewrite("space", [Cue(ODD_SPACES), Cue(" ", " ")], replace(f"[ {ODD_SPACES}]+", " ")),
    Rewrite("full_width", [Cue(WIDE_ALNUM)], _in_python(f"[{WIDE_ALNUM}]", lambda c: chr(ord(c) - 0xFEE0))),
    # What the site, its client or other people wrote.
    Rewrite("markup", _TAG, replace(noise.BLOCK_TAG, r"\1 ")),
    Rewrite("markup", _TAG, replace(noise.INLINE_TAG)),
    Rewrite("markup", [Cue("[", "/")], replace(noise.BBCODE, r"\1")),
    Rewrite("markup", [Cue("]", "(")], replace(noise.MARKDOWN_LINK, r"\1")),
    Rewrite("markup", [Cue("%", "!")], replace(noise.MISPRINTED_PERCENT, r"%\1")),
    Rewrite("reply", words("回复 回覆 回復"), replace(noise.REPLY)),
    Rewrite("url", _LINK, replace(noise.URL)),
    Rewrite("url", [Cue("vV", "0-9")], replace(noise.VIDEO_ID)),
    Rewrite("repost", _SLASH, replace(noise.REPOST)),
    Rewrite("signature", _CREDIT, replace(noise.CLIENT)),
    Rewrite("signature", _CREDIT, replace(noise.NOTICE)),
    Rewrite("signature", _SLASH, replace(noise.ADDRESS_AND_TIME)),
    Rewrite("repost", _AT, replace(noise.QUOTED_USER, r"\1"), unless=EMAIL),
    Rewrite("mention", _AT, replace(noise.MENTIONS, " "), unless=f"{EMAIL}|{noise.NAME_IS_NEEDED}"),
    # Pictures. They come after mentions, which they mark the end of.
    Rewrite("placeholder", words("插图"), replace(noise.PICTURE)),
    Rewrite("emoji_code", [Cue("]］", HANZI)], replace(emo.CODE_BETWEEN_CLAUSES, r"\1 \2")),
    Rewrite("emoji_code", _SQUARE, replace(emo.KNOWN_CODE)),
    Rewrite("emoji_code", _SQUARE, replace(emo.CODE_ENDING_A_CLAUSE, r"\1"), unless=emo.WORD_IN_BRACKETS),
    Rewrite("emoji_code", _SQUARE, replace(emo.CODE_OPENING_A_CLAUSE, r"\1"), unless=emo.WORD_IN_BRACKETS),
    Rewrite("emoji_code", [*_BRACKET, Cue("【:/", f"{emo.TYPED_INITIALS}a-zD")], replace(emo.TYPED_CODE)),
    Rewrite("emoji", [Cue(emo.EMOJI)], replace(f"[{emo.EMOJI}]+[♂♀]?"), unless=emo.REBUS),
    Rewrite("emoticon", [Cue(emo.FACE_PARTS)], replace(emo.BRACKETED_FACE, " ")),
    Rewrite("emoticon", [Cue(emo.MOUTHS + "^=＝"), Cue(">-", "< .．")], replace(emo.BARE_FACE, " ")),
    SIMPLIFY,
    Rewrite("topic", _HASH, replace(noise.TOPIC_AS_SUBJECT, r"\1\2"), unless=noise.SHARP),
    Rewrite("topic", _HASH, replace(noise.TOPICS_AT_AN_EDGE), unless=noise.SHARP),
    Rewrite("topic", _HASH, replace(noise.TOPIC_INSIDE, r"\1"), unless=noise.SHARP),
    Rewrite("placeholder", words("发微 看图 片评 配图 页链"), replace(noise.PLACEHOLDER, r"\1\2")),
    # The apparatus of books.
    Rewrite("footnote", [Cue("[［〔【", "0-9注")], replace(noise.FOOTNOTE, r"\1")),
    Rewrite("footnote", [Cue("①-⑳"), *_BRACKET], replace(noise.ROUND_FOOTNOTE, r"\1\2"), unless=noise.LIST),
    Rewrite("pinyin", [Cue(noise.TONED)], replace(noise.PINYIN, r"\1")),
    # Tidying.
    Rewrite("run", [RUN], _shrink_runs),
    Rewrite("run", [Cue("…—", "…—")], replace("(……)…+|(——)—+", r"\1\2")),
    Rewrite("brackets", [Cue("(（【", ")）】 ")], replace(noise.EMPTY_BRACKETS, r"\1")),
    Rewrite("space", _SPACE, replace(noise.NEEDLESS_SPACE, r"\1\2\3")),
    Rewrite("comma", [Cue("，", "，。！？")], replace(noise.NEEDLESS_COMMA, r"\1\2")),
    Rewrite("trim", [Cue(EDGE, noise.NO_START)], replace(f"^[{noise.NO_START}]+")),
    Rewrite("trim", [Cue(noise.NO_END, EDGE)], replace(f"[{noise.NO_END}]+$")),
    Rewrite("numbering", [Cue(EDGE, noise.NUMBERS)], replace(noise.NUMBERING, r"\1"), noise.NOT_NUMBERING),
    Rewrite("answers", [Cue("—", "—")], replace(noise.OTHER_ANSWERS, r"\1"), unless="^.{61}"),
    Rewrite("quotes", _QUOTE, replace(noise.ENCLOSED, r"\1\2\3\4\5\6")),
]
