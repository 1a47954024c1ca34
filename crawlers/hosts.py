"""Which URLs belong to a source, and the keys that it may send to them."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from caifeng import CaifengError

_PORTS = {"http": 80, "https": 443}
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)")
_KEY_HEADER = re.compile(r"authorization|key|token|secret", re.IGNORECASE)
_KEY_IN_QUERY = re.compile(r"[?&](api[_-]?key|access[_-]?token|\w*secret|password)=", re.IGNORECASE)


def host(url: str) -> str:
    """The host name without "www.", and the port if it is unusual. Empty if `url` is no web address."""
    try:
        parts = urlsplit(url)
        name, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return ""
    if parts.scheme not in _PORTS or not name:
        return ""
    return name.removeprefix("www.") + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(f':{_PORTS.get(parts.scheme)}')}"


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def check_url(url: str) -> None:
    if "@" in urlsplit(url).netloc:
        raise ValueError("url must not hold a user name or password; send a key with headers")
    if found := _KEY_IN_QUERY.search(url):
        raise ValueError(
            f"url is stored with each row, so it must not hold {found[1]}; send a key with headers"
        )
    if not host(url):
        raise ValueError(f"url must be a web address that starts with https:// or http://, not {url!r}")


def check_headers(headers: Mapping[str, str], urls: tuple[str, ...]) -> None:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not (value.isascii() and value.isprintable()):
            raise ValueError(f"headers: {name!r} must have a name and a value of printable ASCII")
        if name.lower() in ("cookie", "user-agent"):
            raise ValueError(f"headers cannot set {name}: the crawler sends no cookies and names itself")
        if _KEY_HEADER.search(name) and not _VARIABLE.search(value):
            raise ValueError(f"headers: keep the key for {name} in the environment, and write $ITS_NAME here")
        if _VARIABLE.search(value) and not all(url.startswith("https:") or is_local(url) for url in urls):
            raise ValueError(f"a key is sent only over https://, so url must use it for the header {name}")


def fill_keys(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers, with each $NAME replaced by that environment variable."""

    def key(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        value = os.environ.get(name, "").strip()
        if not value:
            raise CaifengError(f"the environment variable {name} is not set. Put your key in it.")
        if not (value.isascii() and value.isprintable()):
            raise CaifengError(f"the environment variable {name} holds characters that no key has.")
        return value

    return {name: _VARIABLE.sub(key, value) for name, value in headers.items()}


def hide_keys(message: str, headers: Mapping[str, str]) -> str:
    """Sites quote a bad key in their error messages."""
    for found in _VARIABLE.finditer(" ".join(headers.values())):
        if value := os.environ.get(found[1] or found[2], "").strip():
            message = message.replace(value, found[0])
    return message
