import math

import numpy as np
import pyarrow.parquet as pq
import pytest
import sacrebleu

from caifeng import CaifengError
from caifeng.models import diversity
from caifeng.models.batches import Pairs
from caifeng.models.metrics.bootstrap import Estimate
from caifeng.models.metrics.discriminator import Discriminator
from caifeng.models.metrics.evaluator import Evaluator, differences
from caifeng.models.metrics.matcher import mismatched


def hanzi(codes):
    return "".join(chr(0x4E00 + code) for code in codes)


def topical(size, seed=0, topics=20):
    """A response shares no character with its context, but each side has five of its own for each topic."""
    random = np.random.default_rng(seed)
    chosen = random.integers(topics, size=(size, 1))
    sides = (side + 5 * chosen + random.integers(5, size=(size, 8)) for side in (0, 1000))
    return Pairs(*([hanzi(row) for row in side] for side in sides))


def score(references, replies):
    return Evaluator(["问"] * len(references), references).score(replies)


@pytest.mark.parametrize(
    ("references", "replies", "expected"),
    [
        (["今天天气很好"], ["今天天气很好"], 1),
        (["今天天气很好"], ["今天天气不错"], math.sqrt(4 / 6 * 3 / 5)),
        (["今天天气很好"], ["今天"], math.exp(1 - 6 / 2)),
        (["好的呀"], ["好的好的"], math.sqrt(2 / 4 * 1 / 3)),  # counts are clipped
        (["春夏秋冬", "东南"], ["春夏秋天", "东西"], math.sqrt(4 / 6 * 2 / 4)),  # of the corpus, not a mean
        (["OK 好的"], ["ok好 的"], 1),
        (["春夏"], ["秋冬"], 0),
        (["春夏"], [""], 0),
    ],
)
def test_bleu_2(references, replies, expected):
    assert score(references, replies)["bleu_2"].value == pytest.approx(100 * expected)


def test_bleu_2_is_sacrebleus(sentences):
    replies = [*sentences[:4], *sentences[:3:-1]]
    theirs = sacrebleu.BLEU(tokenize="char", max_ngram_order=2).corpus_score(replies, [sentences])
    assert score(sentences, replies)["bleu_2"].value == pytest.approx(theirs.score)


def test_the_other_figures():
    figures = Evaluator(["春夏秋冬", "你好"], ["甲", "乙"]).score(["春夏秋冬", "春夏秋冬 Aa"])
    entropy = -(1 / 2 * math.log(1 / 2) + 2 / 4 * math.log(1 / 4))
    expected = {
        "bleu_2": 0,
        "dist_1": 5 / 10,
        "dist_2": 5 / 8,
        "ent_4": entropy,
        "parroting": 0.5,
        "length": 5,
    }
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(expected)


def test_replies_must_pair_up():
    with pytest.raises(ValueError, match="1 replies to 2 contexts"):
        score(["甲", "乙"], ["甲"])


@pytest.mark.parametrize("texts", [["好好好好好", "", "好好春夏秋", "春夏秋冬好好"], ["春夏秋冬"], ["", ""]])
@pytest.mark.parametrize("n", [1, 2, 4])
def test_leaving_out_each_text(texts, n):
    others = [texts[:at] + texts[at + 1 :] for at in range(len(texts))]
    assert diversity.distinct_without_each(texts, n) == pytest.approx(
        [diversity.distinct(o, n) for o in others]
    )
    assert diversity.entropy_without_each(texts, n) == pytest.approx(
        [diversity.entropy(o, n) for o in others]
    )


def test_the_interval_of_a_share_is_the_binomial_one():
    margin = 1.96 * math.sqrt(0.25 * 0.75 / 400)
    figure = Estimate.of_mean(np.array([1, 0, 0, 0, np.nan] * 100))
    assert figure.value == 0.25
    assert figure.interval == pytest.approx((0.25 - margin, 0.25 + margin), abs=0.005)


@pytest.mark.parametrize(
    ("name", "measure", "n"), [("dist_2", diversity.distinct, 2), ("ent_4", diversity.entropy, 4)]
)
def test_intervals_of_diversity_are_unbiased_and_as_wide_as_new_samples_vary(name, measure, n):
    samples = np.random.default_rng(0).zipf(1.8, (100, 150, 8)) % 3000
    samples = [[hanzi(row) for row in sample] for sample in samples.tolist()]
    figure = score(samples[0], samples[0])[name]
    low, high = figure.interval
    spread = np.std([measure(sample, n) for sample in samples])
    assert (low + high) / 2 == pytest.approx(figure.value, abs=spread / 2)
    assert 0.8 < (high - low) / (2 * 1.96 * spread) < 1.5


def test_differences_are_paired(sentences):
    short = score(sentences, sentences)
    longer = score(sentences, [text + "呀" for text in sentences])
    assert longer["length"].interval[0] < short["length"].interval[1] + 1
    assert differences(longer, short)["length"].interval == pytest.approx((1, 1))
    assert {figure.interval for figure in differences(short, score(sentences, sentences)).values()} == {
        (0, 0)
    }
    assert (short["dist_2"] / short["dist_2"]).as_dict() == {"value": 1, "low": 1, "high": 1}


def test_adver_is_the_share_of_replies_that_fit():
    contexts, references = topical(40, seed=1)
    evaluator = Evaluator(contexts, references, training=topical(1000))
    other_topic = [hanzi(1000 + (ord(c) - 0x4E00 - 950) % 100 for c in text) for text in references]
    replies = [*references[:10], *other_topic[10:20], *contexts[20:30], *["", "……"] * 5]
    assert evaluator.score(replies)["adver"].value == 10 / 40
    assert evaluator.discriminator.check.real == 1
    assert "|adver:v2-trained-" in evaluator.signature


def test_cross_fitting_learns_what_is_there_and_nothing_by_heart():
    assert Discriminator(topical(500)).check.accuracy > 0.9
    rows = np.random.default_rng(0).integers(300, size=(2, 300, 8))
    noise = Pairs(*([hanzi(row) for row in side] * 2 for side in (rows[0], rows[1] + 1000)))
    assert Discriminator(noise).check.accuracy == pytest.approx(0.5, abs=0.06)


def test_the_contexts_to_judge_are_not_trained_on():
    with pytest.raises(CaifengError, match="has 0 contexts"):
        Evaluator(*topical(300), training=topical(300))


def test_no_response_keeps_its_place_when_mismatched(sentences):
    moved = mismatched(sentences)
    assert sorted(moved) == sorted(sentences)
    assert not any(map(str.__eq__, moved, sentences))


def test_adver_on_real_pairs_rewards_neither_parrots_nor_stock_replies(shared):
    table = pq.read_table(shared / "data/dialogue/forum-valid.parquet", columns=["context", "response"])
    pairs = Pairs(*(side[::10] for side in table.to_pydict().values()))
    discriminator = Discriminator(pairs)
    assert discriminator.check.accuracy > 0.65
    assert not discriminator.accepts(pairs.contexts).any()
    assert discriminator.accepts(["我不知道"] * len(pairs.contexts)).mean() < discriminator.check.real / 2
    echoes = [f"{context[:3]}是什么意思啊" for context in pairs.contexts]
    assert discriminator.accepts(echoes).mean() < discriminator.check.real / 2
