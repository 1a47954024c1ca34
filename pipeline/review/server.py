"""Serve the review page to this machine alone, under a path that holds a secret token."""

import json
import secrets
import threading
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from caifeng import CaifengError
from caifeng.pipeline.export.manifest import read_manifest
from caifeng.pipeline.review.catalogue import Query
from caifeng.pipeline.review.decisions import Decision
from caifeng.pipeline.review.review import Review
from caifeng.pipeline.schema import column
from caifeng.pipeline.stages.funnel import value_counts
from caifeng.pipeline.storage.verdicts import Subject

DATA = Path(__file__).parent / "data"
FILES = {
    "": ("page.html", "text/html"),
    "style.css": ("style.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
PAGE_ROWS, BODY_BYTES = 30, 1_000_000
checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


@checked
def summary(review: Review, subject: Subject) -> dict[str, Any]:
    tables = review.catalogue.tables
    counts = {name: value_counts(column(tables[subject], name).drop_null()) for name in ("source", "reason")}
    return {
        "project": review.project.root.resolve().name,
        "kept": {name: rows["stage"].null_count for name, rows in tables.items()},
        "counts": {name: sorted(found.items(), key=lambda one: -one[1]) for name, found in counts.items()},
        "verdicts": _tally(review),
    }


@checked
def rows(review: Review, query: Query, offset: int = 0) -> dict[str, Any]:
    found, total = review.search(query, PAGE_ROWS, max(offset, 0))
    return {"rows": found, "total": total}


@checked
def decide(
    review: Review, id: str, subject: Subject, accepted: bool, text: str, context: str | None = None
) -> dict[str, Any]:
    before = review.reviewed
    review.decide([Decision(id, accepted, context, subject, text)])
    return {
        "row": review.row(id, subject),
        "verdicts": _tally(review),
        "changed": review.reviewed is not before,
    }


@checked
def undo(review: Review, id: str, subject: Subject) -> dict[str, Any]:
    review.undo(id, subject)
    return {"row": review.row(id, subject), "verdicts": _tally(review)}


@checked
def candidates(review: Review, id: str) -> list[dict[str, Any]]:
    return review.candidates(id)


@checked
def outlook(
    review: Review, subject: Subject, value: float | None, source: str | None
) -> dict[str, Any] | None:
    found = review.outlook(subject, value, source)
    return asdict(found) if found else None


@checked
def save(review: Review, subject: Subject, value: float, source: str | None) -> None:
    review.save_threshold(subject, value, source)


@checked
def export(review: Review) -> dict[str, int]:
    review.export()
    manifest = read_manifest(review.project.root) or {}
    return {key: manifest[key] for key in ("sentences", "pairs")}


def _tally(review: Review) -> dict[str, int]:
    accepted = sum(one.accepted for one in review.reviewed.verdicts)
    return {"accepted": accepted, "rejected": len(review.reviewed.verdicts) - accepted}


CALLS: dict[str, Any] = {
    call.__name__: call for call in (summary, rows, decide, undo, candidates, outlook, save, export)
}


class ReviewServer(ThreadingHTTPServer):
    """Open `url` in a browser, and call `serve_forever`. With port 0, a free one is taken."""

    def __init__(self, review: Review, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.review, self.one_at_a_time, self.token = review, threading.Lock(), secrets.token_urlsafe(24)
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def do_GET(self) -> None:
        if (name := self._admitted(FILES)) is not None:
            file, kind = FILES[name]
            self._send(HTTPStatus.OK, (DATA / file).read_bytes(), kind)

    def do_POST(self) -> None:
        if (name := self._admitted(CALLS)) is None or (arguments := self._arguments()) is None:
            return
        try:
            with self.server.one_at_a_time:
                result = CALLS[name](self.server.review, **arguments)
        except ValidationError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, "; ".join(one["msg"] for one in error.errors()))
        except (CaifengError, OSError) as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        else:
            self._send(HTTPStatus.OK, json.dumps(result).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged, since each path holds the token."""

    def _admitted(self, names: dict[str, Any]) -> str | None:
        """The name that is asked for. If the request is refused, it is answered here."""
        host, origin = self.headers["Host"], self.headers["Origin"]
        token, slash, name = self.path.removeprefix("/").partition("/")
        if host not in self.server.hosts or origin not in (None, f"http://{host}"):
            self._refuse(HTTPStatus.FORBIDDEN, "Only the review page itself may ask this server.")
        elif not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that `caifeng review` printed.")
        elif name not in names:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        else:
            return name
        return None

    def _arguments(self) -> dict[str, Any] | None:
        try:
            size = int(self.headers["Content-Length"])
            if self.headers.get_content_type() == "application/json" and 0 <= size <= BODY_BYTES:
                return dict(**json.loads(self.rfile.read(size)))
        except (ValueError, TypeError, RecursionError):
            pass
        self._refuse(HTTPStatus.BAD_REQUEST, f"Send a JSON object of at most {BODY_BYTES:,} bytes.")
        return None

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, json.dumps({"error": message}).encode())

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
