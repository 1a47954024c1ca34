import json
import random
import re
import unicodedata
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.filters.dedup import Dedup
from caifeng.filters.dedup.keys import key_hashes, keys_of


def key(text):
    return re.sub("[0-9]+", "0", "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower())))


def duplicates(first, second, similarity):
    a, b = ({text[at : at + 2] for at in range(len(text) - 1)} for text in (first, second))
    negations = [sum(map(text.count, "不没无别未")) for text in (first, second)]
    near = a and b and Fraction(len(a & b), len(a | b)) >= Fraction(str(similarity))
    return first == second or (near and negations[0] == negations[1])


def brute_force(texts, similarity=0.6):
    keys, twins = [key(text) for text in texts], []
    for own in keys:
        kept = (row for row, twin in enumerate(twins) if twin < 0)
        twins.append(next((row for row in kept if duplicates(own, keys[row], similarity)), -1))
    return twins


def twins(texts, settled=0, **settings):
    return Dedup(**settings).twins(pa.array(texts, pa.string()), settled).tolist()


def hanzi(chance, size):
    return "".join(chr(0x7000 + chance.randrange(2000)) for _ in range(size))


def test_cases(shared):
    for line in (shared / "cases/dedup.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        assert twins([case["first"], case["second"]]) == [-1, 0 if case["duplicate"] else -1], case["why"]


@given(st.lists(st.text() | st.text("eΣ\u0301ﾊﾞ㎏①1.２ㄱㅏİ 好"), max_size=8))
def test_keys_follow_their_definition(texts):
    assert keys_of(pa.array(texts, pa.string())).to_arrow().to_pylist() == [key(text) for text in texts]


def test_key_hashes_never_change():
    hashes = key_hashes(pa.array(["第1天，晴", "第22天晴！", "第1天，雨"])).tolist()
    assert hashes[0] == hashes[1] == 4768712482466473346 != hashes[2]


@given(st.lists(st.text("天地人不没a1。", max_size=14), max_size=40), st.sampled_from([0.3, 0.6, 0.75, 1]))
def test_agrees_with_brute_force(texts, similarity):
    assert twins(texts, similarity=similarity) == brute_force(texts, similarity)


@given(*[st.lists(st.text("天地人不没a1。", max_size=14), max_size=20)] * 2, st.sampled_from([0.3, 0.6, 1]))
def test_new_rows_meet_every_settled_twin(old, new, similarity):
    kept = [text for text, twin in zip(old, brute_force(old, similarity), strict=True) if twin < 0]
    assert twins(kept + new, len(kept), similarity=similarity) == brute_force(kept + new, similarity)


@pytest.mark.parametrize("size", [12, 30, 190])
def test_agrees_with_brute_force_on_edited_sentences(size):
    chance = random.Random(size)
    texts = [hanzi(chance, size) for _ in range(5)]
    while len(texts) < 200:
        text, at = chance.choice(texts), chance.randrange(size)
        edit = hanzi(chance, chance.randrange(size // 4)) + chance.choice(["", "", "不"])
        texts.append((text[:at] + edit + text[at + chance.randrange(size // 4) :])[:200])
    expected = brute_force(texts)
    assert 20 < expected.count(-1) < 180
    assert twins(texts) == expected


def test_a_flood_with_no_rare_bigram_keeps_its_first_twins():
    chance = random.Random(0)
    texts = ["点击主页链接领取福利" + "".join(chance.choices("abcdefgh", k=10)) for _ in range(300)]
    expected = brute_force(texts)
    assert 20 < expected.count(-1) < 280
    assert twins(texts) == expected


def test_rows_meet_across_slices(monkeypatch):
    monkeypatch.setattr("caifeng.filters.dedup.SLICE", 7)
    chance = random.Random(0)
    texts = ["".join(chance.choices("天地不人㎏", k=chance.randrange(8))) for _ in range(100)]
    assert twins(texts) == brute_force(texts)


def test_a_dropped_row_starts_no_chain():
    assert twins(["甲乙丙丁戊己庚辛壬", "丙丁戊己庚辛壬子丑", "戊己庚辛壬子丑寅卯"]) == [-1, 0, -1]


def test_settled_rows_stay():
    assert twins(["今天天气很好", "今天天气很好", "今天天气很好啊"], settled=2) == [-1, -1, 0]


def test_a_short_key_is_compared_exactly_with_a_long_one():
    text = hanzi(random.Random(0), 330)
    assert twins([text, text[:200]]) == twins([text[:200], text]) == [-1, 0]


def test_long_text_is_recalled_near_the_threshold_and_checked_exactly():
    chance = random.Random(1)
    originals = [hanzi(chance, 600) for _ in range(200)]
    above = [text[:455] + hanzi(chance, 145) for text in originals]  # similarity 0.61
    below = [hanzi(chance, 160) + text[160:] for text in originals]  # 0.58
    found = twins(originals + above + below)
    assert sum(found[200 + row] == row for row in range(200)) >= 190
    assert found[400:] == [-1] * 200


def test_more_rows_than_the_index_can_hold_are_refused(monkeypatch):
    monkeypatch.setattr("caifeng.filters.dedup.MOST_INDEXED", 70)
    texts = pa.array(["这十六个字的句子要占索引七个位置"] * 11)
    assert Dedup().twins(texts[:10]).tolist() == [-1] + [0] * 9
    with pytest.raises(CaifengError, match="got 11 rows, but can compare only 10 of this length"):
        Dedup().twins(texts, settled=10)
