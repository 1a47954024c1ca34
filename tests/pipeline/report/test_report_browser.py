"""The page in a real browser, with hostile text in every field that a user controls."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caifeng.pipeline import Project
from caifeng.pipeline.export.exporter import Exporter
from caifeng.pipeline.report import write_report
from caifeng.pipeline.schema import BROKEN, ROW, Chunk, make_table

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The report runs no script, so a page around it does the looking, at the width of a phone.
OBSERVER = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><pre></pre>
<iframe src="report.html" width="360" height="700" onload="
  const page = this.contentDocument, all = [...page.querySelectorAll('*')], root = page.documentElement;
  for (const fold of page.querySelectorAll('details')) fold.open = true;
  document.querySelector('pre').textContent = JSON.stringify({
    tags: all.map(node => node.localName),
    attributes: all.flatMap(node => node.getAttributeNames()),
    title: page.title,
    sections: Object.fromEntries([...page.querySelectorAll('section')].map(s => [s.id, s.textContent])),
    overflow: root.scrollWidth - root.clientWidth,
    styled: getComputedStyle(page.querySelector('.figures')).display,
  })"></iframe>"""


def hostile(field):
    return f"\"'></bdi></title><img src=x onerror=alert(1)><script>f()</script>{{0}}&lt;{field}"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "<img src=x onerror=alert(1)>")
    endings = ["春眠不觉晓处处闻啼鸟", "白日依山尽黄河入海流", "床前明月光疑是地上霜", "红豆生南国春来发几枝"]
    texts = [hostile("twin"), hostile("twin") + "!", hostile("likes") + "W" * 400]
    texts += [f"一起来看<img>流星雨吧{ending}" for ending in endings]
    fields = {"source": hostile("source") + "W" * 200, "origin": hostile("origin"), "kind": "comment"}
    rows = make_table(ROW, len(texts), text=texts, likes=[99, 50, 0, 20, 20, 20, 20], **fields)
    broken = make_table(
        BROKEN, 1, text=hostile("broken"), reason="ragged", detail=hostile("detail"), **fields
    )
    project.store.add_batch(fields["source"], [Chunk(rows, broken)], "digest")
    return project


@pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
def test_hostile_text_stays_text(project, tmp_path):
    skip = ["clean", "length", "toxicity", "quality", "backtranslate"]
    funnel = project.update(skip)
    (project.root / "export" / "pairs").mkdir(exist_ok=True)
    pair = {"context": [hostile("context")], "response": [hostile("response")], "score": [0.5]}
    pq.write_table(pa.table(pair), project.root / "export" / "pairs" / "train.parquet")
    with (project.root / "runs.jsonl").open("a") as log:
        print(json.dumps({"at": "<img src=x>", "raw": 9, "sentences": 9, "pairs": 1}), file=log)
    write_report(plan := project.plan(skip), funnel, Exporter(plan).signature)
    (project.root / "observer.html").write_text(OBSERVER)

    seen, asked = observe(project.root, tmp_path / "profile")

    assert asked == ["/observer.html", "/report.html"]
    assert not {"img", "script"} & {*seen["tags"]}
    assert not [name for name in seen["attributes"] if name == "src" or re.match("on", name)]
    assert seen["title"].startswith(project.root.name)
    for section, texts in {
        "sources": [hostile("source")],
        "reasons": map(hostile, ["broken", "detail", "origin", "likes", "twin"]),
        "duplicates": [hostile("twin") + "!"],
        "phrases": ["一起来看<img>流星雨吧"],
        "pairs": map(hostile, ["context", "response"]),
        "growth": ["<img src=x>"],
    }.items():
        assert all(text in seen["sections"][section] for text in texts), section
    assert (seen["styled"], seen["overflow"]) == ("grid", 0)


def observe(folder, profile):
    """What the observer saw, and every path that the browser asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/observer.html"
        command = [CHROMIUM, *FLAGS, f"--user-data-dir={profile}", "--dump-dom", url]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", done.stdout)[1])), asked
