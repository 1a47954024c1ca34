"""The server's guards, and the page in a real browser."""

import http.client
import json
import os
import select
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from caifeng.pipeline import Review

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    # The second name stands for a foreign site whose address has been pointed at this machine.
    "--host-resolver-rules=MAP foreign.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--no-proxy-server", "--window-size=1280,860"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
HOSTILE = "\"'></bdi><img src=x onerror=f()><script>f()</script>&lt;"
VERDICT = {"id": "1-2", "subject": "sentence", "accepted": False, "text": ""}


def ask(url, body=None, **headers):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        headers = {"Content-Type": "application/json"} | headers
        connection.request("POST" if body else "GET", address.path, body and json.dumps(body), headers)
        return connection.getresponse()


def test_only_the_page_itself_is_answered(review, serve):
    server = serve(review)
    assert server.server_address[0] == "127.0.0.1"
    assert "default-src 'none'" in ask(server.url).headers["Content-Security-Policy"]
    for url, body, headers, status in [
        (server.url.replace(server.token, "guess"), None, {}, 403),
        (server.url.replace(server.token, "guess") + "decide", VERDICT, {}, 403),
        (server.url, None, {"Host": f"foreign.test:{server.server_port}"}, 403),
        (server.url + "decide", VERDICT, {"Origin": "http://foreign.test"}, 403),
        (server.url + "decide", VERDICT, {"Origin": "null"}, 403),
        (server.url + "decide", VERDICT, {"Content-Type": "text/plain"}, 400),
        (server.url + "decide", VERDICT | {"subject": "row"}, {}, 400),
        (server.url + "decide", [1], {}, 400),
        (server.url + "decide", VERDICT | {"text": "另一句话"}, {}, 409),
        (server.url + "../server.py", None, {}, 404),
    ]:
        assert ask(url, body, **headers).status == status, (url, body, headers)
    assert not review.reviewed.verdicts


def test_a_killed_server_loses_no_verdict(project):
    command = [sys.executable, "-m", "caifeng", "review", "-p", project.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert ask(server.stdout.readline().strip() + "decide", VERDICT).status == 200
        finally:
            server.kill()
    assert [
        row["id"] for row in Review(project).rows(subject="sentence", fate="any", verdict="rejected")
    ] == ["1-2"]


class Browser:
    """Drives one tab through Chromium's DevTools pipe."""

    def __init__(self, process):
        self.process, self.unread, self.events, self.session = process, b"", [], {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Network.enable")

    def send(self, method, **params):
        self.process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0"
        )
        while True:
            while b"\0" not in self.unread:
                assert select.select([self.process.stdout], [], [], 120)[0], f"no answer to {method}"
                more = self.process.stdout.read(1 << 20)
                assert more, "the browser has ended"
                self.unread += more
            line, self.unread = self.unread.split(b"\0", 1)
            if "id" in (message := json.loads(line)):
                return message.get("result", {})
            self.events.append(message)

    def run(self, script):
        return (
            self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
            .get("result", {})
            .get("value")
        )

    def wait(self, selector, text=""):
        deadline = time.monotonic() + 60
        while not self.run(
            f"document.querySelector({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"
        ):
            assert time.monotonic() < deadline, (selector, text, self.run("document.body.innerText"))
            time.sleep(0.05)

    def press(self, *keys):
        for key in keys:
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def choose(self, name, value, event="change"):
        field = f"document.getElementById('{name}')"
        self.run(f"{field}.value = {json.dumps(value)}; {field}.dispatchEvent(new Event('{event}'))")

    def click(self, name):
        self.run(f"document.getElementById('{name}').click()")


@contextmanager
def opened_browser(profile):
    command = [
        "sh",
        "-c",
        'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
        "sh",
        CHROMIUM,
        *FLAGS,
        f"--user-data-dir={profile}",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.mark.skipif(not CHROMIUM or os.name == "nt", reason="no chromium on PATH")
def test_a_review_in_the_browser(project, review, paired, serve, write_rows, exported, tmp_path):
    project.import_files([write_rows("h.parquet", [(HOSTILE, 0)])], {"source": HOSTILE})
    first, second, third, fourth = (row["id"] for row in review.rows(4))
    other = review.candidates(fourth)[1]["context"]
    server = serve(review)
    with opened_browser(tmp_path / "profile") as page:
        page.send("Page.navigate", url=server.url)
        page.wait(".current", f"#{first}")
        page.press("r", "u", "a", "r", "e")
        page.wait(".editor")
        page.run("document.querySelector('.editor').select()")
        page.send("Input.insertText", text=HOSTILE)
        page.press("Enter")
        page.wait(".current", f"#{fourth}")
        page.press("c", "2")
        page.wait("#tally", "3 accepted · 1 rejected")
        page.wait("#rows", HOSTILE)
        page.wait("#interval", "1 of 4")

        page.click("sentence")
        page.wait("#source", HOSTILE)
        page.choose("reason", "too_short")
        page.wait(".current", "我也好想去海边")
        page.press("a")
        page.wait("#tally", "4 accepted")
        page.choose("fate", "any")
        page.choose("search", "onerror", "input")
        page.wait(".current .said", HOSTILE)
        page.wait("#setting", "quality.threshold")
        page.choose("slider", 0.005, "input")
        page.wait("#save", "Save 0.005")
        page.click("save")
        page.wait("#message", "Saved")
        page.click("export")
        page.wait("#message", "Exported")
        assert page.run("document.querySelectorAll('img, script:not([src])').length") == 0
        asked = [
            one["params"]["request"]["url"]
            for one in page.events
            if one["method"] == "Network.requestWillBeSent"
        ]
        assert all(url.startswith((server.url, "data:")) for url in asked)

        page.send("Page.navigate", url=server.url.replace("127.0.0.1", "foreign.test"))
        page.wait("body", "Only the review page itself")

    pairs = {row["id"]: row["context"] for row in exported(project.root, "pairs")}
    assert (first in pairs, second in pairs, pairs[third], pairs[fourth]) == (True, False, HOSTILE, other)
    assert "1-14" in [row["id"] for row in exported(project.root)]
    assert "threshold = 0.005" in (project.root / "caifeng.toml").read_text("utf-8")
