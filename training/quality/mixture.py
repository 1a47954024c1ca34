"""What each model is trained on: frames of `text`, `weight` and the probability of each class."""

import random
from pathlib import Path

import pandas as pd
from scipy import special

from caifeng.filters.quality import REASONS
from training.scorer.frames import fill, read_frames
from training.scorer.sets import site_weights, some

CLASSES = ["usable", *REASONS]
# Whoever allows narration wants written prose, so a notice goes with it.
CLASS_OF = {label: label for label in CLASSES} | {"notice": "narration"}
TEACHER_CHARS = 32
STORY_LINES = 2400
ASKED = 90_000


def with_classes(rows: pd.DataFrame) -> pd.DataFrame:
    classes = rows.label.map(CLASS_OF)
    return rows.assign(weight=1.0, **{name: (classes == name).astype(float) for name in CLASSES})


def written(copies: int, filled: int) -> pd.DataFrame:
    """Each written sentence `copies` times, and `filled` lines of a story."""
    frames, rng = read_frames(Path(__file__).with_name("frames.txt")), random.Random(0)
    rows = [(text, label) for label in CLASS_OF for text in frames.get(label, [])] * copies
    rows += [(fill("{narration_frames}", frames, rng), "narration") for _ in range(filled)]
    return with_classes(pd.DataFrame(rows, columns=["text", "label"]))


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([with_classes(rows[rows.label.notna()]), written(2, STORY_LINES)])


def for_teacher(rows: pd.DataFrame) -> pd.DataFrame:
    """Long rows cost the most time, and the length stage drops them by default."""
    rows = rows[rows.draw.isin(["random", "chosen"]) & (rows.text.str.len() <= TEACHER_CHARS)]
    return pd.concat([with_classes(rows), written(1, STORY_LINES // 8)])


def for_asking(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows for the teacher to label. Few are plainly unusable by `logit`, the scout's opinion."""
    rest = rows[rows.label.isna() & rows.text.str.len().between(7, TEACHER_CHARS)]
    return some(rest, ASKED, site_weights(rest) * special.expit(-rest.logit) ** 0.7)
