"""Training rows that nobody wrote: filled frames, swapped group names and disguised insults."""

import random
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from pypinyin import lazy_pinyin

from caifeng.filters.scorer.folding import tables
from caifeng.filters.toxicity.lexicon import Tag, entries
from training.scorer.frames import Frames, fill, read_frames

SUBJECT = re.compile("你们|他们|她们|这[种些帮群]人|有些人|大家|我们")
COMMON_COST = 104  # a homophone has to be a character that people type


@cache
def listed(*tags: Tag) -> list[str]:
    return [word for word, tag in entries() if tag in tags]


@cache
def pattern(*tags: Tag) -> re.Pattern[str]:
    return re.compile("|".join(sorted(listed(*tags), key=len, reverse=True)))


@cache
def frames() -> Frames:
    lists = read_frames(Path(__file__).with_name("frames.txt"))
    # The many names of places would crowd out those that the list has few words for.
    groups = listed(Tag.GROUP)
    return lists | {"group": groups + 2 * [name for name in groups if not name.endswith("人")]}


def sentences(kind: str, count: int, rng: random.Random) -> list[str]:
    return [fill(f"{{lead}}{{{kind}}}{{tail}}", frames(), rng) for _ in range(count)]


def swap_groups(text: str, rng: random.Random) -> str:
    return pattern(Tag.GROUP).sub(lambda _: rng.choice(frames()["group"]), text)


def name_group(text: str, rng: random.Random) -> str:
    """Make a text that speaks of "them" speak of a group."""
    return SUBJECT.sub(rng.choice(frames()["group"]), text, count=1)


@cache
def sound(char: str) -> str:
    return lazy_pinyin(char)[0]


@cache
def homophones() -> dict[str, list[str]]:
    chars = defaultdict(list)
    for code in tables()["words"][(tables()["words"] < 0x10000) & (tables()["costs"] < COMMON_COST)]:
        chars[sound(chr(code))].append(chr(code))
    return chars


def disguise(text: str, rng: random.Random) -> str:
    """Respell a character of each rude word or group name: as a homophone, in pinyin, or by its initial."""

    def respell(word: re.Match[str]) -> str:
        at = rng.randrange(len(word[0]))
        pinyin = sound(word[0][at])
        alike = rng.choice(homophones().get(pinyin, [pinyin]))
        return word[0][:at] + rng.choice([alike, alike, alike, pinyin, pinyin[0]]) + word[0][at + 1 :]

    return pattern(Tag.INSULT, Tag.RUDE, Tag.SLUR, Tag.HARM).sub(respell, text)
