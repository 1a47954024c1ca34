"""The real rows that the classifier learns from, and the labels that go with them."""

from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

HERE = Path(__file__).parent
DATA = HERE.parents[2] / "shared" / "data"

SETS = {
    "cold-train": ("toxicity", "text"),
    "cold-dev": ("toxicity", "text"),
    "swsr": ("toxicity", "text"),
    "comments": ("corpus", "text"),
    "sayings": ("corpus", "text"),
    "highlights": ("corpus", "text"),
    "forum-train": ("dialogue", "response"),
    "weibo-train": ("dialogue", "response"),
}
BARRED_SITES = ["weibo-checked", "gushiwen-mingju"]  # their terms keep them out of shipped weights
LITERATURE = ["sayings", "highlights"]
NOISE = r"//\s*@.*|^回复\s*@[^:：]*[:：]|@[^\s:：,，]+[:：]?|\[[^\[\]]{1,12}\]|https?://[!-~]+|<[^<>]{1,80}>|转发微博|轉發微博"


def read_set(name: str) -> pd.DataFrame:
    folder, column = SETS[name]
    rows = pd.read_parquet(DATA / folder / f"{name}.parquet")
    texts = pc.replace_substring_regex(pa.array(rows[column].fillna("")), r"\s+", " ")
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, NOISE, ""))
    given = {"site": rows.get("site", name), "given": rows.get("label", float("nan"))}
    return pd.DataFrame({"set": name, "row": rows.index, "text": texts.to_pandas(), **given})


@cache
def rows() -> pd.DataFrame:
    """Every usable row. `given` is its set's own label, `label` ours, and `dev` keeps it out of training."""
    found = pd.concat(map(read_set, SETS))
    found = found[~found.site.isin(BARRED_SITES) & (found.text.str.len() >= 3)]
    found = found.merge(pd.read_csv(HERE / "labels.csv"), how="left", on=["set", "row"])
    found = found.sort_values("label", kind="stable").drop_duplicates("text").sort_index()
    found["dev"] = found.draw.isin(["random"]) | (found.set == "cold-dev")
    found["dev"] |= (found.label.notna() & (found.row % 10 == 0)) | (
        found.set.isin(LITERATURE) & (found.row % 5 == 0)
    )
    return found.reset_index(drop=True)
