import itertools
import json
import random
import re
import unicodedata
from collections import Counter
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.filters.dedup import Dedup
from caifeng.filters.dedup.keys import key_hashes, keys_of
from caifeng.filters.dedup.meanings import antonym_pairs

PAIRS = antonym_pairs()
OPPOSITES = {*PAIRS, *((other, one) for one, other in PAIRS)}
LETTERS = "天地人不没a1。好差喜欢"


def key(text):
    return re.sub("[0-9]+", "0", "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower())))


def opposed(first, second):
    a, b = (Counter([*text, *(text[at : at + 2] for at in range(len(text) - 1))]) for text in (first, second))
    return any(pair in OPPOSITES for pair in itertools.product(a - b, b - a))


def duplicates(first, second, similarity):
    a, b = ({text[at : at + 2] for at in range(len(text) - 1)} for text in (first, second))
    negations = [sum(map(text.count, "不没无别未")) for text in (first, second)]
    near = a and b and Fraction(len(a & b), len(a | b)) >= Fraction(str(similarity))
    return first == second or (
        near and negations[0] == negations[1] and not (len(a ^ b) <= 24 and opposed(first, second))
    )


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


def matches(texts, references, **settings):
    return Dedup(**settings).matches(pa.array(texts, pa.string()), pa.array(references, pa.string())).tolist()


@pytest.mark.parametrize("name", ["dedup", "dedup-more"])
def test_cases(shared, name):
    for line in (shared / f"cases/{name}.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        assert twins([case["first"], case["second"]]) == [-1, 0 if case["duplicate"] else -1], case["why"]


@given(st.lists(st.text() | st.text("eΣ\u0301ﾊﾞ㎏①1.２ㄱㅏİ 好"), max_size=8))
def test_keys_follow_their_definition(texts):
    assert keys_of(pa.array(texts, pa.string())).to_arrow().to_pylist() == [key(text) for text in texts]


def test_key_hashes_never_change():
    hashes = key_hashes(pa.array(["第1天，晴", "第22天晴！", "第1天，雨"])).tolist()
    assert hashes[0] == hashes[1] == 4768712482466473346 != hashes[2]


@given(st.lists(st.text(LETTERS, max_size=14), max_size=40), st.sampled_from([0.3, 0.6, 0.75, 1]))
def test_agrees_with_brute_force(texts, similarity):
    assert twins(texts, similarity=similarity) == brute_force(texts, similarity)


@given(*[st.lists(st.text(LETTERS, max_size=14), max_size=20)] * 2, st.sampled_from([0.3, 0.6, 1]))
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


@pytest.mark.parametrize(
    ("first", "second", "duplicate"),
    [
        ("好吃", "难吃", False),
        ("便宜", "贵", False),
        ("干净", "脏", False),
        ("让人开心", "让人难过", False),
        ("精彩", "糟糕", False),
        ("多人", "少人", False),
        ("让人记得", "让人忘记", False),
        ("热情", "冷淡", False),
        ("被高估", "被低估", False),
        ("咸", "淡", False),
        ("安静", "吵", False),
        ("让人满意", "让人失望", False),
        ("让人开心", "让人高兴", True),
        ("好吃", "美味", True),
        ("难吃", "差劲", True),
        ("大", "大方", True),
    ],
)
def test_opposites_are_no_duplicates(first, second, duplicate):
    texts = [f"学校门口那家面馆一直都是这么{word}的呀" for word in (first, second)]
    assert twins(texts) == twins(texts[::-1]) == [-1, 0 if duplicate else -1]


def test_a_row_passes_over_its_opposite_to_its_twin():
    assert twins(["这个夏天的雨水真是特别多", "这个夏天的雨水真是特别少", "这个夏天的雨水真是特别少啊"]) == [
        -1,
        -1,
        1,
    ]


def test_antonyms_count_in_long_text_only_if_little_else_differs():
    text, tail = hanzi(random.Random(0), 150), hanzi(random.Random(1), 20)
    assert twins([text + "好", text + "差"]) == [-1, -1]
    assert twins([text + "好", text + "差" + tail + "啊呀哦嗯"]) == [-1, 0]


def test_antonyms_are_words_of_one_or_two_characters():
    assert {len(word) for pair in PAIRS for word in pair} == {1, 2}
    assert [one for one, other in PAIRS if one == other] == []


def one_edit(first, second):
    shorter = [{text[:at] + text[at + 1 :] for at in range(len(text))} for text in (first, second)]
    changed = len(first) == len(second) and sum(map(str.__ne__, first, second)) <= 1
    return changed or first in shorter[1] or second in shorter[0]


def is_match(text, reference, similarity):
    if len(reference) <= 5:
        return text == reference
    same_negations = sum(map(text.count, "不没")) == sum(map(reference.count, "不没"))
    edited = one_edit(text, reference) and same_negations and not opposed(text, reference)
    return edited or duplicates(text, reference, similarity)


@pytest.mark.parametrize("similarity", [0.4, 0.6, 1])
def test_matches_agree_with_brute_force(similarity):
    chance = random.Random(0)
    rows = ["".join(chance.choices("天地人不好", k=chance.randrange(12))) for _ in range(80)]
    for text in chance.choices(rows, k=200):
        at = chance.randrange(len(text) + 1)
        rows.append(
            text[:at] + chance.choice(["", "人", "差", "不", "山水"]) + text[at + chance.randrange(2) :]
        )
    references, texts = rows[:80], rows[60:]
    for text, found in zip(texts, matches(texts, references, similarity=similarity), strict=True):
        right = [at for at, reference in enumerate(references) if is_match(text, reference, similarity)]
        assert found in (right or [-1]), text


@pytest.mark.parametrize(
    "sentence",
    ["走吧，别等他回来了！", "哈哈哈哈，你真逗啊你", "周末要是天气合适，咱们就一起骑车到江边吹吹风吧。"],
)
def test_one_edit_of_a_sentence_matches(sentence):
    places = [at for at, character in enumerate(sentence) if character != "别"]
    edits = [("嘛", 0), ("嘛", 1), ("", 1)]
    edited = [sentence[:at] + new + sentence[at + cut :] for at in places for new, cut in edits]
    assert matches(edited, ["不能", sentence]) == [1] * len(edited)


def test_a_short_reference_matches_only_its_equals():
    texts = ["不能！", "不能啊", "我不能去", "不知道啊", "哈哈哈", "不知道"]
    assert matches(texts, ["不能", "不知道", "哈哈"]) == [0, -1, -1, -1, -1, 1]


def test_texts_meet_every_reference_and_never_each_other():
    references = ["甲乙丙丁戊己庚辛壬", "丙丁戊己庚辛壬子丑"]
    assert matches(["戊己庚辛壬子丑寅卯", "庚辛壬子丑寅卯辰巳", "庚辛壬子丑寅卯辰巳"], references) == [
        1,
        -1,
        -1,
    ]
    assert matches([], references) == []
    assert matches(references, []) == [-1, -1]


def test_long_texts_match_long_references():
    chance = random.Random(0)
    reference, other = hanzi(chance, 600), hanzi(chance, 600)
    assert matches([other, other, reference[:550] + other[:50]], ["不能", reference]) == [-1, -1, 1]
