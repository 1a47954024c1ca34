"""Make real pairs and sentences fit to train on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng import CaifengError
from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.batches import Pairs
from caifeng.models.vocabulary import MAX_CHARS
from caifeng.pipeline.readers import ReadOptions, open_inputs
from caifeng.pipeline.readers.limits import CHUNK_ROWS

MIN_CHARS = 2


def usable(texts: pa.ChunkedArray) -> list[str]:
    """Each text cleaned, or empty if it does not pass the filters."""
    clean, toxicity, kept = Clean(), Toxicity(), []
    for at in range(0, len(texts), CHUNK_ROWS):
        cleaned = clean.apply(texts[at : at + CHUNK_ROWS].combine_chunks().fill_null(""))
        size = pc.utf8_length(cleaned.texts).to_numpy()
        good = (size >= MIN_CHARS) & (size <= MAX_CHARS)
        good &= np.asarray(cleaned.verdicts.kept) & np.asarray(toxicity.judge(cleaned.texts).kept)
        kept += pc.if_else(good, cleaned.texts, "").to_pylist()
    return kept


def clean_pairs(table: pa.Table) -> Pairs:
    """The distinct pairs, cleaned, of which both sides pass the filters."""
    pairs = dict.fromkeys(zip(usable(table["context"]), usable(table["response"]), strict=True))
    distinct = [pair for pair in pairs if all(pair) and pair[0] != pair[1]]
    return Pairs([context for context, _ in distinct], [response for _, response in distinct])


def read_sentences(files: Sequence[Path], project: Path | None, encoding: str | None) -> list[str]:
    """The distinct, usable sentences of the files and of the project's export, less its held-out splits."""
    shards = sorted((project / "export" / "sentences").glob("train-*.parquet")) if project else []
    if project and not shards:
        raise CaifengError(
            f"{project} has exported no sentences. Run: caifeng export -p {project} --skip backtranslate"
        )
    if not (files or shards):
        return []
    readings = open_inputs([*files, *shards], ReadOptions(encoding=encoding))
    texts = [part for reading in readings for chunk in reading.chunks for part in chunk.rows["text"].chunks]
    return list(filter(None, dict.fromkeys(usable(pa.chunked_array(texts, pa.string())))))
