import io
import sqlite3
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
import pytest

from caifeng.pipeline.readers import ReadOptions, open_inputs
from caifeng.pipeline.schema import BROKEN, ROW


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def write_zip(write):
    def write_zip(name, members):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for member, text in members.items():
                archive.writestr(member, text)
        return write(name, content.getvalue())

    return write_zip


@pytest.fixture
def write_database(tmp_path):
    def write_database(name, script):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(script)
        return tmp_path / name

    return write_database


@pytest.fixture
def read():
    """Read one file to its end."""

    def read(path, **options):
        (reading,) = open_inputs([path], ReadOptions(**options))
        chunks = list(reading.chunks)
        rows = pa.concat_tables([chunk.rows for chunk in chunks] or [ROW.empty_table()])
        broken = pa.concat_tables([BROKEN.empty_table(), *(chunk.broken for chunk in chunks)])
        return SimpleNamespace(
            reading=reading,
            chunks=chunks,
            rows=rows,
            broken=broken,
            texts=rows["text"].to_pylist(),
            liked=[(row["text"], row["likes"]) for row in rows.to_pylist()],
            aside=[(row["origin"], row["reason"]) for row in broken.to_pylist()],
        )

    return read
