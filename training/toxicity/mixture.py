"""What each model is trained on: frames of `text`, `label` and `weight`."""

import random
from collections.abc import Callable

import augment
import numpy as np
import pandas as pd
import pyarrow as pa
from corpus import LITERATURE
from scipy.special import expit

from caifeng.filters.toxicity import lexicon
from caifeng.filters.toxicity.folding import fold
from caifeng.filters.toxicity.lexicon import Tag

CHAT = ["comments", "forum-train", "weibo-train"]
CUES = Tag.INSULT, Tag.RUDE, Tag.SLUR, Tag.HARM
LEAN = 0.5  # log-odds added to the teacher's, as borderline rows lean toxic


def has(rows: pd.DataFrame, *wanted: Tag) -> np.ndarray:
    """Whether each row holds a word of one of these sections of the lexicon."""
    text, _ = fold(pa.array(rows.text.tolist()))
    before = np.append(0, np.isin(lexicon.bundled().find(text)[0], wanted).cumsum())
    return np.diff(before[text.offsets]) > 0


def some(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sample(min(count, len(rows)), random_state=0)


def changed(
    rows: pd.DataFrame, change: Callable[[str, random.Random], str], rng: random.Random
) -> pd.DataFrame:
    """The rows that `change` alters, altered."""
    texts = np.array([change(text, rng) for text in rows.text], object)
    return rows.assign(text=texts)[texts != rows.text.to_numpy()]


def written(count: int, rng: random.Random) -> pd.DataFrame:
    """`count` filled frames of each label, and a few variants of each whole sentence."""
    lists = [("toxic", 1, count, 0.5), ("harmless", 0, count, 0.5)]
    lists += [(name, label, count // 8, 1.0) for name, label in (("abuse", 1), ("bias", 1), ("plain", 0))]
    return pd.concat(
        pd.DataFrame({"text": augment.sentences(name, size, rng), "label": float(label), "weight": weight})
        for name, label, size, weight in lists
    )


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Our own labels. In chat, a borderline row leans toxic: losing one costs little."""
    own = rows[rows.label.notna()]
    leaning = (own.label == 0.5) & own.set.isin([*CHAT, "swsr"])
    return own.assign(label=own.label.mask(leaning, 0.75), weight=np.where(own.label == 0.5, 1.5, 3.0))


def presumed(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows whose label follows from their set, or from `logit`, the opinion of the last student."""
    rest = rows[rows.label.isna()]
    cold, swsr = rest[rest.set == "cold-train"], rest[rest.set == "swsr"]
    chat, books = rest[rest.set.isin(CHAT)], rest[rest.set.isin(LITERATURE)]
    parts = [
        cold.assign(label=cold.given * 0.9 + 0.02, weight=2.0),
        # SWSR's 0 says only that a row is not sexist.
        swsr[(swsr.given == 1) | (swsr.logit < -1)].assign(label=swsr.given * 0.85 + 0.05, weight=0.5),
        some(chat[chat.logit < -3], 45_000).assign(label=0.01, weight=0.5),
        some(chat[chat.insult], 3000).assign(label=0.97, weight=0.5),
        some(books[books.logit < -3], 7000).assign(label=0.0, weight=1.0),
        some(books[(books.logit >= -3) & ~books.insult], 26_000).assign(label=0.0, weight=2.0),
    ]
    return pd.concat(parts)


def distilled(taught: pd.DataFrame) -> pd.DataFrame:
    """Soft labels from `own` and `other`, the teacher's two outputs."""
    own, other = expit(taught.own + LEAN), expit(taught.other)
    cold = taught.set == "cold-train"
    label = own.mask(taught.given == 1, (own + 1) / 2).mask(
        cold, 0.3 * own + 0.35 * other + 0.35 * taught.given
    )
    return taught.assign(label=label, weight=np.where(cold, 2.0, 1.0))


def augmented(own: pd.DataFrame, made: pd.DataFrame, rest: pd.DataFrame, rng: random.Random) -> pd.DataFrame:
    chat = pd.concat([own, rest]).query("set in @CHAT")
    toxic, calm = chat[chat.label > 0.9], chat[(chat.label < 0.05) & ~has(chat, *CUES, Tag.NEGATIVE)]
    fillers = calm.text.tolist()

    def bury(text: str, rng: random.Random) -> str:
        parts = [text, *rng.sample(fillers, rng.randint(1, 5))]
        return "，".join(rng.sample(parts, len(parts)))

    abusive = pd.concat([own[own.label == 1]] * 2 + [some(made[made.label == 1], 7000)])
    parts = [
        changed(abusive, augment.disguise, rng),
        changed(pd.concat([own] * 2), augment.swap_groups, rng),
        changed(pd.concat([toxic] * 3 + [calm]), augment.name_group, rng),
        changed(some(toxic, 2500), bury, rng),
        changed(some(calm, 1000), bury, rng),
        changed(some(calm, 6000), lambda text, rng: augment.fill("{lead}", rng) + text, rng),
    ]
    return pd.concat(parts).assign(weight=0.5)


def for_student(rows: pd.DataFrame, taught: pd.DataFrame) -> pd.DataFrame:
    rng, rows = random.Random(0), rows[~rows.dev]
    own, made, rest = labelled(rows), written(12_000, rng), presumed(rows)
    rest = pd.concat([distilled(taught), rest]).drop_duplicates("text")
    return pd.concat([own, made, rest, augmented(own, made, rest, rng)], ignore_index=True)


def for_teacher(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Two passes. Each has all of our labels, and a fresh share of everything else."""
    rng, rows = random.Random(0), rows[~rows.dev]
    own = rows[rows.label.notna()]
    rest = rows[rows.label.isna() & (rows.text.str.len() <= 64)].sample(frac=1, random_state=0)
    turn = rest.groupby("set").cumcount()
    sizes = {
        "cold-train": 4300,
        "swsr": 500,
        "comments": 1200,
        "forum-train": 500,
        "sayings": 700,
        "highlights": 500,
    }
    passes = []
    for number in range(2):
        fresh = rest[turn // rest.set.map(sizes) == number]
        given, plain = fresh[fresh.given.notna()], fresh[fresh.given.isna()]
        made = written(1100, rng)
        disguised = changed(some(pd.concat([own, made]).query("label == 1"), 900), augment.disguise, rng)
        passes.append(pd.concat([own, given, plain[~has(plain, *CUES)].assign(label=0.0), made, disguised]))
    return passes


def doubtful(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that are worth the teacher's time."""
    rest = rows[~rows.dev & rows.label.isna() & rows.text.str.len().between(4, 80)]
    chat = rest[rest.set.isin(CHAT) & ~rest.insult & (rest.text.str.len() <= 50)]
    chat = chat[chat.logit > -4]
    cued = has(chat, *CUES, Tag.NEGATIVE)
    named = changed(chat[cued], augment.name_group, random.Random(0)).assign(set="named")
    low = chat.logit <= -2
    return pd.concat(
        [
            rest[rest.given.notna()],
            some(chat[~low], 45_000),
            some(chat[low & cued], 15_000),
            some(named, 7000),
        ]
    )
