"""Patterns of HTML, BBCode, Markdown and escapes. A group holds what is to stay."""

import html
import json
import re

from caifeng.filters.clean.characters import HANZI, LATIN, PICTURES
from caifeng.filters.clean.rule import any_of

# A tag has a known name or an attribute, since people also write 1<2 and <Harry Potter>.
_ATTRIBUTES = r"""(?: +[\w:-]+ *= *(?:"[^"<>]*"|'[^'<>]*'|[^ <>"']+))* */?"""
_BLOCK = any_of("p br div li ul ol hr tr td th table tbody blockquote h[1-6] pre section figure figcaption")
_INLINE = any_of("a b i u s em strong span font img sub sup code small big del ins mark strike html body")
BLOCK_TAG = (
    rf"(?i)</?{_BLOCK}{_ATTRIBUTES}>|<!--[^<>]*-->|<(?:script|style)[^<>]*>[^<]*</(?:script|style)>"
    "|<a [^<>]*>查看[图动][片图]</a>|(@[^<>]+)</a>"  # only the tag shows where that name ends
)
INLINE_TAG = rf"(?i)</?{_INLINE}{_ATTRIBUTES}>|</[a-z]+>|<[a-z]+ [\w-]+=[^<>]*>"
BBCODE = (
    r"(?i)\[(?:quote|img|attach|em)[^\[\]]*\][^\[\]]*\[/\w+\]"
    r"|\[(?:[bius]|url|color|size|font|align)(?:=[^\[\]]*)?\]([^\[\]]*)\[/\w+\]"
)
MARKDOWN_LINK = r"!\[[^\[\]]*\]\(http[^() ]*\)|\[([^\[\]]*)\]\(http[^() ]*\)"
MISPRINTED_PERCENT = r"%!(.)\(MISSING\)"  # what a crawler in Go makes of a percent sign

# Markdown, as note-taking tools export highlights. A sign before a number is part of the number.
LINE_MARKS = "->＞*+#"
MARKDOWN_LINE = (
    rf"^(?:[>＞][>＞ ]*(?:\[![{LATIN}]+\][-+]? ?)?|[-*+] \[[ xX]\] |[-*+] +|-|#{{1,6}} +)"
    rf"([{HANZI}“「《{PICTURES}]|\*\*|- |[{LATIN}]{{2}}|\d+[.、] )|^\*([{HANZI}“][^*]*)$"
)
TOPIC_WITH_SPACES = "^ *# [^#]*#"
EMPHASIS = (
    r"\*\*([^* ](?:[^*]*[^* ])?)\*\*"
    rf"|==([{HANZI}“][^=]+[^= ])==|`([A-Za-z][\w.()]{{2,}})`|\[\[([^\[\]|]+)\]\]"
)
# Stars that hide a word or raise to a power, and the face == after a clause.
NO_EMPHASIS = r"\*\*\*|``|[他你]\*\*[的了]|[a-z0-9]\*\*[a-z0-9]|[了啊吧呢吗嗎啦喔欸]==.*==$"
BLOCK_ID = r"(?:(?:[>-] )?⏱ ?[\d :-]+| \^[0-9a-z]+(?:-[0-9a-z]+)+| \^[0-9a-z]{6,})+ *$"

# Lines drawn with signs. Tildes and dots at the end are tone, and three stars may hide a word.
STROKES = "-=＝_＿+━─═▬◆◇■□●○※<>|－"
_RULE = rf"(?:[{STROKES}]{{3,}}|\*{{4,}}|#{{4,}})"
RULE_AT_AN_EDGE = rf"^(?:[*~～★☆]{{3,}}([^*~～★☆]+)[*~～★☆]{{3,}} *$|{_RULE}|[~～]{{3,}}|—{{3,}})|{_RULE} *$"
RULE_INSIDE = (
    rf"{_RULE} ?(?:我是)?(?:[{HANZI}]{{1,4}}的)?分[割隔界]线 ?{_RULE}"
    rf"|([{HANZI}。！？]) ?(?:[=＝━─═]{{3,}}|[-*]{{8,}}) ?([{HANZI}])"
)

EXCEL_BREAK = "_x000[9ADad]_"

# These two are in Python's syntax.
ENTITY = "&(?:amp;)*#?[A-Za-z0-9]{1,10};|&nbsp"
ESCAPE = r"""(?:\\{1,2}u[0-9a-fA-F]{4})+|\\(?:U000[01][0-9a-fA-F]{4}|x[aA]0)|\\{1,2}(?:[nrt](?![a-z])|["'])"""
TALK_OF_ESCAPES = (
    r"\b[A-Z]:\\|[换換]行|[转轉][义義]|制表|字符|正则|[编編][码碼]|(?i:print|unicode)"
    rf"|\\[{LATIN}](?:表示|代表|和\\)"
)


def decode_entity(match: re.Match[str]) -> str:
    """Undo any number of escapings at once, before `trim` takes the semicolon for punctuation."""
    return html.unescape(re.sub("^&(?:amp;)+(?=.)", "&", match[0]))


def decode_escape(match: re.Match[str]) -> str:
    escape = match[0].replace("\\\\", "\\")
    if escape[1] == "u":  # JSON joins surrogate pairs, and encoding drops a half that is left
        return str(json.loads(f'"{escape}"')).encode(errors="ignore").decode()
    return escape.encode().decode("unicode_escape").encode(errors="ignore").decode()
