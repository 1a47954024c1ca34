import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.triggers.interval import IntervalTrigger

from caifeng import CaifengError
from caifeng.pipeline import schedule
from caifeng.pipeline.crawl import source_status
from caifeng.pipeline.crawl.folder import SourceFolder

SAYING = "饭要一口一口吃，路要一步一步走。"


@pytest.fixture
def project(site, configure):
    """A source that fires once a year, half a year from now, and has missed several firings."""
    site.pages["/"] = [SAYING]
    cron = f"0 3 1 {(datetime.now().month + 5) % 12 + 1} *"
    table = {"spider": "json", "url": site.url, "rows": "@", "kind": "saying"}
    project = configure(list=table | {"schedule": cron, "timezone": "Asia/Shanghai"})
    with project.store.locked():
        SourceFolder(project.root, "list").write_served_until(datetime.now(UTC) - timedelta(days=1000))
    return project


@contextmanager
def scheduler(project):
    """`caifeng schedule`, which must stop cleanly at SIGTERM. Gives a function that waits for a line."""
    command = [sys.executable, "-m", "caifeng", "schedule", "--skip", "backtranslate"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, encoding="utf-8") as process:
        watchdog = threading.Timer(180, process.kill)
        watchdog.start()

        def read_until(words):
            said = ""
            while words not in said:
                said += (line := process.stderr.readline())
                assert line, said
            return said

        try:
            yield read_until
        finally:
            process.send_signal(signal.SIGTERM)
            rest = process.stderr.read()
            watchdog.cancel()
    assert (process.returncode, "Traceback" in rest) == (0, False)


def test_missed_firings_are_made_up_once(site, project, caifeng):
    with scheduler(project) as read_until:
        assert "list: 1 pages, 1 new rows" in read_until("the export is up to date")
        assert "already running" in caifeng("schedule", fails=True).stderr
    assert list((project.root / "export/sentences").glob("*.parquet"))
    with scheduler(project) as read_until:
        assert "missed" not in read_until("next firing")
    [status] = source_status(project)
    assert [(each["rows"], each["failure"]) for each in status["history"]] == [(1, None)]
    assert status["next_firing"].endswith("-01T03:00:00+08:00")
    assert site.take_paths() == ["/"]


def test_a_firing_waits_for_the_lock_and_sigterm_keeps_its_rows(site, project, configure):
    asked, released = threading.Event(), threading.Event()
    site.pages["/?2"] = lambda request: asked.set() or (released.wait(60) and None)
    site.pages["/"] = {"rows": [SAYING], "next": "?2"}
    project = configure(list=project.settings.sources["list"] | {"rows": "rows", "next": "next"})
    with scheduler(project) as read_until:
        with project.store.locked():
            read_until("waiting for another")
            assert not site.requests
        assert asked.wait(60)
        deadline = time.monotonic() + 60
        while SAYING.encode() not in SourceFolder(project.root, "list").spool.read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.05)
    released.set()
    [crawl] = source_status(project)[0]["history"]
    assert (crawl["rows"], "interrupted" in crawl["failure"]) == (1, True)
    assert SourceFolder(project.root, "list").served_until().year < datetime.now().year - 1  # still owed


def test_firings_go_on_after_failures_and_never_overlap(site, project, monkeypatch):
    def update(self, skip):
        events.append("update")
        if events.count("update") == 3:
            raise KeyboardInterrupt
        raise CaifengError("nothing was kept") if events.count("update") == 1 else OSError(28, "disk full")

    events = []
    site.pages["/"] = lambda request: events.append("crawl") or (403, "")
    monkeypatch.setattr(schedule, "cron_trigger", lambda *args: IntervalTrigger(seconds=0.1))
    monkeypatch.setattr(schedule.Project, "update", update)
    with pytest.raises(KeyboardInterrupt):
        schedule.follow_schedule(project, print)
    assert events == ["crawl", "update"] * 3
    first = source_status(project)[0]["history"][0]
    assert ("403" in first["failure"], first["export_failure"]) == (True, "nothing was kept")
