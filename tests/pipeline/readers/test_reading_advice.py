"""Each refusal, and then what it advises."""

import gzip
import json
import pickle
import tarfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError

A, B = "今天的天气真的很不错", "我们一起去公园散步吧"
BOTH, UNLIKED = [(A, 12), (B, 3)], [(A, None), (B, None)]
CSV = f"text,likes\n{A},12\n{B},3\n"
OBJECTS = [{"text": text, "likes": likes} for text, likes in BOTH]
ONE, TWO = map(json.dumps, OBJECTS)
DUMP = f"CREATE TABLE note (text, likes);\nINSERT INTO note VALUES\n('{A}', 12),\n('{B}', 3);\n"
LOG = [f"12:00:01 {A}", f"12:00:02 {B}"]
SHORT_HEADER = f"id,正文,点赞数,评论数\n0,{A},某市,12,7\n1,{B},某市,3,8\n"

# The file, the advice, the options that follow it, and the rows that then come.
OPTIONS = [
    ("a.csv", f"标题,内容\n甲,{A}\n乙,{B}\n", "one with --text-column", {"text_column": "内容"}, UNLIKED),
    ("a.csv", f"id,desc\n1,{A}\n2,{B}\n", "one with --text-column", {"text_column": "desc"}, UNLIKED),
    ("a.csv", f"text,想法\n,{A}\n,{B}\n", "it with --text-column", {"text_column": "想法"}, UNLIKED),
    (
        "a.csv",
        f"昵称,粉丝数,简介\n甲,1,{A}\n乙,2,{B}",
        "profiles.*--text-column",
        {"text_column": "简介"},
        UNLIKED,
    ),
    ("a.csv", f"text,likes,点赞数\n{A},1,12\n{B},2,3", "--likes-column", {"likes_column": "点赞数"}, BOTH),
    ("a.csv", f"text,likes,热度\n{A},,12\n{B},,3", "another with --likes", {"likes_column": "热度"}, BOTH),
    ("a.csv", f"text,likes\n{A},\n{B},\n", "--likes-column none", {"likes_column": "none"}, UNLIKED),
    ("a.csv", f"text,likes\n{A},多\n{B},少\n", "--likes-column none", {"likes_column": "none"}, UNLIKED),
    ("a.csv", SHORT_HEADER, f"numbers.* 1={A}.* 3=12", {"text_column": "1", "likes_column": "3"}, BOTH),
    ("a.json", f'[\n{ONE},\n{{oops}},\n{TWO},\n{{"断', ":3 .*--format jsonl", {"format": "jsonl"}, BOTH),
    ("a.json", f"[{ONE},\n{{oops}},\n{TWO}]", "--format jsonl", {"format": "jsonl"}, BOTH),
    ("a.jsonl", f"{A}\n{B}\n", "--format text", {"format": "text"}, UNLIKED),
    ("a.txt", "\n".join(LOG), "--format text", {"format": "text"}, [(line, None) for line in LOG]),
    ("a.txt", f"{A},2020-05-01\n{B},2020-05-02", "--format csv", {"format": "csv"}, UNLIKED),
    (
        "a.txt",
        "内容，评论\n好看，真的",
        "--format text",
        {"format": "text"},
        [("内容，评论", None), ("好看，真的", None)],
    ),
    ("a.csv", CSV.encode("gbk") + b"\xff\n", "--encoding", {"encoding": "gb18030"}, BOTH),
]
# The file, the advice, and the file as it is saved on that advice.
RESAVED = [
    ("a.xml", f"<rows><row>{A}</row></rows>", "Save its rows as CSV", "a.csv", CSV),
    ("a.csv", SHORT_HEADER, "Mend the header", "a.csv", SHORT_HEADER.replace("正文", "正文,位置")),
    ("a.csv", CSV.replace(",", "，"), "plain commas", "a.csv", CSV),
    ("a.txt", str(OBJECTS), "json.dumps", "a.txt", json.dumps(OBJECTS)),
    ("a.json", str(OBJECTS), "json.dumps", "a.json", json.dumps(OBJECTS)),
    ("a.pkl", pickle.dumps(OBJECTS), "pickle.*as CSV", "a.csv", CSV),
    ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\0", "rows as CSV", "a.csv", CSV),
    ("a.pdf", b"%PDF-1.7\n", "plain text", "a.txt", CSV),
    ("a.csv", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull", "a.csv", CSV),
    ("a.csv", f"text,likes\n{A},好,12\n", "Put quotes", "a.csv", f'text,likes\n"{A}",12\n"{B}",3'),
    ("a.gz", gzip.compress(CSV.encode())[:-9], "Copy it again", "a.gz", gzip.compress(CSV.encode())),
    ("a.zst", pa.compress(CSV.encode(), "zstd", asbytes=True)[:-9], "damaged zstd", "a.csv", CSV),
    ("a.zip", b"PK\x03\x04 and no more", "unpack it yourself", "a.csv", CSV),
    ("a.db", b"SQLite format 3\0" + bytes(200), "not a readable SQLite", "a.csv", CSV),
]


@pytest.mark.parametrize(("name", "content", "advice", "options", "rows"), OPTIONS, ids=range(len(OPTIONS)))
def test_the_advised_option_gives_the_rows(read, write, name, content, advice, options, rows):
    path = write(name, content)
    with pytest.raises(CaifengError, match=advice):
        read(path)
    assert read(path, **options).liked == rows


@pytest.mark.parametrize(("name", "content", "advice", "saved", "mended"), RESAVED, ids=range(len(RESAVED)))
def test_the_file_saved_as_advised_gives_the_rows(read, write, name, content, advice, saved, mended):
    with pytest.raises(CaifengError, match=advice):
        read(write(name, content))
    assert read(write(saved, mended)).liked == BOTH


@pytest.mark.parametrize("name", ["a.sql", "a.txt"])
def test_an_sql_dump_is_loaded_first(read, write, write_database, name):
    with pytest.raises(CaifengError, match=r"SQL dump.*sqlite3"):
        read(write(name, DUMP))
    assert read(write_database("a.db", DUMP)).liked == BOTH


def test_one_of_several_tables_is_chosen(read, write_database):
    path = write_database("a.db", DUMP + DUMP.replace("note", "post").replace("12", "5"))
    with pytest.raises(CaifengError, match=r"note, post\. Choose one with --table"):
        read(path)
    with pytest.raises(CaifengError, match="filled tables are: note, post"):
        read(path, table="notes")
    note, post = read(path, table="note"), read(path, table="post")
    assert (note.liked, post.liked[0]) == (BOTH, (A, 5))
    assert note.reading.digest != post.reading.digest  # or the second import would replace the first


def test_one_sheet_is_chosen(read, tmp_path):
    book = openpyxl.Workbook()
    for title, text in {"甲": A, "乙": B}.items():
        book.create_sheet(title).append([text])
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(CaifengError, match="sheets are: 甲, 乙"):
        read(path, table="丙")
    first, second = read(path, table="甲"), read(path, table="乙")
    assert (first.texts, second.texts) == ([A], [B])
    assert first.reading.digest != second.reading.digest


def test_a_tar_archive_is_unpacked_first(read, write, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(write("in/a.csv", CSV), "in/a.csv")
    with pytest.raises(CaifengError, match="Unpack it, and import the folder"):
        read(tmp_path / "a.tar.gz")
    assert read(tmp_path / "in").liked == BOTH


def test_a_file_of_an_unknown_type_is_named_itself(read, write):
    path = write("in/a.dat", CSV)
    with pytest.raises(CaifengError, match="Name the files themselves"):
        read(path.parent)
    assert read(path).liked == BOTH


def test_a_wrong_format_is_left_out(read, tmp_path):
    pq.write_table(pa.Table.from_pylist(OBJECTS), path := tmp_path / "a.csv")
    with pytest.raises(CaifengError, match="Leave out --format"):
        read(path, format="csv")
    assert read(path).liked == BOTH
