"""The clean filter."""

import html
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import opencc
import pyarrow as pa
import pyarrow.compute as pc

from caifeng.filters.clean.personal import EMAIL, HANDLE, MENTION, PHONE
from caifeng.filters.verdicts import Verdicts

REWRITES = [
    ("invisible", r"[\x00-\x08\x0e-\x1f\x7f-\x9f\p{Cf}\p{Co}\x{fe00}-\x{fe0f}]", ""),
    ("markup", r"</?[A-Za-z][^<>]*>", ""),
    ("space", r"[\s\p{Z}]+", " "),
    ("reply", rf"^ ?回[复覆] ?{MENTION} ?[:：]", ""),
    ("repost", r"// ?@.*", ""),
    (
        "client",
        r"[-—]* ?(?:来自|发自|发送自)[^\p{Han}]*(?:S1Next|Stage1st|iPhone|Android).*|本帖最后由.*?编辑",
        "",
    ),
    ("url", r"(?:https?://|www\.)[!-~]+", ""),
    ("mention", rf"(^|[^A-Za-z0-9]){MENTION}[:：]?", r"\1"),
    ("emoji_code", r"\[[\p{Han}\w]{1,10}\]", ""),
    ("emoji", r"[\x{1f000}-\x{1faff}\x{2600}-\x{27bf}\x{2b50}\x{20e3}]", ""),
    ("topic", r"^ ?#[^#]+#", ""),
    ("numbering", r"^\d{1,4}、(\p{Han})", r"\1"),
    ("dash", " ?—— ?", "——"),
    ("trim", "^ +| +$", ""),
    ("quotes", "^“([^“”]*)”$", r"\1"),
]
REJECTIONS = {
    "empty": r"^[^\p{L}\p{N}]*$",
    "email": EMAIL,
    "phone": PHONE,
    "advert": HANDLE,
    "boilerplate": "^(?:转发微博|轉發微博|该评论已删除)。?$",
    "not_chinese": r"^\P{Han}*$|\p{Hiragana}{3}",
}
WIDE = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()}


class Cleaned(NamedTuple):
    rows: np.ndarray
    texts: pa.Array
    verdicts: Verdicts


@dataclass(frozen=True, kw_only=True)
class Clean:
    """Take the noise out of raw text, and reject what is no usable sentence."""

    simplify: bool = field(default=True, metadata={"help": "Convert Traditional Chinese to Simplified."})

    def apply(self, texts: pa.Array, split: np.ndarray | None = None, max_chars: int = 30) -> Cleaned:
        for _, pattern, replacement in REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        converter = opencc.OpenCC("tw2s")
        rows, out, fragment = [], [], []
        for row, text in enumerate(texts.to_pylist()):
            text = re.sub(r"(\D)\1{3,}", r"\1\1\1", html.unescape(html.unescape(text)).translate(WIDE))
            hanzi = re.sub("[^一-鿿]", "", text)
            if self.simplify and b"?" in hanzi.encode("gb2312", "replace"):
                if b"?" not in hanzi.encode("cp950", "replace"):
                    text = converter.convert(text)
            long = split is not None and split[row] and len(text) > max_chars
            for piece in re.findall(".[^。！？]*[。！？]*", text) if long else [text]:
                rows.append(row)
                out.append(piece)
                fragment.append(bool(long) and piece.startswith(("但是", "因此")))
        texts = pa.array(out, pa.string())
        masks = {name: pc.match_substring_regex(texts, pattern) for name, pattern in REJECTIONS.items()}
        repeated = np.array([len(t) > 11 and len(set(t)) * 3 < min(len(t), 60) for t in out], bool)
        verdicts = Verdicts.from_masks(**masks, repetitive=repeated, fragment=np.array(fragment, bool))
        return Cleaned(np.array(rows, np.int64), texts, verdicts)

    def trace(self, text: str) -> list[tuple[str, str]]:
        cleaned = self.apply(pa.array([text])).texts[0].as_py()
        return [("clean", cleaned)] if cleaned != text else []
