import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and cases that lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared is absent")
    return folder


@pytest.fixture
def caifeng(tmp_path):
    """Run the command in a process of its own, in `tmp_path`, and check its exit status."""

    def run(*args, fails=False, **options):
        command = [sys.executable, "-m", "caifeng", *map(str, args)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", **options)
        assert bool(done.returncode) == fails, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


SENTENCES = [
    "今天的晚霞真的特别好看啊",
    "这部电影的结局我看了三遍才懂",
    "周末我只想在家好好休息一下",
    "我觉得还是家里做的饭菜最好吃",
    "手机不离手真的很影响睡眠啊",
    "小时候总觉得夏天永远不会结束",
    "这个游戏的剧情比前作好太多了",
    "心情不好的时候就该吃点甜的",
    "养猫虽然麻烦但是真的很幸福",
    "考完试以后最想做的事就是睡觉",
    "冬天早上起床真的太痛苦了啊",
    "读书的时候还是纸质书更有感觉",
]


@pytest.fixture(scope="session")
def sentences():
    """Distinct sentences that pass every curation stage."""
    return list(SENTENCES)


@pytest.fixture
def write_rows(tmp_path):
    """Write texts, or (text, likes) tuples, as a Parquet file in `tmp_path`."""

    def write(name, rows):
        texts, likes = zip(*((row, None) if isinstance(row, str) else row for row in rows), strict=True)
        pq.write_table(pa.table({"text": texts, "likes": pa.array(likes, pa.int64())}), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def exported():
    """The rows of a project's export, without the time of import."""

    def read(root, name="sentences"):
        return pq.read_table(Path(root, "export", name)).drop_columns("collected_at").to_pylist()

    return read


@pytest.fixture(scope="session")
def snapshot():
    """Each file under a folder, with its time of change."""
    return lambda root: {
        path: path.stat().st_mtime_ns for path in Path(root).rglob("[!.]*") if path.is_file()
    }
