import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# The cap is on what the process may allocate beyond its libraries.
READ = """
import re, resource, sys
from pathlib import Path
from caifeng import CaifengError
from caifeng.pipeline.readers import ReadOptions, open_inputs
cap = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 + 1_000_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
try:
    print(sum(len(c.rows) for r in open_inputs([Path(sys.argv[1])], ReadOptions()) for c in r.chunks))
except CaifengError as error:
    print(error)
"""
MB = b"a" * 1_000_000


def repeat(head, piece, times, tail=b""):
    def make(path):
        with gzip.open(path, "wb", 4) if path.suffix == ".gz" else path.open("wb") as file:
            file.writelines([head, *[piece] * times, tail])

    return make


def archive(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed, packed.open("a.txt", "w") as file:
        file.writelines([MB] * 300)


def parquet(value, rows):
    def make(path):
        column = pa.DictionaryArray.from_arrays([0] + [1] * rows, ["短句", value()])
        pq.write_table(
            pa.table({"text": column}), path, compression="zstd", store_schema=False, write_statistics=False
        )

    return make


def workbook(cells, times, string=b""):
    def make(path):
        openpyxl.Workbook().save(empty := path.with_name("empty.xlsx"))
        sheet, strings = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
        with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            for name in set(old.namelist()) - {sheet, strings}:
                new.writestr(name, old.read(name))
            new.writestr(strings, b"<sst><si><t>%s</t></si></sst>" % string)
            with new.open(sheet, "w") as file:
                file.write(b"<worksheet><sheetData>")
                for row in range(1, times + 1):
                    file.write(b"<row>%s</row>" % cells.replace(b"#", b"%d" % row))
                file.write(b"</sheetData></worksheet>")

    return make


CASES = {
    "cell.csv": (repeat(b'text,likes\n"', MB, 2, b'",1\n'), "cell.csv:2 has a cell over the limit"),
    "line.txt": (repeat(b"", MB, 40), "characters in a line"),
    "cell.json": (repeat(b'[{"text": "', MB, 40, b'"}]'), "cell over the limit"),
    "deep.json": (repeat(b"", b"[" * 1000, 1000), "100 levels"),
    "deep.jsonl": (repeat(b'{"text": "a"}\n', b'{"a":', 101, b"1" + b"}" * 101), "100 levels"),
    "bomb.txt.gz": (repeat(b"", MB, 300), "unpacks to over 256 MB"),
    "bomb.zip": (archive, "unpacks to over 256 MB"),
    "cell.parquet": (parquet(lambda: "a" * 5_000_000, 5_000), "cell.parquet:2 has a cell over the limit"),
    "shared.parquet": (parquet(lambda: "a" * 500_000, 60_000), "unpacks to over 256 MB"),
    "bomb.xlsx": (workbook(b'<c r="A#" t="str"><v>%s</v></c>' % MB, 300), "unpacks to over 256 MB"),
    "shared.xlsx": (workbook(b'<c r="A#" t="s"><v>0</v></c>', 20_000, MB), "unpacks to over 256 MB"),
    "sparse.xlsx": (
        workbook(b'<c r="A1"><v>1</v></c><c r="XFD1048576"><v>1</v></c>', 1),
        "cells, over the limit",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("name", CASES)
def test_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name):
    make, message = CASES[name]
    make(tmp_path / name)
    done = subprocess.run([sys.executable, "-c", READ, tmp_path / name], capture_output=True, text=True)
    assert message in done.stdout, done.stderr


def test_a_cell_at_the_limit_is_read(read, write):
    text = "字" * 1_000_000
    assert read(write("a.csv", f'text,likes\n"{text}",1\n')).texts == [text]
