"""Verdicts from tables, and the files that review writes."""

import json
from datetime import date

import openpyxl
import pytest

from caifeng import CaifengError
from caifeng.pipeline.readers.labels import read_labels

EDIT = "你最近有什么开心的事情吗"


def test_a_team_fills_in_a_sheet(caifeng, review, export, tmp_path):
    review.write_sheet(tmp_path / "team.xlsx", 4)
    book = openpyxl.load_workbook(tmp_path / "team.xlsx")
    header, *lines = book.active.rows
    rows = [{title.value: cell for title, cell in zip(header, line, strict=True)} for line in lines]
    assert {row["id"].data_type for row in rows} == {"s"}
    rows[0]["verdict"].value, rows[1]["verdict"].value, rows[2]["verdict"].value = "Accept ", "拒绝", 1
    rows[2]["context"].value = EDIT
    book.save(tmp_path / "team.xlsx")

    done = caifeng("review", "-p", "p", "--apply", "team.xlsx", "--json")

    assert json.loads(done.stdout) == {"accepted": 2, "rejected": 1, "pairs": 3, "sentences": 0}
    pairs, ids = export()[2], [row["id"].value.lstrip("#") for row in rows]
    assert [pairs[name]["model"] == "review" for name in (ids[0], ids[2])] == [False, True]
    assert ids[1] not in pairs
    with pytest.raises(CaifengError, match="may hold verdicts"):
        review.write_sheet(tmp_path / "team.xlsx")


def test_a_plain_table_means_the_same_each_time(project, review, paired, export, tmp_path):
    text = f"ID,Verdict\r\n{paired[0]['id']},reject\r\n1-14,接受\r\n{paired[1]['id']},\r\n"
    (tmp_path / "v.csv").write_text(text, "gb18030")
    for _ in range(2):
        assert [one.subject for one in review.apply(tmp_path / "v.csv")] == ["pair", "sentence"]
        assert "1-14" in export(generate=True)[1]
    assert len((project.root / "caifeng-verdicts.jsonl").read_bytes().splitlines()) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *((f"{cell},accept,", "for a date") for cell in ["2-Jan", "Jan-25", "1月2日", "2027/1/2", "46024"]),
        ("9-9,accept,", "no row with the id '9-9'"),
        ("x,accept,", "no id"),
        ("1-2,maybe,", "Use accept or reject"),
        ("1-1,accept,", "two different verdicts"),
        ("1-2,accept,这是别的项目里的句子", "an id holds only in the project"),
    ],
)
def test_a_faulty_table_gives_no_verdict_at_all(review, tmp_path, line, message):
    (tmp_path / "v.csv").write_text(f"id,verdict,text\n1-1,reject,\n{line}\n", "utf-8")
    with pytest.raises(CaifengError, match=message):
        review.apply(tmp_path / "v.csv")
    assert not review.reviewed.verdicts


def test_a_date_cell_is_named_as_one(review, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "verdict"])
    book.active.append([date(2026, 11, 12), "accept"])
    book.save(tmp_path / "v.xlsx")
    with pytest.raises(CaifengError, match="for a date"):
        review.apply(tmp_path / "v.xlsx")


def test_labels_are_what_retraining_reads(review, paired, sentences, tmp_path):
    review.accept(paired[0]["id"], EDIT)
    review.reject(paired[1]["id"])
    review.reject("1-15")
    review.write_labels(tmp_path / "pairs.jsonl")
    assert list(map(json.loads, (tmp_path / "pairs.jsonl").read_bytes().splitlines())) == [
        {"context": EDIT, "response": paired[0]["text"], "label": 1},
        {"context": paired[1]["context"], "response": paired[1]["text"], "label": 0},
    ]
    assert review.write_labels(tmp_path / "sentences.jsonl", "sentence") == 2
    more = "".join(f"{text}{label},{label}\n" for text in sentences for label in (0, 1))
    (tmp_path / "more.csv").write_text(f"text,label\n{more}", "utf-8")
    files = [tmp_path / "sentences.jsonl", tmp_path / "more.csv"]
    read = read_labels(files, "text", "label", ("usable", "unusable"))
    assert read.texts[:2].to_pylist() == [paired[0]["text"], "有空的话打我***一起吃饭"]
    assert read.labels[:2].tolist() == [True, False]
