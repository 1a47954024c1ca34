"""Which column is which, by the names that people give them."""

import re
import unicodedata
from collections.abc import Sequence

from caifeng import CaifengError
from caifeng.pipeline.readers.files import NothingToRead, shown
from caifeng.pipeline.readers.sheet import Sheet

Tiers = Sequence[frozenset[str]]


def _tiers(*tiers: str) -> Tiers:
    return [frozenset(tier.split()) for tier in tiers]


# An earlier tier wins; two columns of one tier are ambiguous.
TEXT = _tiers(
    "text content comment comments commenttext commentcontent commentbody body message sentence review "
    "reviewtext reviewcontent contenttext danmaku danmu utterance quote saying highlight marktext hitokoto "
    "内容 文本 正文 评论 评论内容 评论文本 评论正文 评论详情 评价内容 "
    "短评 短评内容 留言 留言内容 弹幕 弹幕内容 "
    "微博正文 微博内容 回答内容 句子 名句 语录 划线 划线内容 摘录 金句 名言 谚语 歇后语 诗句 "
    "內容 評論 評論內容 留言內容 內文 推文",
    "intro summary excerpt paragraphs rawtext textraw fulltext msg reply replytext replycontent "
    "简介 摘要 评价 回复 回复内容 原文 文案",
)
HIGHLIGHTS = frozenset({"highlight", "marktext", "划线", "划线内容", "摘录"})
BOOK_TITLE = _tiers("booktitle bookname 书名")
CONTEXT = _tiers("context post query question prompt src 上文 问题 提问 问", "q instruction input source")
RESPONSE = _tiers("response reply answer tgt completion 回复 回答 答案 答", "a output target")
DIALOGUE = _tiers("dialogue dialogueid dialog dialogid conversation conversationid convid sessionid 对话id")
SPEAKER = _tiers("speaker speakerid role 说话人 角色")
TURN = _tiers("turn turnid turnindex 轮次")
KNOWN = frozenset().union(*TEXT, *CONTEXT[:1], *RESPONSE[:1], *DIALOGUE)
PERSONAL = re.compile(
    "user|author|nick|name|speaker|member|location|place|address|city|province|region|gender|sex|sign|bio|desc"
    "|^ip|id$|用户|作者|昵称|姓名|评论[者人]|地区|地址|地点|位置|属地|城市|省份|性别|签名|用戶|暱稱"
)
NOT_SENTENCES = re.compile("tags?(list)?$|keyword|url|标签|关键[词字]|话题|链接")
COMMENT = re.compile("comment|repl|评论|評論|回复|回覆|留言|短评|弹幕")
ORDINAL = re.compile(r"第?\d+条?|[一二三]级")
NUMBER = re.compile(r"[-+]?[\d.,]+[万wk]?\+?|True|False|true|false")
HAN = re.compile("[\u3400-\u9fff]")


def plain(name: str) -> str:
    """`name` without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", name[:100]).lower())


def named(sheet: Sheet, name: str, error: type[CaifengError] = CaifengError) -> int:
    """The column that the user means by a name, or by a number from 0."""
    at = find_named(sheet, name)
    if at is None:
        raise error(f"{sheet.name} has no column {shown(name)}. Its columns are: {listed(sheet)}.")
    return at


def find_named(sheet: Sheet, name: str) -> int | None:
    for same in (str, str.strip, plain):
        found = [at for at, other in enumerate(sheet.names) if same(other) == same(name) != ""]
        if len(found) > 1:
            raise CaifengError(
                f"{sheet.name} has {len(found)} columns named {shown(name)}. Choose one by number: {found}."
            )
        if found:
            return found[0]
    return int(name) if name.isdecimal() and int(name) < len(sheet.names) else None


def matches(sheet: Sheet, tiers: Tiers) -> list[list[int]]:
    """For each tier, the columns that have one of its names."""
    names = [plain(name) for name in sheet.names]
    return [[at for at, name in enumerate(names) if name in tier] for tier in tiers]


def first(sheet: Sheet, tiers: Tiers) -> int | None:
    return next((tier[0] for tier in matches(sheet, tiers) if tier), None)


def find_text(sheet: Sheet, name: str | None) -> int:
    if name is not None:
        return named(sheet, name, NothingToRead)
    for tier in matches(sheet, TEXT):
        # 评论 and `comments` are as often a count.
        found = [at for at in tier if not are_numbers(sheet.sample(at)) or len(sheet.names) == 1]
        found = [at for at in found if sheet.sample(at)] or found
        if [plain(sheet.names[at]) for at in found] == ["内容"]:  # in a forum, the title may be the text
            found = sorted(found + matches(sheet, _tiers("标题"))[0])
        if found:
            return only(sheet, found, "text")
    found = prose_columns(sheet)
    if not found:
        raise NothingToRead(
            f"{sheet.name} has no column that looks like the text among: {listed(sheet)}. "
            "Choose one with --text-column."
        )
    return only(sheet, found, "text")


def numbered_texts(sheet: Sheet) -> list[int]:
    """Two or more columns such as 评论1内容 and 评论2内容, with any comment column beside them."""
    names = [plain(name) for name in sheet.names]
    found = [
        at
        for at, name in enumerate(names)
        if any(ORDINAL.sub("", name) in tier for tier in TEXT) and not are_numbers(sheet.sample(at))
    ]
    numbered = [at for at in found if ORDINAL.search(names[at])]
    plain_text = [at for at in found if at not in numbered]
    # Beside `text`, the columns `text1` and `text2` are more likely versions of it than replies to it.
    if len(numbered) < 2 or (plain_text and not any(COMMENT.search(names[at]) for at in numbered)):
        return []
    return [at for at in found if at in numbered or COMMENT.search(names[at])]


def prose_columns(sheet: Sheet) -> list[int]:
    """The columns of varied Chinese text whose names do not suggest a person, a place or a tag."""
    names = [plain(name) for name in sheet.names]
    others = [
        at for at, name in enumerate(names) if not (PERSONAL.search(name) or NOT_SENTENCES.search(name))
    ]
    if len(names) == 1:
        return [at for at in others if not are_numbers(sheet.sample(at))]
    return [at for at in others if _is_prose(sheet.sample(at))]


def are_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _is_prose(cells: list[str]) -> bool:
    return len({cell for cell in cells if HAN.search(cell) and not NUMBER.fullmatch(cell)}) > len(cells) / 4


def only(sheet: Sheet, found: list[int], role: str) -> int:
    """The one column that was found. Several are refused."""
    if len(found) > 1:
        raise CaifengError(
            f"{sheet.name} has {len(found)} columns that could be the {role}: {listed(sheet, found)}. "
            f"Choose one with --{role}-column."
        )
    return found[0]


def listed(sheet: Sheet, columns: Sequence[int] | None = None) -> str:
    """The names of these columns, or of all, for a message."""
    columns = range(len(sheet.names)) if columns is None else columns
    return ", ".join(shown(sheet.names[at].strip()[:40]) or str(at) for at in columns[:40])
