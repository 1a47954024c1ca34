"""Pairs in the forms that trainers read."""

from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa

MESSAGES = "messages"  # the column, and the folder
# LLaMA-Factory reads every file of a folder, so where there are splits, each gets a folder of copies here.
BY_SPLIT = "messages_by_split"
DATASET_INFO = "dataset_info.json"
TAGS = {
    "role_tag": "role",
    "content_tag": "content",
    "user_tag": "user",
    "assistant_tag": "assistant",
    "system_tag": "system",
}


def chats(pairs: pa.Table, system: str) -> pa.ListArray:
    """Each pair as a list of turns, each with its `role` and `content`."""
    size = len(pairs)
    turns = {"system": pa.repeat(system, size)} if system else {}
    turns |= {"user": pairs["context"].combine_chunks(), "assistant": pairs["response"].combine_chunks()}
    chat, turn = np.divmod(np.arange(size * len(turns)), len(turns))
    roles = pa.array(list(turns)).take(turn)
    contents = pa.concat_arrays([texts.cast(pa.large_string()) for texts in turns.values()])
    contents = contents.take(turn * size + chat).cast(pa.string())
    messages = pa.StructArray.from_arrays([roles, contents], ["role", "content"])
    return pa.ListArray.from_arrays(np.arange(size + 1, dtype=np.int32) * len(turns), messages)


def dataset_info(files: list[dict[str, Any]]) -> dict[str, Any]:
    """LLaMA-Factory's list of data sets: `caifeng`, and `caifeng_valid` and `caifeng_test` if they exist."""
    folders = {(str(PurePosixPath(entry["path"]).parent), entry["split"]) for entry in files}
    places = {split: folder for folder, split in folders if folder == MESSAGES}
    places |= {split: folder for folder, split in folders if folder.startswith(BY_SPLIT)}
    return {
        "caifeng" if split == "train" else f"caifeng_{split}": {
            "file_name": folder,
            "formatting": "sharegpt",
            "columns": {"messages": MESSAGES},
            "tags": TAGS,
        }
        for split, folder in sorted(places.items())
    }
