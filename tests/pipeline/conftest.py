import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from caifeng.pipeline import Project

# The command, but it sends itself a signal just before a chosen rename, or removal, under a chosen folder.
SABOTAGED = """
import os, sys
from caifeng.__main__ import main

number, place, left = int(sys.argv.pop(1)), sys.argv.pop(1), [int(sys.argv.pop(1))]

def hook(event, args):
    if event in ("os.rename", "shutil.rmtree") and place in str(args[:2]):
        left[0] -= 1
        if left[0] == -1:
            os.kill(os.getpid(), number)

sys.addaudithook(hook)
main()
"""


@pytest.fixture(scope="session")
def signalled():
    """Run the command, which gets a signal at its `nth` change under `place`."""

    def run(number, place, nth, *args):
        command = [sys.executable, "-c", SABOTAGED, *map(str, [int(number), place, nth, *args])]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture(scope="session")
def any_context():
    """Settings under which nearly every sentence gets a pair."""
    return "[backtranslate]\nmin_score = 0\n"


@pytest.fixture
def configured(tmp_path):
    """The project `p`, opened with this text as its settings file."""

    def opened(text=""):
        (tmp_path / "p").mkdir(exist_ok=True)
        (tmp_path / "p/caifeng.toml").write_text(text, "utf-8")
        return Project(tmp_path / "p")

    return opened


@pytest.fixture(scope="session")
def dropped():
    """The rows that a stage of a project rejected."""
    return lambda project, stage: pq.read_table(project.root / "rejected" / stage).to_pylist()


@pytest.fixture(scope="session")
def manifest():
    return lambda project: json.loads((project.root / "export/manifest.json").read_bytes())
