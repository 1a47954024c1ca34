"""A small site, written for the demo, and the sources that crawl it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from caifeng.crawlers.list_settings import Html, Json
from caifeng.crawlers.settings import SourceSettings

SITE = Path(__file__).parent / "data"


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve() -> Iterator[dict[str, SourceSettings]]:
    """Serve the site on a free port of 127.0.0.1, and give its sources by name."""
    # HTTPServer would look up this machine's name first, which can take half a minute on macOS.
    with ThreadingTCPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=SITE)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield _sources(f"http://127.0.0.1:{server.server_address[1]}")
        finally:
            server.shutdown()


def _sources(root: str) -> dict[str, SourceSettings]:
    return {
        "demo_comments": Html(
            url=(f"{root}/comments-1.html",),
            rows="li",
            text=("p",),
            likes=".likes",
            item="::attr(id)",
            title="h1",
            next="a[rel=next]",
            delay=0,
        ),
        "demo_sayings": Json(url=(f"{root}/sayings.json",), kind="saying", rows="sayings", delay=0),
        "demo_highlights": Html(
            url=(f"{root}/highlights.html",),
            kind="highlight",
            rows="blockquote",
            drop="footer",
            likes="footer",
            title="h1",
            delay=0,
        ),
    }
