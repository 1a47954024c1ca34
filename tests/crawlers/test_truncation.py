import gzip
import zlib

import pytest
from scrapy import Request
from scrapy.http import Response

from caifeng.crawlers.faults import CutOff
from caifeng.crawlers.truncation import CompressionCheck, EndCheck

TEXTS = [f"第{number}句话说到这里才算完" for number in range(200)]
PAGE = f"<html><body><ul><li>{'</li><li>'.join(TEXTS)}</li></ul></body></html>".encode()
UNSIZED = {"Content-Length": None, "Content-Type": "text/html; charset=utf-8"}
PACKED = gzip.compress(PAGE)
URL = "http://127.0.0.1/"


@pytest.mark.parametrize(
    ("cut", "resets"),
    [
        ((200, PAGE[:3001], UNSIZED), True),
        ((200, PACKED[:-200], {"Content-Encoding": "gzip"}), False),
        ((200, PAGE[:3001], {"Content-Length": len(PAGE)}), False),
    ],
    ids=["reset", "gzip", "length"],
)
def test_a_cut_page_gives_no_row_and_is_asked_for_again(site, crawl, cut, resets):
    site.resets = resets
    site.pages = {"/cut": cut}
    site.in_turn("/mended", cut, (200, PAGE, UNSIZED))
    done = crawl(spider="html", url=site.url + "/{id}", ids=["cut", "mended"], rows="li", retries=1)
    assert "/cut: cut off after 2 tries" in done.failure
    assert (done.texts, done.errors) == (TEXTS, 1)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", PACKED),
        ("GZIP", PACKED + PACKED),
        ("deflate", zlib.compress(PAGE)),
        ("deflate", zlib.compress(PAGE, wbits=-15)),
    ],
    ids=["gzip", "two members", "deflate", "raw deflate"],
)
def test_a_compressed_body_must_reach_its_end(encoding, body):
    def check(body):
        response = Response(URL, body=body, headers={"Content-Encoding": encoding}, flags=["partial"])
        return CompressionCheck(1 << 20).process_response(Request(URL), response)

    assert check(body).flags == check(body + b"\n<!-- cached -->").flags == []
    for size in (1, 20, len(body) - 100, len(body) - 1):
        with pytest.raises(CutOff):
            check(body[:size])


def verdict(*bodies):
    """What becomes of a page that comes with these bodies in turn, each ended by the connection's close."""
    request = Request(URL)
    for body in bodies:
        try:
            request = EndCheck().process_response(request, Response(URL, body=body, flags=["partial"]))
        except CutOff:
            return "cut"
    return "whole" if isinstance(request, Response) else "ask again"


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        ([b"<HTML><p>a</p></HTML>\n<script>x()</script>"], "whole"),
        ([b"<html><body><p>a</p></body>"], "whole"),
        ([b"<html><body><p>a</p>"], "cut"),
        ([b"<html><script>s = '</html>'</script><body><p>a</p>"], "cut"),
        ([b'{"text": "<html>"}'], "whole"),
        ([b"<li>a</li><li>b"], "cut"),
        ([b"<li>a</li>"], "ask again"),
        ([b"<li>a</li>", b"<li>a</li>"], "whole"),
        ([b"Disallow: /a", b"Disallow: /a\nDisallow: /b"], "cut"),
    ],
)
def test_a_body_without_a_length_must_show_its_end(bodies, expected):
    assert verdict(*bodies) == expected
