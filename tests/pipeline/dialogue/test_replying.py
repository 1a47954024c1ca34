import re
from pathlib import Path

import pytest

from caifeng import CaifengError
from caifeng.models.parroting import parrots
from caifeng.pipeline import reply


def test_a_parrot_is_never_the_reply_while_there_is_another_candidate():
    contexts = ["有多大？", "大英不行了吧", "重新定义了半疯", "小米官网算代表不？"]
    found = [[parrots(one.context, text) for text in one.replies] for one in map(reply, contexts)]
    assert [flags == sorted(flags) and not flags[0] for flags in found] == [True] * 4
    assert sum(map(sum, found)) > 0, "the model does write parrots"


def test_the_command_gives_what_the_function_does(caifeng):
    answer = reply("週末有什麼安排？", system="standard", max_chars=6)
    assert answer.context == "周末有什么安排？"
    assert max(map(len, answer.replies)) <= 6
    done = caifeng("reply", "週末有什麼安排？", "--system", "standard", "--max-chars", 6)
    assert done.stdout == answer.text + "\n"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"context": "\udcc4\udce3好"}, CaifengError, "not UTF-8"),
        ({"context": "你好", "persona": "\udcff"}, CaifengError, "not UTF-8"),
        ({"context": "你好", "earlier": "在吗"}, CaifengError, "reads one turn only"),
        ({"context": "你好", "candidates": 0}, CaifengError, "between 1 and 100"),
        ({"context": "你好", "beams": 3}, TypeError, "no setting 'beams'"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        reply(**arguments)


@pytest.mark.parametrize("page", ["systems", "evaluating"])
def test_the_example_in_the_docs_runs(page, capsys):
    text = (Path(__file__).parents[3] / f"docs/{page}.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], {})
    assert capsys.readouterr().out
