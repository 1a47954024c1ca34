"""Retrain a filter on labelled texts, and measure what that gained on rows held out."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from safetensors.numpy import save

from caifeng.atomic import replacing
from caifeng.filters.verdicts import Verdicts

HELD_OUT = 5  # one row in this many


class Retrainable(Protocol):
    """A filter that is a dataclass with the field `model`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def judge(self, texts: pa.Array) -> Verdicts: ...

    def retrained(self, texts: pa.Array, labels: np.ndarray) -> dict[str, np.ndarray]: ...


class Trial(NamedTuple):
    """The labels of the rows held out, and which of them were kept before and after learning the rest."""

    labels: np.ndarray
    kept_before: np.ndarray
    kept_after: np.ndarray


def write_retrained(start: Retrainable, texts: pa.Array, labels: np.ndarray, path: Path) -> None:
    weights = start.retrained(texts, labels)
    with replacing(path) as file:
        file.write(save(weights))


def try_retraining(start: Retrainable, texts: pa.Array, labels: np.ndarray) -> Trial:
    held = np.zeros(len(labels), np.bool_)
    for label in (True, False):
        held[np.random.default_rng(0).permutation(np.flatnonzero(labels == label))[::HELD_OUT]] = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial")
        write_retrained(start, texts.filter(~held), labels[~held], path)
        after = dataclasses.replace(start, model=path).judge(texts.filter(held))
    before = start.judge(texts.filter(held))
    return Trial(labels[held], np.asarray(before.kept), np.asarray(after.kept))
