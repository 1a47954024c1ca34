"""Retraining on a user's labels, and a second opinion."""

import json

import numpy as np
import pyarrow as pa
import pytest

from caifeng import CaifengError
from caifeng.filters.toxicity import Toxicity

PEOPLE = ["楼主", "小王", "那个主播", "隔壁老李", "新来的", "队长", "作者", "这位", "他同桌", "管理员"]
# A forum where 咸鱼精 is an insult.
ROWS = [(f"{who}{said}咸鱼精", 1) for who in PEOPLE for said in ("就是个", "真是", "活脱脱一个")]
ROWS += [(f"{who}{said}", 0) for who in PEOPLE for said in ("就是个学生", "真是热心", "买了一条鱼")]
OTHERS = pa.array(["今天的晚饭是一个鸡蛋", "他就是我的老师", "这真是个好消息", "你这个蠢货给我闭嘴"])


def write(path, rows, header="text,label", encoding="utf-8"):
    path.write_text("\n".join([header, *(f"{text},{label}" for text, label in rows)]), encoding)


def test_retraining_learns_a_new_insult_and_leaves_the_rest(caifeng, tmp_path):
    rows = [(text, "是" if label else "否") for text, label in ROWS] + [("还没标", ""), ("我在读白痴", "否")]
    write(tmp_path / "标注.csv", rows, "评论,有毒", "gb18030")
    done = caifeng(
        "train-toxicity",
        "标注.csv",
        "-o",
        "mine",
        "--text-column",
        "评论",
        "--label-column",
        "有毒",
        "--json",
    )

    result = json.loads(done.stdout)
    assert result["rows"] == len(ROWS) + 1
    assert result["before"]["toxic_caught"] < 0.5 < result["after"]["toxic_caught"]
    assert "left out 1 rows" in done.stderr
    assert "allow: 白痴" in done.stderr
    mine, unseen = Toxicity(model=tmp_path / "mine"), pa.array(["我看你也是咸鱼精"])
    assert [judge.judge(unseen).reasons[0].as_py() for judge in (Toxicity(), mine)] == [None, "toxic"]
    assert mine.judge(OTHERS).reasons.to_pylist() == [None, None, None, "toxic"]


@pytest.mark.parametrize(
    ("rows", "output", "message"),
    [
        (ROWS[:35], "mine", "5 harmless texts are too few"),
        ([*ROWS, ("也许吧", 2)], "mine", "has the label '2'"),
        (ROWS, "labels.csv", "one of the labelled files"),
    ],
)
def test_bad_labels_are_refused_and_nothing_is_written(caifeng, tmp_path, rows, output, message):
    write(tmp_path / "labels.csv", rows)
    before = (tmp_path / "labels.csv").read_bytes()
    assert message in caifeng("train-toxicity", "labels.csv", "-o", output, fails=True).stderr
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"labels.csv": before}


@pytest.fixture
def classifier(tmp_path):
    """Save a tiny Hugging Face classifier that always answers with these logits."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def make(logits, trained=True):
        sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
        config = transformers.BertConfig(vocab_size=5, id2label=dict(enumerate(logits)), **sizes)
        model = transformers.BertForSequenceClassification(config)
        model.classifier.weight.data.zero_()
        model.classifier.bias.data = torch.tensor(list(logits.values()))
        (model if trained else model.bert).save_pretrained(tmp_path)
        vocabulary = {token: n for n, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])}
        transformers.BertTokenizer(vocabulary).save_pretrained(tmp_path)
        return str(tmp_path)

    return make


@pytest.mark.parametrize(
    ("logits", "label", "wanted"),
    [
        ({"LABEL_0": 0.0, "LABEL_1": 2.0}, None, 0.881),
        ({"toxic": 0.0, "non-toxic": 2.0}, None, 0.119),
        ({"好": 0.0, "中": 0.0, "坏": 2.0}, "坏", 0.787),
        ({"score": -2.0}, None, 0.119),
    ],
)
def test_a_second_opinion_rescores_only_uncertain_rows(classifier, logits, label, wanted):
    texts = pa.concat_arrays([OTHERS, pa.array(["你懂什么", "这人真有意思，呵呵" * 100])])
    own = Toxicity().score(texts)["score"].to_numpy()
    margin = float(np.median(abs(own - 0.5)))
    asking = Toxicity(
        second_opinion=classifier(logits), second_opinion_label=label, second_opinion_margin=margin
    )
    expected = np.where(abs(own - 0.5) <= margin, wanted, own)
    assert asking.score(texts)["score"].to_numpy() == pytest.approx(expected, abs=0.001)


def test_a_second_opinion_that_cannot_serve_is_refused(classifier, tmp_path):
    with pytest.raises(CaifengError, match="cannot be loaded"):
        Toxicity(second_opinion=str(tmp_path)).score(OTHERS)
    with pytest.raises(CaifengError, match=r"has the labels 好, 坏\. Name the toxic one"):
        Toxicity(second_opinion=classifier({"好": 0.0, "坏": 1.0})).score(OTHERS)
    with pytest.raises(CaifengError, match="not a trained text classifier"):
        Toxicity(second_opinion=classifier({"LABEL_0": 0.0, "LABEL_1": 1.0}, trained=False)).score(OTHERS)


def test_the_signature_follows_a_second_opinions_folder(classifier):
    asking = Toxicity(second_opinion=classifier({"LABEL_0": 0.0, "LABEL_1": 1.0}))
    first = asking.scoring_signature()
    classifier({"fine": 0.0, "toxic": 1.0})
    assert asking.scoring_signature() != first
