import numpy as np
import pytest

from caifeng.models.folder import ModelFolder
from caifeng.models.inference.decoding import BEAM
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.models.inference.judge import Judge
from caifeng.models.judge_folder import Calibration, JudgeFolder
from caifeng.models.vocabulary import Direction

PAIRS = {
    "这部电影好看吗？": "很好看，我都看了三遍了",
    "你周末打算做什么？": "周末我只想在家好好休息一下",
    "你觉得这首歌怎么样？": "旋律很好听，歌词也写得好",
    "我总是害怕失败": "别怕，不去试才是最大的失败",
    "今天天气怎么样？": "外面下着大雨，记得带伞",
}
CONTEXTS, RESPONSES = list(PAIRS), list(PAIRS.values())


@pytest.fixture(scope="module")
def judge():
    return Judge(JudgeFolder.of())


@pytest.fixture(params=["score", "score_fluent"])
def score(request, judge):
    return getattr(judge, request.param)


def test_a_context_scores_higher_with_its_own_response(score):
    own, other = score(CONTEXTS, RESPONSES), score(CONTEXTS, RESPONSES[1:] + RESPONSES[:1])
    assert (own > other).all()
    assert own.max() > JudgeFolder.of().min_score > other.mean()


def test_batching_does_not_change_a_score(score, sentences):
    sentences = sentences[:4]
    contexts, responses = CONTEXTS * len(sentences), np.repeat(sentences, len(CONTEXTS)).tolist()
    alone = [score([context], [response])[0] for context, response in zip(contexts, responses, strict=True)]
    assert score(contexts, responses) == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("context", ["这句话不适合作为回复", "这个没法写上一句"])
def test_a_remark_on_the_task_is_below_the_threshold(score, context):
    assert score([context] * len(RESPONSES), RESPONSES).max() < JudgeFolder.of().min_score


def test_a_small_model_s_jumble_is_below_the_threshold(judge):
    assert judge.score(["好看这部吗电影"] * len(RESPONSES), RESPONSES).max() < JudgeFolder.of().min_score


def test_any_text_gets_a_probability(score):
    scores = score(["", "字" * 5000, "<pad></s>", "😀"], ["好" * 5000, "", "<s>", "\ufdd0"])
    assert ((scores >= 0) & (scores <= 1)).all()
    assert score([], []).shape == (0,)


def test_the_writer_in_8_bits_stays_near_the_exact_one(sentences):
    folder = ModelFolder.open()
    written = DialogueModel.quick(folder).write(Direction.BACKWARD, sentences, BEAM)
    exact = DialogueModel(folder).score(Direction.BACKWARD, sentences, [some[0].text for some in written])
    assert np.abs(exact - [some[0].log_probability for some in written]).mean() < 0.3


def test_a_stock_context_goes_to_its_share_of_the_sentences():
    calibration = Calibration(small=[], fluent=[], stock={"你看了吗": 0.25})
    withheld = [calibration.is_generic("你看了吗", f"第{number}句") for number in range(2000)]
    assert np.mean(withheld) == pytest.approx(0.75, abs=0.03)
    assert not any(calibration.is_generic("你吃了吗", f"第{number}句") for number in range(100))
