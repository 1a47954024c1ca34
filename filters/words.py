"""Word segmentation. It is slow, so it stays off the default path."""

import warnings
from functools import cache
from typing import Any


@cache
def _segmenter() -> Any:
    with warnings.catch_warnings(action="ignore"):  # jieba's source has stale escapes and imports
        import jieba

    segmenter = jieba.Tokenizer()
    # Left alone, jieba logs to stderr and trusts a cache file in the shared temporary folder.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter


def words(text: str) -> list[str]:
    """The words of `text`, without its punctuation and spaces."""
    return [word for word in _segmenter().cut(text) if any(map(str.isalnum, word))]
