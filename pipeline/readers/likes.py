"""Which column holds the likes, by the words that its name is made of."""

import re
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from caifeng.counts import parse_likes
from caifeng.pipeline.readers import columns
from caifeng.pipeline.readers.sheet import Sheet

LIKE = "(?:[点點按获獲]?[赞讚贊](?!同|成)|dianzan|like[ds]?|digg(?:ed|s)?|attitudes?)"
VOTE = (
    "(?:[赞讚贊][同成]|喜[欢歡]|有用|支持|[顶頂]|得票|upvotes?|voteups?|vote[ds]?|thumbs?ups?"
    "|praise[ds]?|agree[ds]?|useful|helpful|zan|up(?=s$|num|count|cnt))"
)
WORDS = re.compile(f"(?P<before>.*?)(?:(?P<like>{LIKE})|{VOTE})(?P<after>.*)")
COUNTER = re.compile(
    "累计|总计|统计|收到|数目|[总總数數量次人个個值被获得的]|counts?|cnt|numbers?|nums?|total|sum|amount|of|^[ns]$"
)
# What else such a name may be: the opposite, a flag, a rate, or a person's total.
NOT_LIKES = re.compile(
    "dis|down|^un|^is|^has|^can|^my|ratio|rate|list|stat(?:us|e)|type|time|date|url|author|user|creator|owner"
    "|[不踩率比]|反对|是否|状态|时间|列表|用[户戶]|作者|博主|up主|[赏助]|收藏"
)
OF_A_COMMENT = re.compile("|comment|review|(?:一级)?[评評][论論]|短评|留言|回答")
OF_A_POST = re.compile("video|note|post|article|parent|视频|笔记|微博|帖|文章|作品|问题|回答|[原源父]")
NOT_COUNTS = re.compile("time|date|ts$|at$|floor|index|^unnamed|^$|时间|日期|序号|编号|楼层|页")


class LikesName(NamedTuple):
    owner: str  # whose likes they are, such as 评论 or video. Mostly empty
    rank: int  # 0 for a count of likes, 1 for a count of votes, 2 for a bare word, which may be a flag


@lru_cache(10_000)
def parse_name(name: str) -> LikesName | None:
    """What a column's name says of likes, or None if it names something else."""
    words = WORDS.fullmatch(columns.plain(name))
    if not words:
        return None
    owner = COUNTER.sub("", words["before"]) + COUNTER.sub("", words["after"])
    counted = owner != words["before"] + words["after"] or words[0].endswith(("s", "获赞"))
    if NOT_LIKES.search(owner) or (words["after"] and words["after"] in owner and not counted):
        return None
    return LikesName(owner, 2 if not counted else 0 if words["like"] else 1)


def surely_likes(name: str) -> bool:
    """Whether a name is that of a row's own likes, whatever the other columns are."""
    parsed = parse_name(name)
    if not parsed or not OF_A_COMMENT.fullmatch(parsed.owner):
        return False
    return parsed.rank < 2 or not re.search("喜[欢歡]|支持|[顶頂]", name)  # alone, these are also comments


def find_likes(sheet: Sheet, text: int) -> list[int]:
    """The column of likes. In a table merged from several, also the columns that fill its gaps."""
    if not sheet.headed:
        found = [at for at in range(len(sheet.names)) if _look_like_likes(sheet.sample(at))]
        return found if len(found) == 1 else []
    ranks = {at: rank for at in range(len(sheet.names)) if at != text and (rank := _rank(sheet, at, text))}
    found = sorted(ranks, key=lambda at: (not sheet.sample(at), ranks[at]))
    if len(found) < 2:
        return found
    own = [at for at in found if ranks[at][0] < 2]
    rows = max(len(sheet.sample(at)) for at in range(len(sheet.names)))
    if found[0] in own and sum(len(sheet.sample(at)) for at in own) <= rows:
        return own
    tied = [at for at in found if ranks[at] == ranks[found[0]] and sheet.sample(at)]
    return [columns.only(sheet, tied or found[:1], "likes")]


def _rank(sheet: Sheet, at: int, text: int) -> tuple[int, int] | None:
    """Lower is likelier. Likes named after the text come first, and those of something unknown last."""
    name = parse_name(sheet.names[at])
    if not name:
        return None
    cells = {cell.lower() for cell in sheet.sample(at)}
    is_flag = cells & {"true", "false"} or (cells <= {"0", "1"} and re.search("ed$", sheet.names[at]))
    sure = name.rank < 2 and surely_likes(sheet.names[at])
    if is_flag or not (sure or _are_counts(sheet.sample(at))):
        return None
    text_name = columns.plain(sheet.names[text])
    if name.owner and name.owner in text_name:
        return 0, name.rank
    if OF_A_POST.search(name.owner) and columns.COMMENT.search(text_name):
        return None
    return 1 if OF_A_COMMENT.fullmatch(name.owner) else 2, name.rank


def likes_beside(sheet: Sheet, text: int) -> int | None:
    """The likes of one numbered text column: 评论2点赞 for 评论2内容."""

    def stem(at: int) -> tuple[list[str], list[str]]:
        name = columns.plain(sheet.names[at])
        return columns.ORDINAL.findall(name), columns.COMMENT.findall(name)

    found = [at for at, name in enumerate(sheet.names) if parse_name(name) and stem(at)[0] == stem(text)[0]]
    alike = [at for at in found if stem(at) == stem(text)] or [at for at in found if not stem(at)[1]]
    return alike[0] if alike else None


def other_counts(sheet: Sheet) -> list[int]:
    """The columns of counts that the user may have meant as likes."""
    names = [columns.plain(name) or ("" if any(sheet.names) else "?") for name in sheet.names]
    others = [at for at, name in enumerate(names) if not (NOT_COUNTS.search(name) or name.endswith("id"))]
    found = [at for at in others if columns.are_numbers(sheet.sample(at))]
    return [at for at in found if 0 < max(_counts(sheet.sample(at)), default=0) < 10**8]


def _counts(cells: list[str]) -> list[int]:
    numbers = [cell for cell in cells if columns.NUMBER.fullmatch(cell)]
    return list(parse_likes(pa.array(numbers, pa.string()))[0].drop_null().to_pylist())


def _are_counts(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell.isprintable()]
    return bool(cells) and parse_likes(pa.array(cells, pa.string()))[1].true_count < len(cells) / 2


def _look_like_likes(cells: list[str]) -> bool:
    """Counts from few to many: not row numbers, which rise, nor labels, ratings, years or ids."""
    counts = _counts(cells)
    return columns.are_numbers(cells) and counts != sorted(counts) and min(counts) < 10 < max(counts)
