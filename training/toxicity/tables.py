"""Build the folding table and the word costs that the filter ships, from Unicode, OpenCC and jieba."""

import math
import unicodedata

import jieba
import numpy as np
from opencc import OpenCC
from safetensors.numpy import save

from caifeng.filters.scorer.folding import GAP, PAUSE, QUESTION, TABLES

# Variants that OpenCC leaves, and pictures and look-alike letters that stand in for characters.
STAND_INS = dict(
    zip("妳祢牠嫲屍🐴🐎🐶🐕🐷🐖💩🐔🐢🌿🤡аеорсхѕ", "你你它妈尸马马狗狗猪猪屎鸡龟草丑aeopcxs", strict=True)
)
RARE = 20  # words that jieba's dictionary counts less often are left out


def fold_table() -> np.ndarray:
    simplify = OpenCC("t2s").convert

    def folded(char: str) -> int:
        plain = unicodedata.normalize("NFKC", char).lower()
        if char in "\n\r" or plain in {",", "。", "!", ";", ":"}:
            return PAUSE
        if plain == "?":
            return QUESTION
        letters = [letter for letter in STAND_INS.get(plain, plain) if letter.isalnum()]
        if not letters or letters[0] in "\u1160丶":  # a blank letter, and a stroke that is typed as a comma
            return GAP
        return ord(simplify(letters[0])[0])

    return np.array([folded(chr(code)) for code in range(0x20000)], np.int32)


def word_costs() -> dict[int, int]:
    with jieba.get_dict_file() as file:
        counts = {word: int(count) for word, count, _ in map(str.split, file.read().decode().splitlines())}
    total = sum(counts.values())
    return {
        ord(word[-1]) | (ord(word[0]) << 21 if len(word) == 2 else 0): round(8 * math.log(total / count))
        for word, count in counts.items()
        if len(word) <= 2 and count >= RARE
    }


if __name__ == "__main__":
    words, costs = zip(*sorted(word_costs().items()), strict=True)
    arrays = {"fold": fold_table(), "words": np.array(words, np.int64), "costs": np.array(costs, np.uint8)}
    TABLES.write_bytes(save(arrays))
