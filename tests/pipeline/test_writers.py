import csv
from datetime import UTC, date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caifeng import CaifengError
from caifeng.pipeline import Project, ReadOptions, Settings
from caifeng.pipeline.progress import Progress
from caifeng.pipeline.readers.own_files import guarded, unguarded
from caifeng.pipeline.standalone import stage_files
from caifeng.pipeline.writers import XLSX_ROWS, OutputFile

FORMATS = ["parquet", "jsonl", "csv", "xlsx"]
MISREAD = [
    "=1+1",
    "+86",
    "-_-",
    "@人",
    "＝1",
    "\t=1",
    " 空格",
    "007",
    "1-2",
    "3/4",
    "1e5",
    "3月5日",
    "TRUE",
    "#N/A",
    "Jan-5",
]
AWKWARD = [
    *MISREAD,
    "'=1",
    "'好",
    "好;=1",
    '引"号,逗号',
    "两\n行",
    "回\r\n车\r",
    "\x01\x00控",
    "_x000D_",
    "😀\u2028好",
    "null",
]
KEPT = {
    "topic": ["007", None],
    "content": ["另一段话", "=2"],
    "big": [2**62 + 1, -3],
    "ratio": [0.1 + 0.2, None],
    "flag": [True, False],
    "day": [date(2020, 1, 2), None],
    "at": [datetime(2020, 1, 2, 3, 4, 5, 6, UTC), None],
    "2020": [1, 2],
}


@pytest.fixture
def alone(tmp_path):
    """Run a stage, by default one that keeps every row, on files in `tmp_path`."""

    def run(files, output, rejects=None, stage="likes", **options):
        paths = [tmp_path / name for name in files.split()]
        rejects = rejects and tmp_path / rejects
        stage_files(stage, paths, tmp_path / output, rejects, Settings(), ReadOptions(**options), Progress())
        return tmp_path / output

    return run


@pytest.fixture
def awkward(tmp_path, alone):
    size = len(AWKWARD)
    columns = {name: (cells * size)[:size] for name, cells in KEPT.items()}
    times = pa.array([1_600_000_000_123] * size, pa.timestamp("ms", "UTC"))
    pq.write_table(pa.table({"text": AWKWARD, "likes": [50] * size} | columns), tmp_path / "in.parquet")
    rows = pq.read_table(alone("in.parquet", "a.parquet", text_column="text", keep_columns=list(KEPT)))
    scores = pa.array([1 / (at + 3) for at in range(size)], pa.float32())
    for name, cells in (("collected_at", times), ("toxicity", scores)):
        rows = rows.set_column(rows.column_names.index(name), name, cells)
    pq.write_table(rows, tmp_path / "a.parquet")
    assert rows["text"].to_pylist() == AWKWARD
    return rows


@pytest.mark.parametrize("form", FORMATS)
def test_the_next_stage_reads_every_cell_back_with_its_type(awkward, alone, form):
    alone("a.parquet", f"b.{form}")
    back = pq.read_table(alone(f"b.{form}", "c.parquet"))
    assert back.to_pylist() == awkward.to_pylist()
    assert back.schema == awkward.schema


def test_a_workbook_has_texts_and_numbers_only(awkward, alone):
    header, *lines = openpyxl.load_workbook(alone("a.parquet", "b.xlsx")).active.iter_rows()
    cells = dict(zip((cell.value for cell in header), zip(*lines, strict=True), strict=True))
    assert {cell.data_type for cell in cells["text"] + cells["id"]} == {"s"}
    assert [cell.value for cell in cells["text"][: len(MISREAD)]] == MISREAD
    assert [cells[name][0].value for name in ("id", "likes", "big")] == ["1-1", 50, str(2**62 + 1)]


def test_csv_guards_what_a_spreadsheet_would_misread_and_no_more(awkward, alone):
    path = alone("a.parquet", "b.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = [row["text"] for row in rows]
    assert texts[: len(MISREAD) + 4] == [
        *(f"'{text}" for text in MISREAD),
        "''=1",
        "'好",
        "好;'=1",
        '引"号,逗号',
    ]
    assert [rows[0][name] for name in ("id", "likes", "big")] == ["'1-1", "50", f"'{2**62 + 1}"]
    assert rows[1]["big"] == "-3"


@given(st.lists(st.text("';=-\n\r \"1e好#", max_size=7), min_size=1))
def test_guarding_can_be_undone(texts):
    assert unguarded(guarded(pa.chunked_array([texts]))).to_pylist() == texts


@pytest.mark.parametrize("form", FORMATS)
def test_files_with_different_kept_columns_lose_none(tmp_path, alone, sentences, form):
    for name, text in (("topic", sentences[0]), ("mood", sentences[1])):
        pq.write_table(
            pa.table({"text": [text, "短"], name: ["a", "b"], "user": ["小鹿"] * 2}), tmp_path / "in.parquet"
        )
        alone("in.parquet", f"{name}.{form}", keep_columns=[name])
    alone(f"topic.{form} mood.{form}", f"kept.{form}", f"dropped.{form}", stage="length")
    for name, cell in (("kept", "a"), ("dropped", "b")):
        rows = pq.read_table(alone(f"{name}.{form}", "out.parquet"))
        assert rows.select(["topic", "mood"]).to_pydict() == {"topic": [cell, None], "mood": [None, cell]}
        assert "user" not in rows.column_names


def test_a_column_added_to_an_output_is_not_kept_unless_named(awkward, alone, tmp_path, exported):
    edited = awkward.append_column("user", pa.repeat("小鹿", len(awkward))).drop_columns("flag")
    pq.write_table(edited, tmp_path / "edited.parquet")
    assert set(pq.read_schema(alone("edited.parquet", "b.parquet")).names) == {*awkward.column_names} - {
        "flag"
    }
    assert {"user", "topic"} < {
        *pq.read_schema(alone("edited.parquet", "b.parquet", keep_columns=["user"])).names
    }
    Project(tmp_path / "p").run(
        [tmp_path / "edited.parquet"], skip=["clean", "length", "toxicity", "quality", "backtranslate"]
    )
    assert exported(tmp_path / "p")[0].keys() & {"topic", "user", "kept_columns"} == {"topic"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (pa.table({"likes": pa.nulls(XLSX_ROWS + 1, pa.int8())}), "more rows than the 1,048,575"),
        (pa.table({"text": ["😀" * 16_384]}), "a longer text than the 32,767"),
    ],
)
def test_what_a_workbook_cannot_hold_is_refused(tmp_path, rows, cause):
    with (
        OutputFile(tmp_path / "a.xlsx") as file,
        pytest.raises(CaifengError, match=f"{cause}.*End its name in .csv"),
    ):
        file.add(rows)


def test_an_unknown_format_is_refused_before_reading(alone):
    with pytest.raises(CaifengError, match=r"End it in \.parquet, \.jsonl, \.csv, \.xlsx"):
        alone("missing.csv", "a.parquet", "b.txt")
