import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from caifeng.models.llm import client


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.bodies.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        if not (answer := self.server.answer(body)):
            return  # the connection drops
        status, content, *headers = answer
        self.send_response(status)
        self.send_header("content-type", "text/html" if isinstance(content, str) else "application/json")
        for header in headers:
            self.send_header(*header)
        self.send_header("location", "/elsewhere")
        self.end_headers()
        if isinstance(content, Iterator):
            self.wfile.writelines(content)
        else:
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_server(monkeypatch):
    """It records each request, and sends what its `answer` gives for the body."""
    for name in ("CAIFENG_API_KEY", "CAIFENG_JUDGE_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(client, "FIRST_RATE_LIMIT_PAUSE", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.bodies, mock.headers, mock.answer = [], [], None
        mock.handle_error = lambda *_: None  # the client hangs up on late answers
        mock.url = f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        yield mock
        mock.shutdown()
