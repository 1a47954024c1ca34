"""The engine that the toxicity and quality filters share."""

import numpy as np
import pyarrow as pa
import pytest
from safetensors.numpy import save

from caifeng import CaifengError
from caifeng.filters.quality.filter import FORMAT as QUALITY
from caifeng.filters.scorer.classifier import CHANNELS, MEAN_GAIN, PIECE, TAPS, VOCABULARY, Classifier
from caifeng.filters.scorer.folding import fold, fold_letters
from caifeng.filters.scorer.ngrams import ngram_slots
from caifeng.filters.scorer.retrain import ngram_matrix
from caifeng.filters.scorer.weights import OPTIONAL
from caifeng.filters.toxicity.filter import FORMAT as TOXICITY


def column(*texts):
    return pa.array(texts, pa.string())


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("白癡", "白痴"),
        ("傻 * 逼", "傻逼"),
        ("傻\u200b😀逼", "傻逼"),
        ("你个傻，逼。", "你个傻逼"),
        ("ＮＭＳＬ", "nmsl"),
        ("n m.s l", "nmsl"),
        ("it is bad", "it is bad"),
        ("你🐴呢", "你马呢"),
        ("！好啊！！真的?？", "好啊，真的？"),
        ("。。。", ""),
    ],
)
def test_folding(text, folded):
    assert fold(column(text))[0].to_arrow().to_pylist() == [folded]


def test_folding_letters_keeps_punctuation():
    assert fold_letters(column("“這是ＡB！” 好…")).to_arrow().to_pylist() == ["“这是ab！” 好…"]


def logits_in_floats(weights, text, tags):
    """The model written plainly, for one row."""
    real = {name: array.astype(np.float64) for name, array in weights.items()}
    size = len(tags)
    chars = real["embeddings"][np.pad(weights["tokens"][text.codes].astype(int), 2)] @ real["taps"]
    marks = real["tag_taps"][np.pad(tags, 2)]
    known = {0: 0} | {slot: 2 + at for at, slot in enumerate(weights["pair_slots"])}
    pairs = [known.get(slot, 1) for slot in ngram_slots(text)[:, 1]]
    channels = real["channel_bias"] + real["pair_embeddings"][pairs] @ real["pair_taps"]
    channels += sum(chars.reshape(-1, TAPS, CHANNELS)[at : at + size, at] for at in range(TAPS))
    channels += sum(marks.reshape(-1, 3, CHANNELS)[2 * at : 2 * at + size, at] for at in range(3))
    channels = np.maximum(channels, 0)
    hidden = np.append(channels.max(0), np.log1p(size)) @ real["hidden"] + real["hidden_bias"]
    hidden = np.maximum(hidden + MEAN_GAIN * channels.mean(0) @ real["hidden_means"], 0)
    drop = hidden @ real["output"] + real["bias"] + ngram_matrix(text) @ real["ngrams"]
    return np.append(drop, hidden @ real["reasons"] + real["reason_bias"])


@pytest.mark.parametrize("format", [QUALITY, TOXICITY], ids=lambda format: format.name)
@pytest.mark.parametrize("row", ["好", "楼主说得对，河南人很热情很热情", "他说：“ok，明天见。”" * 9])
def test_integer_kernels_match_the_network_in_floats(format, row):
    text, weights = fold_letters(column(row)), format.read()
    tags = (np.arange(len(row)) % format.tags).astype(np.uint8)
    wanted = logits_in_floats(weights, text, tags)
    assert Classifier(weights).logits(text, tags)[0] == pytest.approx(wanted, abs=0.25)


def test_a_long_row_takes_the_logits_of_its_worst_piece():
    parts = [(words * PIECE)[:PIECE] for words in ("今天天气真好。", "卧槽牛逼。", "我也想去。")]
    classifier = Classifier(QUALITY.read())
    apart = classifier.logits(fold_letters(column(*parts)))
    whole = classifier.logits(fold_letters(column(parts[0], "".join(parts))))
    assert whole.tolist() == [apart[0].tolist(), apart[apart[:, 0].argmax()].tolist()]


def test_a_model_without_the_parts_added_since_version_0_1_opens(tmp_path):
    old = {name: array for name, array in TOXICITY.read().items() if name not in OPTIONAL}
    (tmp_path / "old").write_bytes(save(old))
    text, tags = fold_letters(column("你说得对")), np.zeros(4, np.uint8)
    logits = Classifier(TOXICITY.read(tmp_path / "old")).logits(text, tags)
    assert logits[0] == pytest.approx(logits_in_floats(OPTIONAL | old, text, tags), abs=0.25)


@pytest.mark.parametrize(
    ("name", "value"), [("tokens", VOCABULARY), ("pair_slots", 1 << 30), ("taps", np.nan), ("bias", np.inf)]
)
def test_a_damaged_model_is_refused(tmp_path, name, value):
    weights = QUALITY.read()
    (tmp_path / "mine").write_bytes(save(weights | {name: np.full_like(weights[name], value)}))
    with pytest.raises(CaifengError, match="mine is not a quality model"):
        QUALITY.read(tmp_path / "mine")
