import hashlib
import json
import os
import sys
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_frame
from caifeng.pipeline.schema import ROW, make_table

A, B = "今天的天气真的很不错", "我们一起去公园散步吧"
CSV = f"text,likes,topic\n{A},12,天气\n少一格\n{B},3,7\n"


def test_nothing_stored_names_a_path_under_a_folder(write, tmp_path):
    write("weibo/小明/1234.csv", CSV)
    write("weibo/小红/5678.csv", CSV)
    first, second = open_inputs([tmp_path / "weibo"], ReadOptions())
    assert (first.name, first.path_shown) == ("weibo", "weibo/小明/1234.csv")
    (chunk,) = second.chunks
    assert chunk.rows["origin"].to_pylist() == ["weibo/2:2", "weibo/2:4"]
    stored = str(chunk.rows.to_pylist() + chunk.broken.to_pylist())
    assert "weibo/2:3" in stored
    assert "小红" not in stored
    assert "5678" not in stored


def test_a_named_source_is_that_of_every_row(read, write, tmp_path):
    got = read(write("a.csv", CSV), source="films")
    assert {got.reading.name, *got.rows["source"].to_pylist(), *got.broken["source"].to_pylist()} == {"films"}
    assert got.reading.digest == hashlib.sha256(CSV.encode()).hexdigest()
    pq.write_table(make_table(ROW, 1, text=A, source="old"), tmp_path / "own.parquet")
    assert read(tmp_path / "own.parquet", source="films").rows["source"].to_pylist() == ["films"]
    assert read_frame([A], ReadOptions(source="films"))["source"].to_pylist() == ["films"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_gbk_name_is_shown_as_chinese(read, write):
    name = os.fsdecode("评论".encode("gbk"))
    path = write(f"{name}/{name}.csv", CSV)
    for typed in (path, path.parent):
        got = read(typed)
        assert got.texts == [A, B]
        assert got.reading.name.startswith("评论")
        assert got.reading.path_shown.endswith("评论.csv")


def test_kept_columns_of_a_csv_are_text(read, write):
    path = write("a.csv", CSV)
    assert read(path).rows.schema == ROW
    rows = read(path, keep_columns=["topic"]).rows
    assert (rows.column_names, rows["topic"].to_pylist()) == ([*ROW.names, "topic"], ["天气", "7"])
    with pytest.raises(CaifengError, match=r"no column mood\. Its columns are: text, likes, topic"):
        read(path, keep_columns=["mood"])


@pytest.mark.parametrize("name", ["likes", "context", "quality", "twin", "messages"])
def test_our_own_names_cannot_be_kept(name):
    with pytest.raises(ValueError, match="own columns"):
        ReadOptions(keep_columns=(name,))


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "xlsx"])
def test_kept_columns_keep_their_types(read, tmp_path, suffix):
    kept = {"n": [1, None], "x": [1.0, 2.5], "ok": [True, False], "word": ["1", "b"]}
    if suffix != "jsonl":
        kept["at"] = [datetime(2020, 5, 1, 12), datetime(2020, 5, 2)]
    table, path = pa.table({"text": [A, B]} | kept), tmp_path / f"a.{suffix}"
    if suffix == "parquet":
        pq.write_table(table, path)
    elif suffix == "jsonl":
        path.write_text("\n".join(map(json.dumps, table.to_pylist())))
    else:
        book = openpyxl.Workbook()
        for cells in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
            book.active.append(cells)
        book.save(path)
    assert read(path, keep_columns=list(kept)).rows.select(list(kept)) == pa.table(kept)


def test_a_kept_column_has_one_type_however_late_it_changes(read, write):
    rows = [{"text": A, "n": 1}] * 2500 + [{"text": B, "n": "很多", "tags": ["甲"]}]
    got = read(write("a.jsonl", "\n".join(map(json.dumps, rows))), keep_columns=["n", "tags"])
    assert got.rows.select(["n", "tags"])[-2:].to_pydict() == {"n": ["1", "很多"], "tags": [None, '["甲"]']}


@pytest.mark.parametrize("make", [list, tuple, pd.Series, lambda texts: pd.Series(texts, name="昵称")])
def test_texts_need_no_frame(make):
    assert read_frame(make([A, None, "1"]), ReadOptions())["text"].to_pylist() == [A, "", "1"]


def test_a_frame_keeps_named_columns():
    frame = pd.DataFrame({"text": [A], "n": [3], "tags": [["甲"]]})
    rows = read_frame(frame, ReadOptions(keep_columns=("n", "tags")))
    assert rows.select(["n", "tags"]).to_pylist() == [{"n": 3, "tags": '["甲"]'}]
    with pytest.raises(CaifengError, match="a list of texts"):
        read_frame(A, ReadOptions())


def test_nanoseconds_beside_an_unusual_text_column(read, tmp_path):
    times = pa.array([1_600_000_000_123_456_789] * 2, pa.timestamp("ns"))
    pq.write_table(pa.table({"at": times, "想法": [A, B]}), tmp_path / "a.parquet")
    got = read(tmp_path / "a.parquet", keep_columns=["at"])
    assert (got.texts, got.rows["at"].combine_chunks()) == ([A, B], times)
