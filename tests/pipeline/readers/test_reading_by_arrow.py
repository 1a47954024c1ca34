"""Arrow reads clean CSV and JSON Lines. Whatever it reads must be what the careful readers would give."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caifeng.pipeline.readers import delimited, files, grid
from caifeng.pipeline.readers.json_sheet import json_sheet
from caifeng.pipeline.readers.sheet import record_blocks

A = "今天的天气真的很不错"
CSV_LINES = [
    *(
        f"{A},1\n",
        f" {A},\r\n",
        f'"{A}\n""好"",",2\n',
        f'"{A}\r好",3\r',
        "\n",
        "\r\n",
        ",4\n",
        ",\n",
        f"{A}\n",
    ),
    *("text,likes\n", "合计,5\n", f'"{A},6\n', f'{A}",7\n', f"\ufeff{A},8\n", "```\n", f"{A},9,\n"),
]
JSON_LINES = [
    *(json.dumps({"text": A, "likes": likes}, ensure_ascii=False) for likes in (1, "2", None, 3.0, 2**70)),
    *('{"text": "2020-05-01", "likes": 1}', '{"text": "\\ud83d", "likes": 1}', "", "{oops", "7"),
    '{"text": "好", "likes": 1, "user": {"name": "甲"}}',
]


def flattened(blocks):
    rows, faults = [], []
    for block in blocks:
        rows += zip(block.lines.tolist(), *(column.to_pylist() for column in block.columns), strict=True)
        faults += block.faults
    return rows, sorted(faults)


def opened(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return files.File(folder / name, name, "utf-8")


@settings(max_examples=200)
@given(st.lists(st.sampled_from(CSV_LINES[:6] * 3 + CSV_LINES), max_size=12), st.integers(20, 300))
def test_csv(tmp_path_factory, lines, piece_bytes):
    content = "text,likes\n" + f"{A},1\n" * 12 + "".join(lines)
    file = opened(tmp_path_factory.getbasetemp(), "same.csv", content)
    header = grid.find_header("", delimited.split_rows("", file.lines(), ","), ())
    careful = record_blocks(
        "", grid.records_under(header, delimited.split_rows("", file.lines(), ",")), [0, 1]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PIECE_BYTES", piece_bytes)
        assert flattened(delimited.delimited_sheet(file, ",", ()).read([0, 1])) == flattened(careful)


@settings(max_examples=100)
@given(st.lists(st.sampled_from(JSON_LINES[:1] * 9 + JSON_LINES), max_size=8), st.integers(20, 300))
def test_json_lines(tmp_path_factory, lines, piece_bytes):
    file = opened(tmp_path_factory.getbasetemp(), "same.jsonl", "\n".join([JSON_LINES[0], *lines]))
    sheet = json_sheet(file, (), (), lines=True)
    rows, faults = flattened(sheet.read([0, 1], [0]))  # with a kept column, Arrow is not used
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PIECE_BYTES", piece_bytes)
        assert flattened(sheet.read([0, 1])) == ([row[:3] for row in rows], faults)


def test_lines_that_each_open_a_quote_are_a_row_each():
    rows = delimited.split_rows("", ['a",",1\n'] * 30_000, ",")
    assert [line for line, _ in rows] == list(range(1, 30_001))
