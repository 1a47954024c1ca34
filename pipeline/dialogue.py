"""Make real pairs fit to train on."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean import Clean
from caifeng.filters.toxicity import Toxicity
from caifeng.models.batches import Pairs
from caifeng.models.vocabulary import MAX_CHARS
from caifeng.pipeline.readers.limits import CHUNK_ROWS

MIN_CHARS = 2


def clean_pairs(table: pa.Table, clean: Clean, toxicity: Toxicity) -> Pairs:
    """The distinct pairs, cleaned, of which both sides pass the filters."""
    kept: list[tuple[str, str]] = []
    for batch in table.select(["context", "response"]).to_batches(CHUNK_ROWS):
        sides, good = [], np.ones(len(batch), bool)
        for column in batch.columns:
            cleaned = clean.apply(column.fill_null(""))
            size = pc.utf8_length(cleaned.texts).to_numpy()
            good &= (size >= MIN_CHARS) & (size <= MAX_CHARS)
            good &= np.asarray(cleaned.verdicts.kept) & np.asarray(toxicity.judge(cleaned.texts).kept)
            sides.append(cleaned.texts)
        kept += zip(*(side.filter(good).to_pylist() for side in sides), strict=True)
    distinct = [(context, response) for context, response in dict.fromkeys(kept) if context != response]
    return Pairs([context for context, _ in distinct], [response for _, response in distinct])
