"""Which column is which, by the names that people give them."""

import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa

from caifeng import CaifengError
from caifeng.counts import parse_likes
from caifeng.pipeline.readers.files import shown
from caifeng.pipeline.readers.sheet import Sheet

Tiers = Sequence[frozenset[str]]


def _tiers(*tiers: str) -> Tiers:
    return [frozenset(tier.split()) for tier in tiers]


# An earlier tier wins; two columns of one tier are ambiguous.
TEXT = _tiers(
    "text content comment comments commenttext commentcontent commentbody body message sentence review "
    "reviewtext reviewcontent utterance quote saying highlight marktext hitokoto "
    "内容 文本 正文 评论 评论内容 评论文本 评论正文 评论详情 评价内容 "
    "短评 短评内容 留言 留言内容 弹幕 弹幕内容 "
    "微博正文 微博内容 回答内容 句子 名句 语录 划线 划线内容 摘录 金句 名言 谚语 歇后语 诗句 "
    "內容 評論 評論內容 留言內容 內文 推文",
    "intro summary excerpt paragraphs rawtext textraw fulltext msg reply "
    "简介 摘要 评价 回复 回复内容 原文 文案",
)
LIKES = _tiers(
    "likes likecount likescount likedcount likenum likesnum numlikes "
    "likecounts diggcount attitudescount "
    "点赞数 点赞量 点赞数量 点赞人数 获赞数 赞数 點讚數 按讚數 讚數 點贊數 贊數",
    "voteupcount votecount votes upvotes upvotecount thumbsup usefulcount 赞同数 有用数 支持数 贊同數",
    "like vote voteup upvote digg zan praise agree 点赞 获赞 赞 赞同 有用 點讚 按讚 讚 點贊 贊",
)
_OWNERS = ("", "comment", "review", "评论", "一级评论", "短评", "留言", "回答", "評論")
LIKES = [frozenset(owner + name for owner in _OWNERS for name in tier) for tier in LIKES]
CONTEXT = _tiers("context post query question prompt src 上文 问题 提问 问", "q instruction input source")
RESPONSE = _tiers("response reply answer tgt completion 回复 回答 答案 答", "a output target")
DIALOGUE = _tiers("dialogue dialogueid dialog dialogid conversation conversationid convid sessionid 对话id")
SPEAKER = _tiers("speaker speakerid role 说话人 角色")
TURN = _tiers("turn turnid turnindex 轮次")
KNOWN = frozenset().union(*TEXT, *LIKES, *CONTEXT[:1], *RESPONSE[:1], *DIALOGUE)
PERSONAL = re.compile(
    "user|author|nick|name|speaker|member|location|place|address|city|province|region|gender|sex|sign|bio|desc"
    "|^ip|id$|用户|作者|昵称|姓名|评论[者人]|地区|地址|地点|位置|属地|城市|省份|性别|签名|用戶|暱稱"
)
NUMBER = re.compile(r"[-+]?[\d.,]+[万wk]?\+?|True|False|true|false")
HAN = re.compile("[\u3400-\u9fff]")


def plain(name: str) -> str:
    """`name` without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", name[:100]).lower())


def named(sheet: Sheet, name: str) -> int:
    """The column that the user means by a name, or by a number from 0."""
    at = find_named(sheet, name)
    if at is None:
        raise CaifengError(f"{sheet.name} has no column {shown(name)}. Its columns are: {listed(sheet)}.")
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
    names = [plain(name) for name in sheet.names]
    return [[at for at, name in enumerate(names) if name in tier] for tier in tiers]


def first(sheet: Sheet, tiers: Tiers) -> int | None:
    return next((tier[0] for tier in matches(sheet, tiers) if tier), None)


def find_text(sheet: Sheet, name: str | None) -> int:
    if name is not None:
        return named(sheet, name)
    for tier in matches(sheet, TEXT):
        # 评论 and `comments` are as often a count.
        found = [at for at in tier if not _counts(sheet.sample(at)) or len(sheet.names) == 1]
        found = [at for at in found if sheet.sample(at)] or found
        if [plain(sheet.names[at]) for at in found] == ["内容"]:  # in a forum, so may the title be
            found = sorted(found + matches(sheet, _tiers("标题"))[0])
        if found:
            return _only(sheet, found, "text")
    found = prose_columns(sheet)
    if not found:
        raise CaifengError(
            f"{sheet.name} has no column that looks like the text among: {listed(sheet)}. "
            "Choose one with --text-column."
        )
    return _only(sheet, found, "text")


def prose_columns(sheet: Sheet) -> list[int]:
    """The columns of varied Chinese text whose names do not suggest a person or a place."""
    others = [at for at, name in enumerate(sheet.names) if not PERSONAL.search(plain(name))]
    alone = len(sheet.names) == 1
    return [at for at in others if _prose(sheet.sample(at)) or (alone and not _counts(sheet.sample(at)))]


def find_likes(sheet: Sheet, name: str | None) -> int | None:
    if name is not None:
        return named(sheet, name)
    for tier in matches(sheet, LIKES):
        flags = [at for at in tier if {"true", "false"} & {cell.lower() for cell in sheet.sample(at)}]
        found = [at for at in tier if at not in flags]
        if found:
            return _only(sheet, [at for at in found if sheet.sample(at)] or found[:1], "likes")
    found = [at for at in range(len(sheet.names)) if not sheet.headed and _like_likes(sheet.sample(at))]
    return found[0] if len(found) == 1 else None


def _like_likes(cells: list[str]) -> bool:
    """Counts from few to many: not row numbers, which rise, nor labels, ratings, years or ids."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    counts = parse_likes(pa.array(numbers, pa.string()))[0].drop_null().to_pylist()
    return _counts(cells) and counts != sorted(counts) and min(counts) < 10 < max(counts)


def _counts(cells: list[str]) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _prose(cells: list[str]) -> bool:
    return len({cell for cell in cells if HAN.search(cell) and not NUMBER.fullmatch(cell)}) > len(cells) / 4


def _only(sheet: Sheet, found: list[int], role: str) -> int:
    if len(found) > 1:
        raise CaifengError(
            f"{sheet.name} has {len(found)} columns that could be the {role}: {listed(sheet, found)}. "
            f"Choose one with --{role}-column."
        )
    return found[0]


def listed(sheet: Sheet, columns: Sequence[int] | None = None) -> str:
    columns = range(len(sheet.names)) if columns is None else columns
    return ", ".join(shown(sheet.names[at].strip()[:40]) or str(at) for at in columns[:40])
