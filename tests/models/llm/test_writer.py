from types import SimpleNamespace

import pytest

from caifeng import CaifengError
from caifeng.models.llm.prompts import Answer
from caifeng.models.llm.writer import ContextWriter

CUT, WHOLE = Answer("中午去吃", "unfinished"), Answer("中午去吃面怎么样")


def sentences_written(answers):
    """How many sentences, each with its list of answers, are written before the guard stops the run."""
    left = iter(answers)
    writer = ContextWriter(SimpleNamespace(ask=lambda sentences: [next(left)]), "chat", max_chars=20)
    for number in range(len(answers)):
        try:
            writer.write(["好啊"])
        except CaifengError:
            return number
    return len(answers)


@pytest.mark.parametrize(
    ("answers", "written"),
    [
        ([[CUT]] * 50, 19),
        ([[WHOLE]] + [[CUT]] * 50, 20),
        ([[WHOLE]] * 1000 + [[CUT]] * 1000, 1100),
        ([[CUT], [WHOLE], [WHOLE]] * 200, 600),
        ([[CUT, CUT, WHOLE]] * 50, 50),
    ],
    ids=["all", "all but one", "all after a good start", "a third", "a whole candidate each"],
)
def test_a_run_stops_when_most_recent_sentences_have_no_finished_answer(answers, written):
    assert sentences_written(answers) == written
