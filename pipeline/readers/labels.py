"""Read tables of texts that are labelled yes or no."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caifeng import CaifengError
from caifeng.pipeline.readers.texts import read_columns

YES = ("1", "1.0", "true", "yes", "是")
NO = ("0", "0.0", "false", "no", "否")
FEWEST_ROWS = 10  # of each label


class Labelled(NamedTuple):
    texts: pa.Array
    labels: np.ndarray
    left_out: dict[Path, int]  # rows with no text or no label


def read_labels(files: list[Path], text_column: str, label_column: str, names: tuple[str, str]) -> Labelled:
    """The distinct labelled texts. Where one comes twice, its later label holds.

    `names` says what yes and no mean, such as toxic and harmless. Those words are labels too.
    """
    if text_column == label_column:
        raise CaifengError(f"{text_column} cannot be both the text and the label. Name two columns.")
    yes, no = names
    meanings = dict.fromkeys((*YES, yes), True) | dict.fromkeys((*NO, no), False)
    labelled: dict[str, bool] = {}
    left_out = {}
    for file in files:
        table = read_columns(file, [text_column, label_column], skip_broken=True)
        cells = [[cell.strip() for cell in column.to_pylist()] for column in table.columns]
        rows = [(text, label) for text, label in zip(*cells, strict=True) if text and label]
        if len(rows) < len(table):
            left_out[file] = len(table) - len(rows)
        for text, label in rows:
            if label.lower() not in meanings:
                raise CaifengError(f"{file} has the label {label[:20]!r}. Use 1 for {yes} and 0 for {no}.")
            labelled[text] = meanings[label.lower()]
    labels = np.array(list(labelled.values()), np.bool_)
    if min(labels.sum(), (~labels).sum()) < FEWEST_ROWS:
        raise CaifengError(
            f"{', '.join(map(str, files))}: {labels.sum()} {yes} and {(~labels).sum()} {no} texts "
            f"are too few. Label at least {FEWEST_ROWS} of each."
        )
    return Labelled(pa.array(labelled, pa.string()), labels, left_out)
