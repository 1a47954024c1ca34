"""The script that builds the judge, run from end to end on a tiny encoder."""

import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from tokenizers import Tokenizer, models

from caifeng.models.folder import BUNDLED, INT8_GRAPH
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import JUDGE, JudgeFolder

transformers = pytest.importorskip("transformers")
CONTEXTS = {"你最近怎么样": ("y", "written"), "你怎么看这件事": ("d", "good"), "显卡又涨价了": ("n", "bad")}


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


def tiny_start(folder, texts):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(set("".join(texts)))]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 3))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder


def test_it_builds_a_judge_that_opens_and_scores(tmp_path, sentences):
    from training.judge.rebuild import rebuild

    keys = [f"{first}{number:03x}" for first in "3f" for number in range(6)]
    rows = [
        (1 + at % 3, 0, key, context, *CONTEXTS[context])
        for (at, key), context in product(enumerate(keys), CONTEXTS)
    ]
    table, model = tmp_path / "labels.tsv", tmp_path / "model"
    columns = ["round", "sheet", "key", "context", "code", "label"]
    pd.DataFrame(rows, columns=columns).to_csv(table, sep="\t", index=False)
    shutil.copytree(BUNDLED, model, ignore=shutil.ignore_patterns(JUDGE, INT8_GRAPH))

    texts = pd.DataFrame({"key": keys, "text": sentences, "test": False})
    rebuild(texts, model, tiny_start(tmp_path / "start", [*sentences, *CONTEXTS]), table, table)
    assert (model / INT8_GRAPH).read_bytes() == (BUNDLED / INT8_GRAPH).read_bytes()
    assert JudgeFolder.of(model).belongs_to(model)
    good, bad = Judge(JudgeFolder.of(model)).score(["你最近怎么样", "显卡又涨价了"], sentences[:1] * 2)
    assert 1 >= good > bad >= 0


def test_no_label_is_of_a_test_sentence():
    from training.judge.labels import LABELS, TEST, read_table

    labels = read_table(LABELS)
    assert not labels.key.str.startswith(TEST).any()
    assert set(labels.code) == set("ydnf")
