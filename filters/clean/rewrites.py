"""The rewrites, in the order in which they run."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from caifeng.filters.clean import emoticons
from caifeng.filters.clean.characters import (
    CLOSERS,
    EMOJI,
    HANZI,
    INVISIBLE,
    LATIN,
    NUMERALS,
    ODD_SPACES,
    OPENERS,
    WIDE_ALNUM,
    WIDE_MARKS,
)
from caifeng.filters.clean.cues import EDGE, RUN, Cue, words
from caifeng.filters.clean.personal import AT, EMAIL, MENTION, NAME
from caifeng.filters.clean.rejections import MOJIBAKE
from caifeng.filters.clean.rule import Rewrite, any_of, replace
from caifeng.filters.clean.script import simplify, traditional_characters
from caifeng.filters.codepoints import CodePoints


def _in_python(pattern: str, replacement: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    """For rare rows, whose replacement has to be worked out."""
    return lambda texts: pa.array(
        [re.sub(pattern, lambda match: replacement(match[0]), text) for text in texts.to_pylist()], texts.type
    )


def _shrink_runs(texts: pa.Array) -> pa.Array:
    codes, offsets = CodePoints.of(texts)
    same = np.append(False, codes[1:] == codes[:-1])
    same[offsets[offsets < len(codes)]] = False
    fourth = np.flatnonzero(same[2:] & same[1:-1] & same[:-2]) + 2
    # These count something: 1000000, AAAAA级, 二〇〇〇〇.
    counting = [ord(character) for character in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ" + NUMERALS]
    extra = fourth[~np.isin(codes[fourth], counting)]
    return CodePoints(np.delete(codes, extra), offsets - np.searchsorted(extra, offsets)).to_arrow()


_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>"']+))*\s*/?"""
_BLOCK = any_of("p br div li ul ol hr tr td th table tbody blockquote h[1-6] pre section figure figcaption")
_INLINE = any_of("a b i u s em strong span font img sub sup code small big del ins mark strike html body")
_UNSEEN = (
    r"<!--[^<>]*-->|<script[^<>]*>[^<]*</script>|<style[^<>]*>[^<]*</style>|<a [^<>]*>查看(?:图片|动图)</a>"
)
_TAG = rf"(?i)</?{_INLINE}{_ATTRIBUTES}>|</[a-z]+>|<[a-z]+ [\w-]+=[^<>]*>"
_BBCODE = (
    r"(?i)\[(?:quote|img|attach)[^\[\]]*\][^\[\]]*\[/\w+\]|\[/?(?:url|color|size|font|align)(?:=[^\[\]]*)?\]"
)
_BBCODE_PAIR = r"\[[bius]\]([^\[\]]*)\[/[bius]\]"

_IN_URL = r"[!#-&*-;=?-Z\\^-z|~]"
_DOMAIN = r"\b(?:[a-z0-9-]+\.)+(?:com|cn|net|org|cc|tv|me|io|tw|hk|jp|be|ly|gl)"
_URL = rf"(?i:(?:https?|ftp|ed2k)[:：]?//|https?:|magnet:\?|\bwww\.[a-z0-9-]+\.|{_DOMAIN}/){_IN_URL}*"
_LINK_LABEL = "(?:话题)?(?:详情|地址|链接|网址|来自|我在(?:这里)?) ?[:：] ?"

_FORWARDED = "(?:转发微博|轉發微博|转发微薄|Repost)"
_REPOST = rf"/ ?/? ?{AT}{NAME} ?[:：].*|/ ?/ ?{AT}.*|/ ?/ ?$"
_QUOTED = rf"([^ ] ?){AT}{NAME}[:：].*"
_REPLY = rf"^ ?回[复覆復] ?(?:{AT}[^:：@]{{1,30}}|{AT}?{NAME} )[:：]|^ ?回[复覆復] ?\d+[#楼] ?"
# Without the name, 我和@某人 去了 is no sentence. It is left for the rejection.
_NAME_IS_NEEDED = rf"(?:[和跟与给被为对向让像把是的] ?{AT}|{AT} ){NAME}|{AT}{NAME} 的"

_DEVICE = r"(?i:iphone|ipad|android|s1[ -]?next|stage1st|客户端|手机版?|小米|华为|[a-z0-9]app)"
_SIGNATURE = (
    rf"(?:[-—–]+ ?|\bvia )(?:来自|发自|发送自)[^，。！？]{{0,40}}{_DEVICE}[^，。！？]{{0,40}}$"
    rf"|(?:^| )(?:来自|发自)(?:我的)? ?{_DEVICE}[ -~]*(?:客户端|手机)?$|发自我的 ?{_DEVICE}[ -~]*$"
    r"|本帖最后由 ?.{1,30}? ?于 ?[\d :/-]+ ?编辑|^\S{1,20} 发表于 ?[\d :/-]+"
    r"|[(（] ?(?:分享自|来自|通过) ?@[^()（）]*[)）]?|\.*(?:展开全文c?|收起全文d?|O网页链接)"
)
_TRAILING_NOTICE = rf"([ {WIDE_MARKS}!?.,~\]])(?:{_FORWARDED}。?|查看图片|图片评论|评论配图|网页链接) ?$"

_TOPIC = "#[^# ][^#]{0,39}#"
_SHARP = rf"(?:^|[^{LATIN}])[A-G]#|\d#[楼线号房]"

_NUMBER = r"(?:\d{1,3} ?[、．.)）]|[(（]\d{1,2}[)）]|[①-⒛]、?|[(（][一二三四五六七八九十][)）])"
_NO_NUMBERING = rf"^(?:985|211|996|11[09]|120|233|360|404|520|666|555)|^\d+[、.．][一二两三四五六七八九十]|.[^\d]{_NUMBER}[ {HANZI}]"
_BULLETS = "•●◆◇■◎○·※★☆►❑➢➤"
_NOTE = r"(?:\[(?:\d{1,3}|注\d*)\]|［\d{1,3}］|〔\d{1,3}〕|【\d{1,3}】)"
_PLAIN_NOTE = r"(?:[①-⑳]|[(（]\d{1,2}[)）])"
_ENUMERATION = rf"(?:^|[ ：:；;，,。、第图表式和与见选]){_PLAIN_NOTE}.|[(（]1[)）].*[(（]1[)）]"
_PINYIN = "āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ"
_DANGLING = "，,、；;：:"

_AT = Cue("@＠﹫")
_SQUARE = Cue("[［")
_HASH = Cue("#")
_TAG_START = Cue("<", f"{LATIN}/!")
_SPACING = WIDE_MARKS + OPENERS.replace("‘", "") + CLOSERS.replace("’", "")

SIMPLIFY = Rewrite("simplify", [Cue(traditional_characters)], simplify, unless=MOJIBAKE)

REWRITES = [
    Rewrite("entity", [Cue("&")], _in_python(r"&(?:amp;)*#?\w{1,10};", html.unescape)),
    Rewrite("invisible", [Cue(INVISIBLE)], replace(f"[{INVISIBLE}]+")),
    Rewrite("space", [Cue(ODD_SPACES)], replace(f"[ {ODD_SPACES}]+", " ")),
    Rewrite("full_width", [Cue(WIDE_ALNUM)], _in_python(f"[{WIDE_ALNUM}]", lambda c: chr(ord(c) - 0xFEE0))),
    Rewrite("markup", [_TAG_START], replace(rf"(?i)</?{_BLOCK}{_ATTRIBUTES}>|{_UNSEEN}", " ")),
    Rewrite("markup", [_TAG_START], replace(_TAG)),
    Rewrite("markup", [Cue("[", "/")], replace(f"{_BBCODE}|{_BBCODE_PAIR}", r"\1")),
    Rewrite("reply", [words("回复 回覆 回復")], replace(_REPLY)),
    Rewrite("url", [Cue("pPtTkK", ":：/sS"), Cue(".", LATIN + "0-9-")], replace(f"(?:{_LINK_LABEL})?{_URL}")),
    Rewrite("repost", [Cue("/")], replace(_REPOST)),
    Rewrite("signature", [words("来自 发自 送自 享自 通过 编辑 表于 全文 页链")], replace(_SIGNATURE)),
    Rewrite("repost", [_AT], replace(_QUOTED, r"\1")),
    Rewrite(
        "mention", [_AT], replace(f"(?:{AT}*{MENTION}[:：]? ?)+", " "), unless=f"{EMAIL}|{_NAME_IS_NEEDED}"
    ),
    Rewrite("emoji_code", [_SQUARE], replace(emoticons.KNOWN_CODE)),
    Rewrite("emoji_code", [_SQUARE], replace(emoticons.CODE_ENDING_A_CLAUSE, r"\1"), emoticons.INDEXING),
    Rewrite(
        "emoji_code", [_SQUARE], replace(f"{emoticons.CODE_OPENING_A_CLAUSE}|{emoticons.CUT_OFF_CODE}", r"\1")
    ),
    Rewrite("emoji_code", [Cue("(（【:", "手狗滑捂笑龇呲摊斜大逃Da-z")], replace(emoticons.TYPED_CODE)),
    SIMPLIFY,
    Rewrite("emoji", [Cue(EMOJI)], replace(f"[{EMOJI}]+[♂♀]?")),
    Rewrite("emoticon", [Cue(emoticons.FACE_PARTS)], replace(emoticons.BRACKETED_FACE)),
    Rewrite("emoticon", [Cue("_＿^﹏▽ω︿=＝"), Cue("-", " ")], replace(emoticons.BARE_FACE)),
    Rewrite(
        "topic", [_HASH], replace(f"(^|[ {WIDE_MARKS}])#([^# ][^#]{{0,39}})#(的[^确])", r"\1\2\3"), _SHARP
    ),
    Rewrite(
        "topic", [_HASH], replace(f"^(?: ?{_TOPIC})+|(?: ?{_TOPIC})+ ?$|(?: #[{HANZI}][^# ]*)+ ?$"), _SHARP
    ),
    Rewrite("topic", [_HASH], replace(f" (?:{_TOPIC} ?)+|#([^# ][^#]{{0,39}})#", r"\1"), _SHARP),
    Rewrite("notice", [words("发微 發微 Re 看图 片评 配图 页链")], replace(_TRAILING_NOTICE, r"\1")),
    Rewrite(
        "footnote", [Cue("[［〔【", "0-9注")], replace(f"([{HANZI}{WIDE_MARKS}{CLOSERS}]){_NOTE}+", r"\1")
    ),
    Rewrite(
        "footnote",
        [Cue("①-⑳"), Cue("(（", "0-9")],
        replace(f"([{HANZI}{CLOSERS}！？]){_PLAIN_NOTE}+", r"\1"),
        _ENUMERATION,
    ),
    Rewrite(
        "pinyin",
        [Cue(_PINYIN)],
        replace(rf"([{HANZI}])[(（][a-zü]{{0,4}}[{_PINYIN}][a-z]{{0,3}}[)）]", r"\1"),
    ),
    Rewrite("run", [RUN], _shrink_runs),
    Rewrite("run", [RUN, Cue("…—", "…—")], replace("(……)…+|(——)—+", r"\1\2")),
    Rewrite(
        "space", [Cue(" ", " " + _SPACING), Cue(_SPACING, " ")], replace(f" *([{_SPACING}]) *|( ) +", r"\1\2")
    ),
    Rewrite(
        "trim",
        [Cue(EDGE, f" {_DANGLING}{_BULLETS}。”’）》」』")],
        replace(f"^[ {_DANGLING}{_BULLETS}。”’）》」』]+"),
    ),
    Rewrite("trim", [Cue(f" {_DANGLING}@/“（(「《", EDGE)], replace(f"[ {_DANGLING}@/“（(「《]+$")),
    Rewrite(
        "numbering", [Cue(EDGE, "0-9①-⒛(（")], replace(f"^{_NUMBER} ?([{HANZI}“《])", r"\1"), _NO_NUMBERING
    ),
    Rewrite(
        "quotes",
        [Cue(EDGE, '“「『"'), Cue('”」』"', EDGE)],
        replace('^“([^“”]*)”?$|^([^“”]*)”$|^「([^「」]*)」$|^『([^『』]*)』$|^"([^"]*)"$', r"\1\2\3\4\5"),
    ),
]
