import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.pipeline.readers import ReadOptions, read_all_texts, read_columns, read_texts

A, B, C = "你吃饭了吗", "还没有呢", "那一起去吧"
CHAT = [{"role": "system", "content": "规则"}, *({"role": "user", "content": text} for text in (A, B, C))]
SETS = {
    "chat.jsonl": json.dumps({"messages": CHAT}),
    "sharegpt.json": json.dumps([{"conversations": [{"from": "human", "value": t} for t in (A, B, C)]}]),
    "alpaca.json": json.dumps([{"instruction": A, "input": B, "output": C}]),
    "answers.jsonl": json.dumps({"id": "q1", "source": "论坛", "question": A, "answers": [B, C]}),
    "splits.json": json.dumps({"train": [["你 吃饭 了 吗", "还 没有 呢"]], "test": [["那 一起 去 吧"]]}),
    "pairs.csv": f"prompt,completion\n{A},{B}\n{C},\n",
    "bare.csv": f"{A},{B}\n{B},{C}\n",
    "labelled.txt": f"1\t{A}\t{B}\n0\t{A}\t{C}\n",
    "blocks.txt": f"{A}\n{B}\n\n{C}",
    "sentences.txt": f"{A}\n{B}\n{C}",
    "sentences.csv": f"昵称,评论\n甲,{A}\n乙,{B}\n丙,{C}",
    "unusual.jsonl": "\n".join(json.dumps({"想法": text}) for text in (A, B, C)),
}


@pytest.mark.parametrize("name", SETS)
def test_every_turn_of_an_evaluation_set(write, name):
    assert set(read_all_texts(write(name, SETS[name]))) == {A, B, C}


def test_evaluation_sets_in_parquet_and_in_two_files(write, tmp_path):
    pq.write_table(pa.table({"messages": [CHAT]}), tmp_path / "a.parquet")
    write("a.tgt", B)
    assert read_all_texts(tmp_path / "a.parquet") == [A, B, C]
    assert read_all_texts(write("a.src", A)) == [A, B]


def test_texts_are_read_whatever_the_likes_hold(write):
    path = write("a.csv", f"text,likes,点赞数\n{A},很多,1\n,2,2\ntext,likes,点赞数\n{B},1.000,3\n")
    assert read_texts([path], ReadOptions()) == [A, B]


@pytest.mark.parametrize(
    "reader", [read_all_texts, lambda path: read_texts([path]), lambda path: read_columns(path, ["text"])]
)
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"text,likes\n{A},1\n{B},{C},2\n{A},1\n", r"a\.csv:3 cannot be read \(3 cells.*Put quotes"),
        ("a.jsonl", f'{{"text": "{A}"}}\n{{oops\n', r"a\.jsonl:2 cannot be read"),
        ("a.csv", f"text\n{A}\n{B}\n".encode("utf-8-sig") + C.encode("gbk"), r"a\.csv:4 .*one encoding"),
    ],
)
def test_an_unreadable_row_is_refused(write, reader, name, content, message):
    with pytest.raises(CaifengError, match=message):
        reader(write(name, content))


def test_optional_columns_may_be_absent(write):
    path = write("a.csv", "ID,Verdict\n7,accept\n")
    table = read_columns(path, ["id", "verdict"], ["context"])
    assert table.to_pylist() == [{"id": "7", "verdict": "accept", "context": ""}]
    with pytest.raises(CaifengError, match=r"no column context\. Its columns are: ID, Verdict"):
        read_columns(path, ["id", "context"])
