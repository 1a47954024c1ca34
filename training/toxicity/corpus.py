"""The real rows that the toxicity classifier learns from, and the labels that go with them."""

from pathlib import Path

import pandas as pd

from training.scorer.sets import read_set

LABELS = Path(__file__).with_name("labels.csv")
CHAT = ["comments", "forum-train", "weibo-train"]
LITERATURE = ["sayings", "highlights"]
SETS = ["cold-train", "cold-dev", "swsr", "comments", *LITERATURE, "forum-train", "weibo-train"]
NOISE = r"//\s*@.*|^回复\s*@[^:：]*[:：]|@[^\s:：,，]+[:：]?|\[[^\[\]]{1,12}\]|https?://[!-~]+|<[^<>]{1,80}>|转发微博|轉發微博"


def read_rows(data: Path, labels: Path) -> pd.DataFrame:
    """Every usable row. `given` is its set's own label, `label` ours, and `dev` keeps it out of training."""
    rows = pd.concat(read_set(name, data) for name in SETS)
    rows["text"] = (
        rows.text.str.replace(r"\s+", " ", regex=True).str.replace(NOISE, "", regex=True).str.strip()
    )
    rows = rows[rows.text.str.len() >= 3].merge(pd.read_csv(labels), how="left", on=["set", "row"])
    rows = rows.sort_values("label", kind="stable").drop_duplicates("text").sort_index()
    rows["dev"] = (rows.draw == "random") | (rows.set == "cold-dev")
    rows["dev"] |= rows.label.notna() & (rows.row % 10 == 0)
    rows["dev"] |= (rows.set == "comments") & (rows.row % 25 == 0)
    rows["dev"] |= rows.set.isin(LITERATURE) & (rows.row % 5 == 0)
    return rows.reset_index(drop=True)
