import pytest

from caifeng.models.tfidf import TfIdf


def test_tfidf_is_a_cosine_that_favours_rare_ngrams():
    texts = ["我的猫", "我的狗", "我的鱼", "麒麟来了", ""]
    index = TfIdf(texts)
    assert index.shortlist("我的麒麟", 2).tolist() == [3, 0]
    assert index.vectors(texts).power(2).sum(1) == pytest.approx([1, 1, 1, 1, 0])
