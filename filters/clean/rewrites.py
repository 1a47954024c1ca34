"""The rewrites, in the order in which they run."""

import re
import unicodedata
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean import emoticons as emo
from caifeng.filters.clean import markup, noise, personal, places, sites
from caifeng.filters.clean.characters import (
    HANZI,
    INVISIBLE,
    LATIN,
    LOOKALIKES,
    NUMERALS,
    ODD_SPACES,
    RADICALS,
    WIDE_ALNUM,
)
from caifeng.filters.clean.cues import EDGE, RUN, Cue, words
from caifeng.filters.clean.personal import AT_SIGNS, EMAIL
from caifeng.filters.clean.rejections import MOJIBAKE
from caifeng.filters.clean.rule import Rewrite, replace, replace_in_python, replace_twice, row_by_row
from caifeng.filters.clean.script import simplify, traditional_characters
from caifeng.filters.codepoints import CodePoints


def _plain_form(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0].translate(RADICALS))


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
_CREDIT = words("来自 发自 送自 享自 编辑 表于 属地")
_REPLY = words("回复 回覆 回復 Re")
_RULE = [Cue(markup.STROKES, markup.STROKES), *words("** ##"), Cue(EDGE, "~～★☆—*")]
_DATE = [Cue(EDGE, "12"), Cue("(（[【#", "0-9")]
_EMOJI = [Cue(emo.EMOJI)]
_FORUM = [Cue("#", "(（"), *words("(# {: /: _e (b")]
_LETTER_FACE = [
    Cue("xX", "dD"),
    Cue("QqTtOoUu0", "AWVUOwvuoarRTt_＿﹏▽ω^口皿."),
    Cue("囧", "r"),
    Cue("T", " "),
]
_NOT_A_TOPIC = f"{noise.SHARP}|{personal.HASH_IN_AN_EMAIL}"
_SPACE = [Cue(" ", f" {noise.SPACED}"), Cue(noise.SPACED, " ")]
_QUOTE = [Cue(EDGE, '“‘「『"【'), Cue('”’」』"', EDGE)]

SIMPLIFY = Rewrite("simplify", [Cue(traditional_characters)], simplify, unless=MOJIBAKE)

# Characters come first, so that the other patterns need to know only one form of each.
_CHARACTERS = [
    Rewrite(
        "escape", [Cue("\\")], replace_in_python(markup.ESCAPE, markup.decode_escape), markup.TALK_OF_ESCAPES
    ),
    Rewrite("escape", words("_x"), replace(markup.EXCEL_BREAK, " ")),
    Rewrite("entity", [Cue("&")], replace_in_python(markup.ENTITY, markup.decode_entity)),
    Rewrite("topic", [Cue("\ue627")], replace(sites.SUPER_TOPIC_ICON, r"\1")),
    Rewrite("invisible", [Cue(INVISIBLE)], replace(rf"\x1b\[[\d;]*m|[{INVISIBLE}]")),
    Rewrite("space", [Cue(ODD_SPACES), Cue(" ", " ")], replace(f"[ {ODD_SPACES}]+", " ")),
    Rewrite("full_width", [Cue(WIDE_ALNUM)], replace_in_python(f"[{WIDE_ALNUM}]+", _plain_form)),
    Rewrite("radical", [Cue(LOOKALIKES)], replace_in_python(f"[{LOOKALIKES}]", _plain_form)),
]

_MARKUP = [
    Rewrite("markup", _TAG, replace(markup.BLOCK_TAG, r"\1 ")),
    Rewrite("markup", _TAG, replace(markup.INLINE_TAG)),
    Rewrite("markup", [Cue("[", "/")], replace(markup.BBCODE, r"\1")),
    Rewrite("markup", [Cue("]", "(")], replace(markup.MARKDOWN_LINK, r"\1")),
    Rewrite("markup", [Cue("%", "!")], replace(markup.MISPRINTED_PERCENT, r"%\1")),
    Rewrite("rule", _RULE, replace(markup.RULE_INSIDE, r"\1 \2")),
    Rewrite("rule", _RULE, replace(markup.RULE_AT_AN_EDGE, r"\1")),
    Rewrite(
        "markup",
        [Cue(EDGE, markup.LINE_MARKS)],
        replace(markup.MARKDOWN_LINE, r"\1\2"),
        markup.TOPIC_WITH_SPACES,
    ),
    Rewrite(
        "markup", [Cue("`"), *words("** == [[")], replace(markup.EMPHASIS, r"\1\2\3\4"), markup.NO_EMPHASIS
    ),
    Rewrite("markup", [Cue("⏱"), Cue(" ", "^")], replace(markup.BLOCK_ID)),
]

# What the site, its client or other people wrote.
_OTHERS = [
    Rewrite("reply", _REPLY, replace(noise.REPLY)),
    Rewrite("reply", _REPLY, replace(personal.REPLY_TO, r"\2"), unless=personal.TALK_OF_A_REPLY),
    Rewrite("reply", [Cue("推噓嘘→", " ")], replace(sites.PUSH)),
    Rewrite("reply", [Cue(EDGE, "RF")], replace(sites.PTT_TITLE)),
    Rewrite("url", _LINK, replace(noise.URL_BEFORE_A_SIGN, r" \1")),
    Rewrite("url", _LINK, replace(noise.URL)),
    Rewrite("url", [Cue("vV", "0-9")], replace(noise.VIDEO_ID)),
    Rewrite("emoji_code", _FORUM, replace_twice(f"([{HANZI}]){emo.FORUM_CODE}([{HANZI}])", r"\1 \2")),
    Rewrite("emoji_code", _FORUM, replace(emo.FORUM_CODE)),
    Rewrite("emoticon", [Cue("_＿.﹏", AT_SIGNS)], replace(emo.DIZZY_FACE, " ")),
    Rewrite("repost", _SLASH, replace(noise.REPOST)),
    Rewrite("signature", _CREDIT, replace(noise.CLIENT)),
    Rewrite("signature", _CREDIT, replace(noise.NOTICE)),
    Rewrite("signature", [Cue("※"), Cue("S", "e")], replace(sites.PTT_FOOTER)),
    Rewrite("signature", [Cue("0-9", "/")], replace(noise.ADDRESS_AND_TIME)),
    Rewrite("icon", [Cue("O", HANZI), Cue("¡°"), *words("收起 原图 组图")], replace(sites.ICON_LINK, r"\1")),
    Rewrite("repost", _AT, replace(noise.QUOTED_USER, r"\1"), unless=EMAIL),
    Rewrite("mention", _AT, replace(noise.MENTIONS, " "), unless=f"{EMAIL}|{noise.NAME_IS_NEEDED}"),
    Rewrite("mention", [Cue(AT_SIGNS, noise.NO_NAME)], replace(noise.NAMELESS_MENTION, r"\1")),
    Rewrite("video", sites.VIDEO_CUES, replace(sites.VIDEO_LINK, r"\1\2\3"), unless=personal.TALK_OF_A_VIDEO),
    Rewrite("place", [Cue("📍")], replace_in_python(places.EMOJI_PLACE, r"\1")),
    Rewrite("place", [Cue(places.BEFORE, "2")], replace_in_python(places.PINNED_PLACE, r"\1")),
    Rewrite("place", [Cue("·•・", f" {HANZI}{LATIN}0-9")], replace_in_python(places.DOTTED_PLACE, r"\1")),
    Rewrite(
        "place", [Cue("在里置位于", ":： "), Cue("示", "地")], replace_in_python(places.LABELLED_PLACE, r"\1")
    ),
    Rewrite(
        "label",
        [Cue(sites.FORM_LABEL_ENDS, ":：】」"), Cue(" ", ":：")],
        replace_in_python(sites.FORM_LABEL, r"\1"),
    ),
    Rewrite("date", _DATE, replace(sites.LEADING_STAMP, r"\1"), unless=sites.DATE_IN_THE_SENTENCE),
    Rewrite(
        "date",
        [Cue("0-9", f"{EDGE})）"), Cue("前", ")）")],
        replace(sites.TRAILING_STAMP, r"\1"),
        sites.DATE_AS_OBJECT,
    ),
]

# These come after mentions, since a picture shows where a name ends.
_PICTURES = [
    Rewrite("placeholder", words("插图"), replace(noise.PICTURE)),
    Rewrite("emoji_code", [Cue("]］", HANZI)], replace(emo.CODE_BETWEEN_CLAUSES, r"\1 \2")),
    Rewrite("emoji_code", _SQUARE, replace(emo.KNOWN_CODE)),
    Rewrite(
        "emoji_code",
        [Cue("]", HANZI)],
        replace(emo.UNKNOWN_CODE_BETWEEN_CLAUSES, r"\1\3\5 \2\4\6"),
        unless=emo.WORD_IN_BRACKETS,
    ),
    Rewrite("emoji_code", _SQUARE, replace(emo.CODE_ENDING_A_CLAUSE, r"\1"), unless=emo.WORD_IN_BRACKETS),
    Rewrite("emoji_code", _SQUARE, replace(emo.CODE_OPENING_A_CLAUSE, r"\1"), unless=emo.WORD_IN_BRACKETS),
    Rewrite("emoji_code", [Cue("(（【:/#", f"{emo.TYPED_INITIALS}a-zD")], replace(emo.TYPED_CODE)),
    Rewrite("emoji_code", [Cue("/", emo.SLASH_INITIALS)], replace(emo.SLASH_CODE, r"\1\2 \3")),
    Rewrite("emoji", [Cue("➕")], replace_twice(emo.PLUS, r"\1+\2\3"), unless=emo.REBUS),
    Rewrite(
        "emoji", [Cue(emo.EMOJI, HANZI)], replace(emo.EMOJI_BEFORE_A_PARTICLE, r"\1\2"), unless=emo.REBUS
    ),
    Rewrite(
        "emoji",
        [Cue(emo.EMOJI + "♂♀", HANZI)],
        replace_twice(emo.EMOJI_BETWEEN_CLAUSES, r"\1 \2"),
        unless=emo.REBUS,
    ),
    Rewrite("emoji", _EMOJI, replace(emo.EMOJI_RUN), unless=emo.REBUS),
    Rewrite("emoticon", [Cue(emo.FACE_PARTS), Cue(":", "3")], replace(emo.BRACKETED_FACE, " ")),
    Rewrite("emoticon", [Cue(emo.MOUTHS + "^＾=＝<＜"), Cue("-", " .。")], replace(emo.BARE_FACE, " ")),
    Rewrite("emoticon", _LETTER_FACE, replace(emo.LETTER_FACE, " "), unless=emo.LETTERS_AS_A_NAME),
    Rewrite("emoticon", [Cue(":;", "-)(DPp")], replace(emo.SMILEY, r"\1\2"), unless=emo.BRACKET_OPEN),
    Rewrite("emoticon", words("QQ"), replace(emo.CRYING, r"\1\2"), unless=emo.MESSENGER),
]

_TOPICS = [
    Rewrite("topic", [Cue(f"{HANZI}{LATIN}0-9 ", "#")], row_by_row(sites.drop_repeated_name)),
    Rewrite("topic", words("超话"), replace(sites.SUPER_TOPIC, r"\1")),
    Rewrite("topic", _HASH, replace(noise.TOPIC_AS_SUBJECT, r"\1\2"), unless=_NOT_A_TOPIC),
    Rewrite("topic", _HASH, replace(noise.TOPICS_AT_AN_EDGE), unless=_NOT_A_TOPIC),
    Rewrite("topic", _HASH, replace(noise.TOPIC_INSIDE, r"\1"), unless=_NOT_A_TOPIC),
    Rewrite("topic", [Cue(EDGE, "#"), Cue("#", EDGE)], replace(noise.STRAY_HASH, r"\1\2")),
    Rewrite("placeholder", words("发微 看图 片评 配图 页链"), replace(noise.PLACEHOLDER, r"\1\2")),
]

_BOOKS = [
    Rewrite("footnote", [Cue("[［〔【", "0-9注^")], replace(noise.FOOTNOTE, r"\1")),
    Rewrite("footnote", [Cue("①-⑳"), *_BRACKET], replace(noise.ROUND_FOOTNOTE, r"\1\2"), unless=noise.LIST),
    Rewrite("pinyin", [Cue(noise.TONED)], replace(noise.PINYIN, r"\1")),
    Rewrite("gloss", [Cue("（", "a-z比喻指形①")], replace(noise.GLOSS, r"\1\2\3\4")),
]

_TIDYING = [
    Rewrite("run", [RUN], _shrink_runs),
    Rewrite("run", [Cue("…—", "…—")], replace("(……)…+|(——)—+", r"\1\2")),
    Rewrite("brackets", [Cue("(（【[", ")）】] ")], replace(noise.EMPTY_BRACKETS, r"\1")),
    Rewrite("space", _SPACE, replace(noise.NEEDLESS_SPACE, r"\1\2\3")),
    Rewrite("comma", [Cue("，", "，。！？")], replace(noise.NEEDLESS_COMMA, r"\1\2")),
    Rewrite("trim", [Cue(EDGE, noise.NO_START)], partial(pc.utf8_ltrim, characters=noise.NO_START)),
    Rewrite("trim", [Cue(noise.NO_END, EDGE)], partial(pc.utf8_rtrim, characters=noise.NO_END)),
    Rewrite("comma", [Cue(HANZI, "'")], replace(noise.APOSTROPHE_AS_PAUSE, r"\1 \2")),
    Rewrite("comma", [Cue(HANZI, "`｀")], replace_twice(noise.BACKTICKS_AS_PAUSE, r"\1 \2")),
    Rewrite("answers", [Cue("|")], replace(noise.OTHER_RIDDLES, r"\1")),
    Rewrite("numbering", [Cue(EDGE, noise.NUMBERS)], replace(noise.NUMBERING, r"\1"), noise.NOT_NUMBERING),
    Rewrite("answers", [Cue("—", "—")], replace(noise.OTHER_ANSWERS, r"\1"), unless="^.{61}"),
    Rewrite("quotes", _QUOTE, replace(noise.ENCLOSED, r"\1\2\3\4\5\6\7")),
    Rewrite("quotes", [Cue("‘’"), Cue("】", EDGE)], replace(noise.HALF_A_PAIR, r"\1\2\3\4\5")),
]

REWRITES = [*_CHARACTERS, *_MARKUP, *_OTHERS, *_PICTURES, SIMPLIFY, *_TOPICS, *_BOOKS, *_TIDYING]
