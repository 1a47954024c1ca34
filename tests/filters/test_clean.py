import json

import numpy as np
import pyarrow as pa

from caifeng.filters.clean import Clean


def kept(text, split=False):
    cleaned = Clean().apply(pa.array([text]), np.array([split]))
    return cleaned.texts.filter(cleaned.verdicts.kept).to_pylist()


def test_shared_cases(shared):
    for case in map(json.loads, (shared / "cases/clean.jsonl").read_text("utf-8").splitlines()):
        expected = case["expect"] or []
        found = kept(case["text"], case.get("kind") == "highlight")
        assert found == ([expected] if isinstance(expected, str) else expected), case["why"]
