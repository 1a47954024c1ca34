"""Two downloader middlewares that refuse a page that was cut off, so that it is asked for again.

Scrapy notices a body that falls short of its Content-Length or its last chunk. It passes on, as if whole,
a compressed body that stops early, and one that ends only because the connection did.
"""

import json
import zlib
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from caifeng.crawlers.faults import CutOff

UNTIL_CLOSE = "partial"  # Scrapy's flag for a body that ran until the connection closed or was reset
_EARLIER_SIZE = "earlier_body_size"
_ZLIB_OR_GZIP, _RAW_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS


class CompressionCheck:
    """Sees the body before Scrapy unpacks it."""

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings.getint("DOWNLOAD_MAXSIZE"))

    def process_request(self, request: Request) -> None:
        request.headers["Accept-Encoding"] = "gzip, deflate"  # the ones that are checked below

    def process_response(self, request: Request, response: Response) -> Response:
        encoding = (response.headers.get("Content-Encoding") or b"").strip().lower()
        if response.status != 200 or not response.body or encoding not in (b"gzip", b"x-gzip", b"deflate"):
            return response
        if not any(self._reaches_its_end(response.body, form) for form in (_ZLIB_OR_GZIP, _RAW_DEFLATE)):
            raise CutOff("its compressed body stops early, or is damaged")
        return response.replace(flags=[flag for flag in response.flags if flag != UNTIL_CLOSE])

    def _reaches_its_end(self, packed: bytes, form: int) -> bool:
        """True also for a body that is too large, which Scrapy refuses next."""
        room = self.max_size + 1
        while True:
            stream = zlib.decompressobj(form)
            try:
                room -= len(stream.decompress(packed, room))
            except zlib.error:
                return False
            packed = stream.unused_data
            if not (room and packed.startswith(b"\x1f\x8b")):  # gzip may have several members
                return stream.eof or not room


class EndCheck:
    """Sees the unpacked body. To Twisted a reset is a close, so the content must show its own end."""

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if response.status != 200 or UNTIL_CLOSE not in response.flags or _is_json(response.body):
            return response
        body = response.body.lower()
        opened = max(body.rfind(b"<html"), body.rfind(b"<body"))
        if opened >= 0:
            if max(body.rfind(b"</html>"), body.rfind(b"</body>")) < opened:
                raise CutOff("the connection ended before </body> or </html>")
            return response
        if body.lstrip().startswith(b"<") and not body.rstrip().endswith(b">"):
            raise CutOff("the connection ended inside an element")
        # Nothing marks the end of plain text or a fragment. It is whole if it comes twice at one size.
        earlier, request.meta[_EARLIER_SIZE] = request.meta.get(_EARLIER_SIZE), len(body)
        if earlier is None:
            return request.replace(dont_filter=True)
        if earlier != len(body):
            raise CutOff("the connection ended at another place each time")
        return response


def _is_json(body: bytes) -> bool:
    try:
        return isinstance(json.loads(body.decode("utf-8-sig", "replace")), dict | list)
    except (ValueError, RecursionError):
        return False
