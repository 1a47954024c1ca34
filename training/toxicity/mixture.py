"""What each model is trained on: frames of `text`, `label` and `weight`."""

import random
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from caifeng.filters.scorer.folding import fold
from caifeng.filters.toxicity import lexicon
from caifeng.filters.toxicity.lexicon import Tag
from training.scorer.frames import fill
from training.scorer.sets import site_weights, some
from training.toxicity import augment
from training.toxicity.corpus import CHAT, LITERATURE

TEACHER_CHARS = 64
ASKED_CHARS = 32
FRAMES = 8000
CUES = Tag.INSULT, Tag.RUDE, Tag.SLUR, Tag.HARM


def has(rows: pd.DataFrame, *wanted: Tag) -> np.ndarray:
    """Whether each row holds a word of one of these sections of the lexicon."""
    text, _ = fold(pa.array(rows.text.tolist()))
    before = np.append(0, np.isin(lexicon.bundled().find(text)[0], wanted).cumsum())
    return np.diff(before[text.offsets]) > 0


def changed(
    rows: pd.DataFrame, change: Callable[[str, random.Random], str], rng: random.Random
) -> pd.DataFrame:
    """The rows that `change` alters, altered."""
    texts = np.array([change(text, rng) for text in rows.text], object)
    return rows.assign(text=texts)[texts != rows.text.to_numpy()]


def written(count: int, rng: random.Random) -> pd.DataFrame:
    """Filled frames, more harmless than toxic, and a few variants of each whole sentence."""
    lists = [("toxic", 1, count, 0.5), ("harmless", 0, 2 * count, 0.6), ("objection", 0, count // 8, 1.0)]
    lists += [("prejudice", 1, count, 0.6), ("goodwill", 0, count, 0.6)]
    lists += [(name, 1, count // 8, 1.0) for name in ("abuse", "bias", "taunt")]
    lists += [(name, 0, count // 8, 1.0) for name in ("plain", "innocent")]
    return pd.concat(
        pd.DataFrame({"text": augment.sentences(name, size, rng), "label": float(label), "weight": weight})
        for name, label, size, weight in lists
    )


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    """Our own labels. In chat a borderline row leans toxic, and a miss costs more than a lost row."""
    own = rows[rows.label.notna()]
    chat = own.set.isin([*CHAT, "swsr"])
    weight = np.select([chat & (own.label == 0), own.label == 0.5], [2.0, 1.5], 3.0)
    return own.assign(label=own.label.mask(chat & (own.label == 0.5), 0.75), weight=weight)


def presumed(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows whose label follows from their set, or from `logit`, the scout's opinion."""
    rest = rows[rows.label.isna()]
    cold, swsr = rest[rest.set == "cold-train"], rest[rest.set == "swsr"]
    chat, books = rest[rest.set.isin(CHAT)], rest[rest.set.isin(LITERATURE) & ~rest.insult]
    parts = [
        cold.assign(label=cold.given * 0.9 + 0.02, weight=2.5),
        # SWSR's 0 says only that a row is not sexist.
        swsr[(swsr.given == 1) | (swsr.logit < -1)].assign(label=swsr.given * 0.85 + 0.05, weight=0.5),
        some(chat[chat.logit < -2.5], 110_000).assign(label=0.01, weight=1.0),
        some(chat[chat.insult], 3000).assign(label=0.97, weight=0.5),
        books[books.set == "sayings"].assign(label=0.0, weight=2.0),
        books[books.set == "highlights"].nlargest(25_000, "logit").assign(label=0.0, weight=2.0),
    ]
    return pd.concat(parts)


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
        changed(some(calm, 6000), lambda text, rng: fill("{lead}", augment.frames(), rng) + text, rng),
    ]
    return pd.concat(parts).assign(weight=0.5)


def for_teacher(rows: pd.DataFrame) -> pd.DataFrame:
    """Our labels, part of COLD and a few frames. Long rows cost the most time, so they are left out."""
    rows = rows[rows.text.str.len() <= TEACHER_CHARS]
    cold = some(rows[(rows.set == "cold-train") & rows.label.isna()], 8000)
    return pd.concat(
        [rows[rows.label.notna()], cold.assign(label=cold.given), written(FRAMES // 12, random.Random(1))]
    )


def for_scout(rows: pd.DataFrame) -> pd.DataFrame:
    """Enough for a first, linear model, which only picks the unlabelled rows worth learning from."""
    rows = rows[~rows.dev]
    plain = some(rows[rows.label.isna() & rows.set.isin(CHAT) & ~rows.insult], 30_000)
    return pd.concat([labelled(rows), plain.assign(label=0.01, weight=3.0)])


def for_asking(rows: pd.DataFrame) -> pd.DataFrame:
    """Hard cases for the teacher: rows that `logit` flags or is unsure of, and rows made to name a group."""
    rest = rows[rows.label.isna() & ~rows.insult & (rows.text.str.len() <= ASKED_CHARS)]
    doubt = pd.Series(special.expit(rest.logit + 1) ** 2, rest.index)
    chat, books = rest.set.isin(CHAT), rest.set.isin(LITERATURE)
    named = changed(rest[chat & (rest.text.str.len() <= 24)], augment.name_group, random.Random(0))
    parts = [
        some(rest[chat], 22_000, (doubt * site_weights(rest))[chat]),
        some(rest[books], 3000, doubt[books]),
        some(named, 6000, doubt[named.index] ** 0.25),
    ]
    return pd.concat(parts)


def for_classifier(rows: pd.DataFrame, asked: pd.DataFrame) -> pd.DataFrame:
    rng = random.Random(0)
    own, made, rest = labelled(rows), written(FRAMES, rng), presumed(rows[~rows.text.isin(asked.text)])
    return pd.concat([own, made, rest, augmented(own, made, rest, rng), asked], ignore_index=True)
