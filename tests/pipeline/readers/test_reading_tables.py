import bz2
import csv
import gzip
import io
import json
import lzma
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.counts import parse_count
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_columns, read_frame
from caifeng.pipeline.schema import ROW, make_table

A, B, C = "今天的天气真的很不错", "我们一起去公园散步吧", "生活总是要继续下去的"
BOTH = [(A, 12), (B, 3)]
CSV = f"text,likes\n{A},12\n{B},3\n"
OBJECTS = [{"content": A, "like_count": 12}, {"content": B, "like_count": "3"}]
ONE, TWO = (json.dumps(row, ensure_ascii=False) for row in OBJECTS)

SHAPES = {
    "plain.csv": CSV,
    "CAPITALS.CSV": CSV.upper(),
    "gbk.csv": CSV.encode("gbk"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "unicode.txt": CSV.replace(",", "\t").encode("utf-16"),
    "bare-utf16.csv": CSV.encode("utf-16-le"),
    "mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + CSV.replace(",", ";"),
    "bars.csv": CSV.replace(",", "|"),
    "spaced.csv": f'text , likes\n"{A}", "12"\n   \n,\n{B}, 3',
    "trailing.csv": f"评论内容,点赞数（个）\n{A},12,\n{B},3,\n",
    "titled.csv": f"评论\n导出时间,2024-01-01\n\n{CSV}",
    "counts.csv": f"评论,正文,liked,Like Count\n4,{A},true,12\n5,{B},false,3\n",
    "unknown.csv": f"昵称,想法,点赞\n小明,{A},12\n小红,{B},3\n",
    "owned.csv": f"用户获赞数,一级评论内容,一级评论点赞量\n9,{A},12\n9,{B},3\n",
    "traditional.csv": f"評論,點贊數\n{A},12\n{B},3\n",
    "headless.csv": f"1,{A},12,5\n2,{B},3,4\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "table.xls": CSV.replace(",", "\t"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "no-suffix": CSV,
    "array.json": json.dumps(OBJECTS, indent=2),
    "loose.json": f"// saved\n[\n{ONE},\n{TWO},\n]",
    "lines.jsonl": f"{ONE}\r\n\r\n{TWO}",
    "lines.json": f"{ONE}\n{TWO}\n",
    "array.jsonl": f"[{ONE},\n{TWO}]",
    "json.txt": f"[{ONE},{TWO}]",
    "keyed.json": json.dumps(dict(zip("ab", OBJECTS, strict=True))),
    "wrapped.json": json.dumps({"n": 2, "whatever": OBJECTS}),
    "zhihu.json": json.dumps({"paging": {}, "data": [OBJECTS[0] | {"child_comments": OBJECTS[1:]}]}),
    "bilibili.json": json.dumps(
        {"message": "0", "data": {"replies": [{"content": {"message": t}, "like": n} for t, n in BOTH]}}
    ),
    "nan.json": json.dumps([OBJECTS[0], OBJECTS[1] | {"score": float("nan")}]),
    "mongo.json": "\n".join(json.dumps({"content": t, "likes": {"$numberLong": str(n)}}) for t, n in BOTH),
    "merged.jsonl": f'{ONE}\n{{"text": "{B}", "voteup_count": 3}}',
    "merged.csv": f"text,likes,voteup_count\n{A},12,\n{B},,3\n",
    "stats.json": json.dumps(
        [{"text": t, "stats": {"digg_count": n}, "user": {"likes": 9}} for t, n in BOTH]
    ),
    "two-rows.csv": f"序号,评论内容,互动,\n,,点赞数,回复数\n1,{A},12,0\n2,{B},3,1\n",
    "titled-rows.csv": f"评论导出,,,\n\n序号,评论内容,互动,\n,,点赞数,回复数\n1,{A},12,0\n2,{B},3,1\n",
    "two-words.csv": f"评论,,用户,\n内容,点赞数,昵称,获赞数\n{A},12,甲,70\n{B},3,乙,80\n",
    "two-languages.csv": f"content,likes\n内容,点赞数\n{A},12\n{B},3\n",
    "numbered.csv": f"内容,评论1内容,评论1点赞,评论2内容,评论2点赞,评论3内容\n{C},{A},12,{B},3,\n",
    "packed.csv.bz2": bz2.compress(CSV.encode()),
    "packed.csv.xz": lzma.compress(CSV.encode()),
    "packed.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "split.json": json.dumps({"columns": ["text", "likes"], "index": [0, 1], "data": BOTH}),
    "columns.json": json.dumps({"text": [A, B], "likes": [12, 3]}),
    "pandas.json": json.dumps({"text": {"0": A, "1": B}, "likes": {"0": 12.0, "1": 3.0}}),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_rows(read, write, name):
    got = read(write(name, SHAPES[name]))
    assert (got.liked, got.aside) == (BOTH, [])


def test_real_files_give_their_known_records(read, shared):
    folder = shared / "data/files"
    with (folder / "expected.tsv").open(encoding="utf-8") as table:
        cases = [case for case in csv.DictReader(table, delimiter="\t") if "/" not in case["file"]]
    assert cases
    for case in cases:
        got = read(folder / case["file"])
        stubs = [reason for _, reason in got.aside].count("extended")
        assert len(got.texts) + stubs == int(case["records"]), case["file"]
        assert "".join(got.texts[0].split()).startswith(
            "".join(case["first_text"].replace("/", "").split())[:8]
        )
        if case["text_column"]:
            likes = f"likes from column {case['likes_column']}" if case["likes_column"] else "no likes column"
            assert got.reading.note.endswith(f"text from column {case['text_column']}, {likes}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"{A}\n{B}\n"),
        ("a.csv", f"1,{A}\n2,{B}\n"),
        ("a.txt", f"{A}\r\n \r\n{B}"),
        ("a.csv", f"短评导出\n\n时间：2024-01-01\n评论内容\n{A}\n{B}\n"),
        ("a.json", json.dumps([{"author": "某人", "title": "无题", "paragraphs": [A, B]}])),
        ("a.json", json.dumps([A, B])),
        ("a.json", json.dumps({"1": A, "2": B})),
    ],
)
def test_a_file_without_a_header_loses_no_row(read, write, name, content):
    assert read(write(name, content)).texts == [A, B]


def test_a_later_line_of_text_is_no_header(read, write):
    assert read(write("a.txt", f"{A}\n评论\n{B}")).texts == [A, "评论", B]


@pytest.mark.parametrize(
    ("cells", "likes"),
    [
        (["3", "1.2万", "0"], [3, 12_000, 0]),
        *((cells.split(), [None] * 3) for cells in ["1 0 1", "5 1 3", "9 10 11", "2024 2019 2021"]),
    ],
)
def test_unnamed_numbers_are_likes_only_if_they_look_it(read, write, cells, likes):
    content = "".join(f"{text},{cell}\n" for text, cell in zip([A, B, C], cells, strict=True))
    assert read(write("a.csv", content)).rows["likes"].to_pylist() == likes


def test_a_total_is_set_aside(read, write):
    got = read(write("a.csv", f"{CSV}合计,15\n"))
    assert (got.liked, got.aside) == (BOTH, [("a.csv:4", "total")])
    assert read(write("b.csv", f"昵称,text\nTotal,{A}\n")).texts == [A]


def test_the_halves_of_a_xiehouyu_are_joined(read, write):
    path = write("a.json", json.dumps([{"riddle": "竹篮打水", "answer": "一场空"}] * 2))
    assert read(path).texts == ["竹篮打水——一场空"] * 2


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_prose_is_not_taken_for_structure(read, write, name):
    lines = [f"[doge]{A}", f'"{A}"他说', f"回复,{C}", f'"{C}', C, *[f"<p>{B}</p>"] * 3]
    assert read(write(name, "\n".join(lines))).texts == lines


@pytest.mark.parametrize(
    ("cell", "count"),
    {
        **{
            "1.2万": 12_000,
            "1,024": 1024,
            "10w+": 100_000,
            "3.5K": 3500,
            "１２": 12,
            "12.0": 12,
            "999+": 999,
        },
        **{"1.2E+3": 1200, "1 024": 1024, "赞": 0, "15 人赞同": 15, "-2": -2, "": None, "NaN": None},
    }.items(),
)
def test_likes_as_sites_show_them(cell, count):
    assert parse_count(cell) == count


@pytest.mark.parametrize("cell", ["1.000", "1,5", "2.5", "很多", "2024-01-01", "9" * 30])
def test_doubtful_likes_are_not_guessed(read, write, cell):
    got = read(write("a.csv", f'{CSV}{C},"{cell}"\n'))
    assert (got.liked, got.aside) == (BOTH, [("a.csv:4", "bad_likes")])


def test_broken_rows_are_set_aside_with_their_lines_and_no_names(read, write):
    lines = [
        "昵称,text,likes",
        f'张三,"{A}\n{A}",1',
        "张三,少一格",
        f'张三,"{B},2',
        f"张三,{C},3",
        "张三, ,4",
    ]
    content = "\n".join([*lines, lines[0], f'张三,"{B}",5', "张三,坏"]).encode() + b"\xff,6"
    got = read(write("a.csv", content), encoding="utf-8")
    assert got.liked == [(f"{A}\n{A}", 1), (C, 3), (B, 5)]
    assert got.rows["origin"].to_pylist() == ["a.csv:2", "a.csv:6", "a.csv:9"]
    reasons = {4: "ragged", 5: "bad_quotes", 7: "empty", 8: "repeated_header", 10: "invalid_bytes"}
    assert got.aside == [(f"a.csv:{line}", reason) for line, reason in reasons.items()]
    assert "张三" not in str(got.rows.to_pylist() + got.broken.to_pylist())


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.jsonl", f'{{"content": "断\n{ONE}\n{TWO}\n', 1),
        ("a.jsonl", f"{ONE}\n{{oops}}\n{TWO}\n", 2),
    ],
)
def test_a_broken_json_line_costs_one_row(read, write, name, content, place):
    got = read(write(name, content))
    assert (got.liked, got.aside) == (BOTH, [(f"{name}:{place}", "bad_json")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f"标题,内容\n{A},{B}\n", "could be the text: 标题, 内容. Choose one with --text-column"),
        ("a.csv", f"{A},{B}\n{B},{C}\n", "could be the text: 0, 1"),
        ("a.csv", f"text,likes,点赞数\n{A},1,2\n", "could be the likes: likes, 点赞数"),
        ("a.csv", f"nickname,user_signature,likes\n小明,{A},1\n", "no column that looks like the text"),
        ("a.json", json.dumps([["张三", A, 1], ["李四", B, 2]]), "could be the text: 0, 1"),
        ("a.csv", f"评论，点赞数\n{A}，12\n{B}，3\n", "separated by the full-width ，"),
        ("a.csv", f"用户，内容\n小明，{A}\n小红，{B}\n", "separated by the full-width ，"),
        ("a.txt", f"text，likes\n{A}，12\n", "separated by the full-width ，"),
        ("a.csv", "likes\n1\n2\n", "no column that looks like the text"),
        ("a.csv", "text,likes\n", "no readable row"),
        ("a.csv", "", "is empty"),
        ("a.csv", CSV.encode("gbk") + b"\xff\n", "--encoding"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\0", "is not text"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "damaged gzip"),
        ("a.json", '{"data": [{"content": "断', "a.json:1 is not valid JSON"),
        ("a.json", f"[{ONE} oops {TWO}, {TWO}]", "a.json:1 is not valid JSON"),
        ("a.parquet", b"PAR1 and no more", "not readable Parquet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a readable workbook"),
        ("a.txt", str(OBJECTS[0]), "printed Python dicts"),
        ("a.xls", "<html><table></table></html>", "HTML"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, write, name, content, message):
    with pytest.raises(CaifengError, match=message) as caught:
        read(write(name, content))
    assert name in str(caught.value)


@pytest.mark.parametrize(
    "texts",
    [["点赞，评论，转发", "好看，真的，爱了", "真好看"], ["评论，比正文还要好看得多了", "是啊，真好"]],
)
def test_prose_with_full_width_commas_is_no_table(read, write, texts):
    assert read(write("a.txt", "\n".join(texts))).texts == texts


def test_likes_that_only_late_rows_have_are_found(read, write):
    content = (json.dumps({"content": B}) + "\n") * 3000 + ONE
    assert read(write("a.jsonl", content)).liked[-2:] == [(B, None), (A, 12)]


def test_options_override_what_is_found(read, write):
    path = write("a.csv", f"甲,乙,丙\n{A},{B},7\n".encode("gbk"))
    got = read(path, text_column="乙", likes_column="2", kind="saying", encoding="gbk")
    assert (got.liked, got.rows["kind"].to_pylist()) == ([(B, 7)], ["saying"])
    with pytest.raises(CaifengError, match=r"no column 丁\. Its columns are: 甲, 乙, 丙"):
        read(path, text_column="丁", encoding="gbk")
    nested = write("a.json", json.dumps([{"id": 1, "post": {"words": A}}]))
    assert read(nested, text_column="post.words").texts == [A]


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_newlines_in_cells_hold_across_chunks(read, tmp_path, name):
    texts = [f'{A}\n"{n}",\r\n{B}' for n in range(140_000)]
    with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
        if name == "a.csv":
            csv.writer(file).writerows([["text", "likes"], *([text, 1] for text in texts)])
        else:
            json.dump([{"text": text} for text in texts], file, ensure_ascii=False)
    got = read(tmp_path / name)
    assert got.texts == texts
    assert len(got.chunks) > 1


@settings(max_examples=150)
@given(st.lists(st.text(st.sampled_from('好a ,;|\t"\n\r\\\0'), max_size=8), min_size=1, max_size=6))
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, cells):
    texts = [f"字{cell}" for cell in cells]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text", "likes"], *([text, 1] for text in texts)])
    assert read_columns(path, ["text"], options=ReadOptions(encoding="utf-8"))["text"].to_pylist() == texts


@settings(max_examples=200)
@given(
    st.sampled_from(["a.csv", "a.json", "a.jsonl", "a.txt"]),
    st.lists(
        st.sampled_from([*'[]{}",:\t\n\r 1◆', A, "text", '"text"', '"data"', "likes", "null", ONE, "\\ud83d"])
    ),
)
def test_any_content_is_read_or_refused(tmp_path_factory, name, pieces):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes("".join(pieces).encode())
    try:
        chunks = [chunk for reading in open_inputs([path], ReadOptions()) for chunk in reading.chunks]
    except CaifengError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert sum(len(chunk.rows) for chunk in chunks) > 0


def test_a_workbook_gives_every_sheet_with_text(read, tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["这份表格由程序导出"])
    for title, (text, likes) in zip("甲乙", BOTH, strict=True):
        sheet = book.create_sheet(title)
        sheet["B3"], sheet["C3"], sheet["B4"], sheet["C4"] = "评论", "点赞", text, likes
    book.save(tmp_path / "a.xlsx")
    got = read(tmp_path / "a.xlsx")
    assert got.liked == BOTH
    assert got.rows["origin"].to_pylist() == ["a.xlsx/1:4", "a.xlsx/2:4"]
    assert "passed over sheets with no text column: Sheet" in caplog.text


def test_an_old_workbook(read, tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("评论")
    for row, cells in enumerate([("内容", "点赞数"), *BOTH]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")
    assert read(tmp_path / "a.xls").liked == BOTH


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
)
def test_parquet_of_any_string_type(read, tmp_path, kind):
    table = pa.table({"text": pa.array([A, None, B], kind), "likes": [12.0, None, 3.0]})
    pq.write_table(table, tmp_path / "a.parquet")
    got = read(tmp_path / "a.parquet")
    assert (got.liked, got.aside, got.reading.size) == (BOTH, [("a.parquet:2", "empty")], 3)


def test_parquet_with_invalid_text_is_refused(read, tmp_path):
    texts = pa.array([A.encode()] * 3000 + [B.encode()[:-1]]).view(pa.string())
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    with pytest.raises(CaifengError, match=r"a\.parquet is not readable Parquet.*UTF8"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("size", [0, 2])
def test_our_own_files_keep_their_columns(read, tmp_path, size):
    known = {"id": "7", "source": "论坛", "origin": "x:1", "title": "书", "item": "9", "collected_at": 10**12}
    table = make_table(ROW, size, text=A, kind="saying", likes=4, **known)
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").rows == table


def test_a_folder_is_read_in_order_and_says_what_it_passed_over(write, tmp_path, caplog):
    for name in ["b.csv", "a/z.csv", ".git/x.csv", "._b.csv", "photo.jpg", "README.txt"]:
        write(f"in/{name}", CSV)
    readings = list(open_inputs([tmp_path / "in"], ReadOptions()))
    assert [reading.path_shown for reading in readings] == ["in/a/z.csv", "in/b.csv"]
    assert "passed over 4" in caplog.text


def test_standard_input_and_the_digest(read, write, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    got = read(Path("-"))
    assert (got.liked, got.reading.name) == (BOTH, "stdin")
    assert got.reading.digest == read(write("a.csv", CSV)).reading.digest
    assert got.reading.digest != read(write("b.csv", f"{CSV}{C},1")).reading.digest


def test_a_frame_keeps_every_row_in_order():
    frame = pd.DataFrame(
        {"评论": [A, None, 5], "点赞": ["1.2万", 3, "很多"], "user": [object()] * 3}, [9, 2, 4]
    )
    rows = read_frame(frame, ReadOptions())
    assert rows.schema == ROW
    assert rows.select(["text", "likes"]).to_pydict() == {"text": [A, "", "5"], "likes": [12_000, 3, None]}
    assert len(read_frame(frame[:0], ReadOptions())) == 0
    assert read_frame(pa.table({"text": [A]}), ReadOptions())["text"].to_pylist() == [A]


def test_named_columns_come_as_strings(write):
    path = write("a.jsonl", json.dumps({"句": A, "label": 1}))
    assert read_columns(path, ["句", "label"]).to_pylist() == [{"句": A, "label": "1"}]
