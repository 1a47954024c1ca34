"""Files as crawlers, databases and reading apps export them."""

import json
import os
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from caifeng import CaifengError
from caifeng.pipeline.readers import ReadOptions, open_inputs, read_texts

DATA = Path(__file__).parent / "data"
SIX = {
    "今天的晚霞真是太好看了": 120,
    "慢慢来，日子总会好起来的": 3,
    "第一次做蛋糕居然就成功了": 45,
    "周末去海边吹风真的很舒服": 0,
    "这本书我前后一共读了三遍": 11,
    "下班路上的桂花开得正香": 10,
}
A, B, C, D, *_ = SIX
CSV = f"text,likes\n{A},12\n{B},3\n"


def rows_of(path, **options):
    readings = open_inputs([path], ReadOptions(**options))
    return [row for reading in readings for chunk in reading.chunks for row in chunk.rows.to_pylist()]


@pytest.mark.parametrize(
    "name",
    [
        *("likes_total.csv", "mongoexport.json", "two_likes_keys.jsonl", "two_row_header.xlsx"),
        *("nested_replies.json", "comments.db"),
    ],
)
def test_every_row_comes_with_its_likes(read, name):
    got = read(DATA / name)
    assert (sorted(got.liked), got.aside) == (sorted(SIX.items()), [])


@pytest.mark.parametrize("name", ["wide_comments.csv", "danmaku.xml", "highlights.md"])
def test_every_text_comes_alone(read, name):
    got = read(DATA / name)
    assert (got.texts, got.aside) == (list(SIX), [])
    assert sorted(read_texts([DATA / name])) == sorted(SIX)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "被赞数",
            "点赞次数",
            "喜欢数",
            "赞同人数",
            "获赞量",
            "赞的数量",
            "累计点赞",
            "点赞（个）",
            "喜欢",
            "顶",
        ),
        *("likedCount", "total_likes", "number of likes", "digg_cnt", "thumbsUpCount", "up_num", "ups"),
        *("comment_like_count", "voteup", "realLikedCount", "attitudes_count", "dianzan"),
    ],
)
def test_a_likes_column_is_known_by_its_words(read, write, name):
    assert read(write("a.csv", f"评论内容,回复数,{name}\n{A},7,12\n{B},8,3\n")).liked == [(A, 12), (B, 3)]


@pytest.mark.parametrize(
    "name",
    ["dislike_count", "downvotes", "用户获赞数", "视频点赞数", "点赞率", "是否点赞", "赞赏数", "回复数"],
)
def test_other_counts_are_named_but_not_taken(read, write, caplog, name):
    assert read(write("a.csv", f"id,评论内容,{name}\n1,{A},12\n2,{B},3\n")).liked == [(A, None), (B, None)]
    assert caplog.text.endswith(f"name it with --likes-column: {name}\n")


def test_the_likes_named_after_the_text_win(read, write):
    assert read(write("a.csv", f"点赞数,评论内容,评论点赞数\n900,{A},12\n")).liked == [(A, 12)]
    assert read(write("b.csv", f"微博正文,微博点赞数\n{A},12\n")).liked == [(A, 12)]


def reply(text, likes, **more):
    member = {"uname": "某人", "vip": {"label": {"text": "年度大会员"}}}
    content = {"message": text, "emote": {"[笑]": {"text": "[笑]"}}}
    return {"rpid": 1, "like": likes, "member": member, "content": content} | more


def test_bilibili_s_answer_gives_pinned_hot_and_nested_replies(read, write):
    data = {
        "page": {"count": 4},
        "notice": {"content": "请友善发言"},
        "top_replies": [reply(A, 9)],
        "hots": [reply(B, 8)],
        "replies": [reply(C, 7, replies=[reply(D, 6, replies=None)])],
    }
    got = read(write("a.json", json.dumps({"code": 0, "message": "0", "data": data})))
    assert (got.liked, got.aside) == ([(A, 9), (B, 8), (C, 7), (D, 6)], [])


@pytest.mark.parametrize(
    ("more", "texts"),
    [
        ({"回复": [B, C]}, [B, C]),
        ({"whatever": [{"text": B, "digg_count": 1}]}, [B]),
        ({"replies": {"total": 1, "list": [{"reply_content": B}]}}, [B]),
        ({"label_list": [{"text": "作者赞过", "type": 20}], "tags": ["旅行"], "reply_ids": ["17"]}, []),
        ({"beReplied": [{"text": B}], "user": {"text": "我的签名"}}, []),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_nested_objects_are_rows_only_if_they_are_replies(read, write, name, more, texts):
    got = read(write(name, json.dumps({"cid": "1", "text": A, "digg_count": 5} | more)))
    assert (got.texts, got.aside) == ([A, *texts], [])


def test_weibo_crawler_s_json_gives_posts_and_no_profile(read, write):
    posts = [{"text": A, "attitudes_count": 12, "retweet": {"text": B, "attitudes_count": 900}}]
    content = json.dumps({"user": {"screen_name": "某人", "description": C}, "weibo": posts})
    assert read(write("a.json", content)).liked == [(A, 12)]


def test_a_stray_quote_swallows_no_rows(read, write):
    assert read(DATA / "stray_quote.tsv").liked[1:-1] == list(SIX.items())
    commas = write("a.csv", (DATA / "stray_quote.tsv").read_text("utf-8").replace("\t", ","))
    assert read(commas).liked[:-1] == list(SIX.items())


def test_a_table_with_shifted_quotes_is_no_prose(read):
    got = read(DATA / "quote_shifted.txt")
    assert (got.liked, len(got.aside)) == ([(f'{A}+"', 120)], 6)


def test_a_table_without_header_or_suffix_is_no_prose(read, write):
    lines = [f"10{n},2020-05-01,{text}" for n, text in enumerate(SIX)]
    assert read(write("a.txt", "\n".join(lines))).texts == list(SIX)


def test_bullet_comments_as_they_really_come(read, write):
    elements = f'<d p="1,1">{A}\x08&</d><d p="1,7">[0,0,"特效"]</d><d p="2,1">{B}&lt;</d><d p="3,1">断'
    got = read(write("a.xml", f'<?xml version="1.0"?><i>{elements}'))
    assert (got.texts, got.aside) == ([f"{A}&", f"{B}<"], [("a.xml:2", "not_a_row"), ("a.xml:4", "bad_xml")])


def test_a_database_is_left_as_it_is_and_its_log_is_read(read, tmp_path):
    path = tmp_path / "a #1.db"
    with closing(sqlite3.connect(path)) as crawler:
        crawler.executescript(
            "PRAGMA journal_mode = wal; CREATE TABLE empty_comment (content); CREATE TABLE video (title);"
            f"CREATE TABLE comment (content, like_count); INSERT INTO comment VALUES ('{A}', '1.2万');"
            "INSERT INTO video VALUES ('一个视频');"
        )
        first = read(path)
        crawler.executescript(f"INSERT INTO comment VALUES ('{B}', 3)")
        assert (first.liked, read(path).texts) == ([(A, 12_000)], [A, B])
        assert first.reading.digest != read(path).reading.digest
    content = path.read_bytes()
    assert read(path).texts == [A, B]
    assert (path.read_bytes(), os.listdir(tmp_path)) == (content, [path.name])  # noqa: PTH208


def test_arrow_files_and_hugging_face_folders(read, write, tmp_path):
    table = pa.table({"text": [A, B], "likes": [12, 3]})
    pa.feather.write_feather(table, tmp_path / "a.feather")
    assert read(tmp_path / "a.feather").liked == [(A, 12), (B, 3)]
    for name in ("dataset_dict.json", "train/dataset_info.json", "train/state.json"):
        write(f"set/{name}", '{"description": "一些评论"}')
    for name in ("data-00000-of-00001", "cache-0f3a"):
        with pa.ipc.new_stream(tmp_path / f"set/train/{name}.arrow", table.schema) as stream:
            stream.write_table(table, max_chunksize=1)
    assert read(tmp_path / "set").liked == [(A, 12), (B, 3)]


def test_an_archive_is_read_like_a_folder_and_its_names_are_not_stored(write_zip, tmp_path):
    members = {"小明/1234.csv": CSV, "小红/b.db": (DATA / "comments.db").read_bytes(), "__MACOSX/x.csv": "x"}
    rows = rows_of(write_zip("in/weibo.zip", members | {"a.jpg": "x"}))
    assert [row["origin"] for row in rows[1:3]] == ["weibo.zip/1:3", "weibo.zip/2:1"]
    assert (len(rows), {row["source"] for row in rows}) == (8, {"weibo.zip"})
    assert {row["origin"].split(":")[0] for row in rows_of(tmp_path / "in")} == {"in/1", "in/2"}


def test_gbk_names_in_an_archive(read, write, write_zip):
    content = write_zip("a.zip", {"XXXX.csv": CSV}).read_bytes().replace(b"XXXX", "评论".encode("gbk"))
    assert zipfile.is_zipfile(path := write("a.zip", content))
    assert read(path).reading.path_shown == "a.zip/评论.csv"


def test_a_folder_passes_over_what_holds_no_sentences(write, tmp_path, caplog):
    write("weibo/users.csv", f"用户id,昵称,性别,粉丝数,简介\n1,某人,f,3,{C}\n")
    write("weibo/config.xml", "<config/>")
    write("weibo/使用说明.md", D)
    write("weibo/某人/1.csv", CSV)
    assert [row["text"] for row in rows_of(tmp_path / "weibo")] == [A, B]
    assert "users.csv is a table of user profiles" in caplog.text
    with pytest.raises(CaifengError, match="has no column 正文"):
        rows_of(tmp_path / "weibo", text_column="正文", format="csv")


@pytest.mark.parametrize("save", [pa.parquet.write_table, pa.feather.write_feather])
@pytest.mark.parametrize("key", ["replies", "more"])
def test_replies_nested_in_a_typed_table_are_rows(read, tmp_path, save, key):
    reply = {"content": "我也觉得很好看", "like": 30}
    rows = [{"content": "今天的晚霞真好看", "like": 12, key: [reply]}, {"content": "明天会下雨吗", "like": 3}]
    save(pa.Table.from_pylist(rows), tmp_path / "rows.bin")
    found = read(tmp_path / "rows.bin")
    assert found.liked == [("今天的晚霞真好看", 12), ("我也觉得很好看", 30), ("明天会下雨吗", 3)]
