import itertools
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from caifeng import CaifengError
from caifeng.models.batches import Pairs
from caifeng.models.systems.phrase_based import Translator, ngram_table, phrase_table
from caifeng.pipeline import reply
from caifeng.pipeline.cli import build

pytest.importorskip("nltk")

FOODS = dict(zip("猫狮羊熊兔雀", "鱼肉草蜜菜虫", strict=True))
PLACES = dict(zip("冷热累饿渴困", "衣扇椅饭茶床", strict=True))
# Each character of a context has its own in the response. 猫冷 is never seen.
ROWS = [(a + b, FOODS[a] + PLACES[b]) for a, b in itertools.product(FOODS, PLACES)][1:]


def test_it_composes_a_new_reply_from_the_phrases_of_other_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pairs.csv").write_text("\n".join(map(",".join, [("context", "response"), *ROWS])), "utf-8")

    def run(command):
        words = command.split()
        return json.loads(CliRunner().invoke(build(words[0]), words, catch_exceptions=False).stdout)

    assert run("train pairs.csv -o m --system phrase-based --json")["pairs"] == len(ROWS)
    assert reply("猫冷", model="m").text == "鱼衣"
    assert run("evaluate pairs.csv --model m --json")["bleu_2"]["value"] == pytest.approx(100)
    with pytest.raises(CaifengError, match="has no reply to this context"):
        reply("你好", model="m")


def test_a_phrase_is_never_its_own_translation():
    table = phrase_table(Pairs(*zip(*((c + "呀", r + "呀") for c, r in ROWS), strict=True)))
    assert table["猫"][0][1] == "鱼"
    assert not any({*source} & {*target} for source, found in table.items() for _, target in found)


@pytest.mark.parametrize("fluent", ["好吃", "好玩"])
def test_the_language_model_chooses_between_equal_translations(fluent):
    phrases = {"甲": [(-1, "好")], "乙": [(-1, "吃"), (-1, "玩")]}
    assert Translator(phrases, ngram_table([fluent, "吃玩"])).translate("甲乙", 1) == [fluent]
