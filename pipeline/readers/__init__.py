"""Read files as people have them."""

from caifeng.pipeline.readers.options import FORMATS, ReadOptions
from caifeng.pipeline.readers.pairs import PAIR_FORMATS, read_pairs
from caifeng.pipeline.readers.rows import Reading, open_inputs, read_frame
from caifeng.pipeline.readers.texts import read_all_texts, read_columns, read_texts

__all__ = [
    "FORMATS",
    "PAIR_FORMATS",
    "ReadOptions",
    "Reading",
    "open_inputs",
    "read_all_texts",
    "read_columns",
    "read_frame",
    "read_pairs",
    "read_texts",
]
