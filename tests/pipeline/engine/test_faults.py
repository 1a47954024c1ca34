"""Real processes meet kills, full disks, damage and each other."""

import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng import CaifengError
from caifeng.atomic import draft_of
from caifeng.models.inference.dialogue_model import DialogueModel
from caifeng.pipeline import Project
from caifeng.pipeline.stages import tasks

SETTINGS = "[export]\nshard_rows = 5\n[backtranslate]\nmin_score = 0\ncandidates = 2"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, sentences):
    """A folder with two files, and in `p` a project that ran them undisturbed."""
    folder = tmp_path_factory.mktemp("unbroken")
    for name, texts in (("a", sentences[:8]), ("b", [*sentences[6:], "转发微博"])):
        pq.write_table(pa.table({"text": texts}), folder / f"{name}.parquet")
    fresh(folder / "p").run(files_of(folder))
    return folder


def fresh(root):
    root.mkdir()
    (root / "caifeng.toml").write_text(SETTINGS)
    return Project(root)


def files_of(folder):
    return [folder / "a.parquet", folder / "b.parquet"]


@pytest.fixture
def recovers(unbroken, exported):
    def check(root):
        assert not Project(root).run(files_of(unbroken)).failures
        for name in ("sentences", "pairs"):
            assert exported(root, name) == exported(unbroken / "p", name)
        assert not [*root.rglob("*.tmp"), *root.glob(".scratch")]

    return check


def assert_export_is_whole(root):
    if (root / "export").exists():
        manifest = json.loads((root / "export/manifest.json").read_bytes())
        assert len(pq.read_table(root / "export/sentences")) == manifest["sentences"]


PLACES = [
    ("_batch.json", 1),
    ("raw/", 1),
    ("store.json", 1),
    *((f"stages/{stage}", 1) for stage in ("likes", "clean", "length", "quality", "dedup", "backtranslate")),
    ("cache/contexts", 0),
    ("new/sentences", 1),
    ("runs.jsonl", 0),
]


@pytest.mark.parametrize(
    ("number", "place", "nth"),
    [*((signal.SIGKILL, *at) for at in PLACES), (signal.SIGINT, "stages/clean", 0)],
)
def test_a_signal_in_any_step_loses_nothing(tmp_path, unbroken, recovers, signalled, number, place, nth):
    fresh(tmp_path / "p")
    done = signalled(number, place, nth, "run", *files_of(unbroken), "-p", tmp_path / "p")
    assert done.returncode == (130 if number == signal.SIGINT else -number)
    assert "Traceback" not in done.stderr
    assert_export_is_whole(tmp_path / "p")
    recovers(tmp_path / "p")


def test_half_written_contexts_are_cleared_away(tmp_path, recovers):
    """The next run may group its sentences otherwise, and so never write that file again."""
    fresh(tmp_path / "p")
    recovers(tmp_path / "p")
    saved = next((tmp_path / "p").glob("cache/contexts/*/*.parquet"))
    draft_of(saved).write_bytes(saved.read_bytes()[:100])
    recovers(tmp_path / "p")


def test_kills_at_random_moments_lose_nothing(tmp_path, unbroken, recovers):
    fresh(root := tmp_path / "p")
    chance = random.Random(0)
    for _ in range(6):
        known = len(list(root.rglob("*.parquet")))
        command = [sys.executable, "-m", "caifeng", "run", *files_of(unbroken), "-p", root]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            deadline = time.monotonic() + 120
            while process.poll() is None and len(list(root.glob("[rs]*/*/*.parquet"))) <= known:
                assert time.monotonic() < deadline
                time.sleep(0.002)
            time.sleep(chance.random() * 0.05)
            process.kill()
        assert_export_is_whole(root)
    recovers(root)


def test_generation_carries_on_where_it_stopped(tmp_path, unbroken, recovers, monkeypatch):
    written, write = [], DialogueModel.write

    def stopping(model, direction, texts, *rest):
        if len(written) == 6 and stop:
            raise KeyboardInterrupt
        written.extend(texts)
        return write(model, direction, texts, *rest)

    monkeypatch.setattr(tasks, "SAVED_TOGETHER", 3)
    monkeypatch.setattr(DialogueModel, "write", stopping)
    monkeypatch.setattr("caifeng.pipeline.threads.default_workers", lambda: 1)
    stop = True
    with pytest.raises(KeyboardInterrupt):
        fresh(tmp_path / "p").run(files_of(unbroken))
    stop = False
    recovers(tmp_path / "p")
    assert len(written) == len(set(written)) == 12


@pytest.mark.parametrize("limit", [1000, 3300])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, unbroken, recovers, caifeng, limit):
    fresh(tmp_path / "p")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = caifeng("run", *files_of(unbroken), "-p", "p", fails=True, preexec_fn=fill)
    assert done.stderr.splitlines()[-1].startswith("error: p/")
    assert "File too large" in done.stderr
    recovers(tmp_path / "p")


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 8] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [flip_a_byte, lambda path: path.unlink()])
@pytest.mark.parametrize(
    "place", ["stages/clean", "rejected/dedup", "cache/*/*", "export/sentences", "stages/*"]
)
def test_a_harmed_derived_part_is_rebuilt(tmp_path, unbroken, recovers, place, harm):
    root = shutil.copytree(unbroken / "p", tmp_path / "p")
    for path in sorted(root.glob(f"{place}/*.parquet"))[::2]:
        harm(path)
    recovers(root)
    for side in ("stages", "rejected"):
        for stage in (unbroken / "p" / side).iterdir():
            assert pq.read_table(root / side / stage.name) == pq.read_table(stage)


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("2/0*", flip_a_byte),
        ("2/0*", lambda path: path.unlink()),
        ("2/_batch.json", lambda path: path.write_text("{")),
        ("2", shutil.rmtree),
    ],
)
def test_a_harmed_raw_part_is_named_and_can_be_given_up(tmp_path, unbroken, exported, pattern, harm):
    project = Project(shutil.copytree(unbroken / "p", tmp_path / "p"))
    harm(next(project.root.glob(f"raw/00000{pattern}")))
    with pytest.raises(CaifengError, match=r"raw/000002/\S+ is damaged or missing.*forget --batch 2"):
        project.update()
    project.forget(batches=[2])
    assert len(exported(project.root)) == 8


def test_a_second_run_is_refused_while_one_holds_the_project(tmp_path, unbroken, caifeng):
    project = Project(shutil.copytree(unbroken / "p", tmp_path / "p"))
    with project.store.locked():
        assert "in use by another caifeng" in caifeng("run", "-p", "p", fails=True).stderr
        assert "up to date" in caifeng("status", "-p", "p").stdout


def test_a_newer_format_is_refused(tmp_path, unbroken, caifeng, snapshot):
    root = shutil.copytree(unbroken / "p", tmp_path / "p")
    (root / "store.json").write_text('{"format": 99}')
    before = snapshot(root)
    assert "format 99" in caifeng("run", "-p", "p", fails=True).stderr
    assert snapshot(root) == before
