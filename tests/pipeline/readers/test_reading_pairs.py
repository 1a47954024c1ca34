import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.pipeline.readers import read_pairs

A, B, C = "你吃饭了吗", "还没有呢", "那一起去吧"
BOTH = [(A, B), (B, C)]
CHAT = [
    {"role": role, "content": text} for role, text in zip(["system", *"uau"], ["规则", A, B, C], strict=True)
]
SHAPES = {
    "named.csv": f"问题,回答\n{A},{B}\n{B},{C}\n{C},\n",
    "bare.csv": f"{A},{B}\n{B},{C}\n",
    "turns.csv": f"dialogue_id,speaker,text\n1,甲,喂\n1,甲,{A}\n1,乙,{B}\n1,甲,{C}\n2,乙,再见\n",
    "shuffled.csv": f"dialogue,turn,text\n1,10,{C}\n2,1,再见\n1,8,{A}\n1,9,{B}\n",
    "named.jsonl": "\n".join(json.dumps({"query": q, "response": r}) for q, r in BOTH),
    "chat.jsonl": json.dumps({"messages": CHAT}),
    "lists.jsonl": json.dumps([A, B]) + "\nbroken\n" + json.dumps([B, C]),
    "lists.json": json.dumps([["你 吃饭 了 吗", "还 没有 呢", "那 一起 去 吧"]]),
    "splits.json": json.dumps({"train": [[A, B, C]], "test": [[C, A]]}),
    "blocks.txt": f"{A}\n{B}\n\n{B}\n{C}",
    "marked.conv": f"E\nM {A}\nM {B}\nE\nM {B}\nM {C}\n",
    "bars.csv": f"{A} | {B}\n{B} | {C}",
    "qingyun.csv": f"{A} | {{r+}}{B}{{face:8}}\n{B} | {C}{{br}}",
    "tabs.tsv": f"{A}\t{B}\t{C}\n",
    "labelled.txt": f"0\t{A}\t{B}\t不对\n1\t{A}\t{B}\t{C}\n",
}


def pairs(*paths, **options):
    return [(row["context"], row["response"]) for row in read_pairs(paths, **options).to_pylist()]


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_pairs(write, name):
    assert pairs(write(name, SHAPES[name])) == BOTH


def test_chat_messages_in_parquet(tmp_path):
    pq.write_table(pa.table({"messages": [CHAT]}), tmp_path / "a.parquet")
    assert pairs(tmp_path / "a.parquet") == BOTH


def test_details_belong_to_the_response(write, tmp_path):
    rows = f"7,female,high,anger,{A}\n7,male,low,happy,{B}\n"
    turns = write("a.csv", f"dialogue_id,gender,extraversion,emotion,utterance\n{rows}")
    triples = [[["面", "价格", "十元"], ["面", "味道", "很\n辣"]]]
    facts = pa.table({"context": [B], "response": [C], "earlier": [A], "knowledge": triples})
    pq.write_table(facts, tmp_path / "b.parquet")
    table = read_pairs([turns, tmp_path / "b.parquet", write("c.tsv", f"{A}\t{C}")], details=True)
    assert [{name: cell for name, cell in row.items() if cell != ""} for row in table.to_pylist()] == [
        {"context": A, "response": B, "thread": "7", "persona": "男内向", "emotion": "开心"},
        {"context": B, "response": C, "earlier": A, "knowledge": "面\t价格\t十元\n面\t味道\t很 辣"},
        {"context": A, "response": C},
    ]


def test_parallel_files_are_read_once_and_must_match(write):
    post, response = write("a_post", f"{A}\n{B}\n\n"), write("a_response", f"{B}\n{C}")
    assert pairs(post) == pairs(response, post) == pairs(post.parent) == BOTH
    assert pairs(write("x", f"{A}\n{B}"), write("y", f"{B}\n{C}"), format="parallel") == BOTH
    with pytest.raises(CaifengError, match="a_post has 2 lines but a_response has 1"):
        pairs(post, write("a_response", B))


def test_a_layout_that_cannot_be_told_needs_the_format(write):
    path = write("a.txt", f"{A}\n{B}\n{C}\n")
    with pytest.raises(CaifengError, match="--format"):
        pairs(path)
    assert pairs(path, format="blocks") == BOTH


def test_only_spaces_that_separate_words_are_removed(write):
    assert pairs(write("a.txt", "我 喜欢 new york 的 秋天 。\t我 也 是")) == [
        ("我喜欢new york的秋天。", "我也是")
    ]
    assert pairs(write("b.txt", f"{A} {C}\t{B}")) == [(f"{A} {C}", B)]


@pytest.mark.parametrize(
    ("name", "count"),
    {
        **{"LCCC.json": 167, "stc_weibo_train_post": 50, "xiaohuangjie.txt": 145, "qin_yun.csv": 50},
        **{"douban.txt": 25, "weibo_cleandialog_toy.jsonl": 200},
    }.items(),
)
def test_real_dialogue_files(shared, name, count):
    assert len(pairs(shared / "data/files/dialogue" / name)) == count
