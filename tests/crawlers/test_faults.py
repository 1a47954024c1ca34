"""Politeness, safety and honest endings. Waits are checked only from below, so load cannot fail them."""

import gzip
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from itertools import pairwise

import pyarrow.parquet as pq
import pytest

from caifeng.pipeline.crawl import crawl_sources


def page(text, following=None):
    return {"rows": [text], "next": following}


@pytest.fixture
def pages(site):
    """A list of three pages."""
    site.pages |= {"/1": page("一", "/2"), "/2": page("二", "/3"), "/3": page("三")}
    return {"spider": "json", "url": f"{site.url}/1", "rows": "rows", "next": "next"}


def test_robots_rules_and_crawl_delay_are_obeyed(site, crawl, pages):
    site.pages["/robots.txt"] = "\ufeffUser-agent: caifeng\nCrawl-delay: 0.4\nDisallow: /3"
    done = crawl(**pages)
    assert done.texts == ["一", "二"]
    assert "/3: the site's robots.txt forbids" in done.failure
    assert site.requests[-1].at - site.requests[0].at > 0.4
    assert site.take_paths() == ["/1", "/2"]


@pytest.mark.parametrize(
    ("answer", "allowed"), [((403, "Disallow: /"), True), ((503, ""), False), (None, False)]
)
def test_a_robots_file_that_cannot_be_read(site, crawl, pages, answer, allowed):
    site.pages["/robots.txt"] = answer
    done = crawl(**pages)
    assert bool(site.take_paths()) == allowed
    assert done.failure is None if allowed else "robots.txt is unreachable" in done.failure


def test_passing_faults_are_waited_out(site, crawl, pages):
    site.in_turn("/2", (429, "", {"Retry-After": "1"}), (500, ""), None, page("二", "/3"))
    done = crawl(**pages, retry_wait=0.1)
    assert (done.texts, done.failure, done.pages, done.errors) == (["一", "二", "三"], None, 3, 0)
    gaps = [b.at - a.at for a, b in pairwise(r for r in site.requests if r.path == "/2")]
    assert all(gap >= least for gap, least in zip(gaps, [1, 0.2, 0.4], strict=True))


FAULTS = {
    "blocked with HTTP 403": ((403, ""), 1),
    "HTTP 503 after 4 tries": ((503, ""), 4),
    "no answer after 4 tries": (None, 4),
    "HTTP 404": ((404, ""), 1),
    "where JSON was due": ("<html>请输入验证码</html>", 1),
    "the list loops": (page("一", "/3"), 1),
    "rows = 'rows' finds nothing": ({"items": ["二"]}, 1),
    "larger than max_megabytes": (page("大" * 400_000), 1),
    "max_megabytes = 1": ((200, gzip.compress(b" " * 3_000_000), {"Content-Encoding": "gzip"}), 1),
    "nested too deeply": ("[" * 100_000 + "]" * 100_000, 1),
    "max redirections": ((302, "", {"Location": "/2"}), 6),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_a_failure_that_keeps_earlier_rows(site, crawl, pages, cause):
    site.pages["/2"], tries = FAULTS[cause]
    done = crawl(**pages, max_megabytes=1)
    assert cause in done.failure
    assert (done.texts, done.errors) == (["一"], 1)
    assert site.take_paths() == ["/1"] + ["/2"] * tries


def test_a_cursor_that_repeats_is_a_failure(site, crawl, pages):
    site.pages["/3"] = page("三", "/3")
    done = crawl(**pages)
    assert (done.texts, "the list loops" in done.failure) == (["一", "二", "三"], True)


@pytest.mark.parametrize("broken", ["rows", "text", "likes"])
def test_a_selector_that_finds_nothing_is_a_failure(site, crawl, broken):
    site.pages["/"] = "<li><p>一</p><b>12</b></li>"
    selectors = {"rows": "li", "text": "p", "likes": "b", broken: ".gone"}
    assert f"{broken} = '.gone' finds nothing" in crawl(spider="html", url=site.url, **selectors).failure


@pytest.mark.parametrize(
    ("later", "blocked"),
    [
        ("<title>安全验证</title><p>请输入验证码</p>", True),
        ('<script src="/geetest.js"></script>', True),
        ('<form class="captcha">登录</form><p>没有更多了</p>', False),
    ],
)
def test_a_challenge_is_not_the_end_of_a_list(site, crawl, later, blocked):
    site.pages = {"/?p=1": '<form class="captcha">登录</form><li>收不到验证码，安全验证</li>', "/?p=2": later}
    done = crawl(spider="html", url=site.url + "/?p={page}", rows="li")
    assert len(done.rows) == 1
    assert "p=2: a page without rows speaks of" in done.failure if blocked else done.failure is None


def test_a_block_stops_the_source(site, crawl, forum):
    site.pages["/t/1.json"] = (403, "")
    assert "blocked" in crawl(**forum.table).failure
    assert site.take_paths()[-1] == "/t/1.json"


def test_one_lost_topic_does_not_cost_the_others(site, crawl, forum):
    site.pages["/t/1.json"] = {"post_stream": {"posts": [{"id": 1}]}}
    done = crawl(**forum.table)
    assert "KeyError" in done.failure
    assert len(done.rows) == 5 * 25


def test_a_site_that_is_down_is_left_alone(site, crawl, pages):
    site.pages["/down"] = (500, "")
    done = crawl(**pages | {"url": site.url + "/down?{id}"}, ids=list(range(50)), retries=0)
    assert (done.errors, len(site.take_paths())) == (5, 5)


@pytest.mark.parametrize("answer", ["redirect", "link"])
def test_other_hosts_are_not_asked(site, other_site, crawl, pages, answer):
    site.pages["/1"] = (
        (302, "", {"Location": other_site.url}) if answer == "redirect" else page("一", other_site.url)
    )
    assert "outside the source" in crawl(**pages).failure
    assert not other_site.requests


def test_a_key_does_not_follow_a_redirect_to_an_allowed_host(site, other_site, crawl, pages, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    site.pages["/2"] = (302, "", {"Location": f"{other_site.url}/2"})
    other_site.pages["/2"] = page("二")
    done = crawl(**pages, headers={"X-Api-Key": "$MY_KEY"}, hosts=[other_site.url.removeprefix("http://")])
    assert done.texts == ["一", "二"]
    assert [request.headers["X-Api-Key"] for request in site.requests] == [None, "secret", "secret"]
    assert [request.headers["X-Api-Key"] for request in other_site.requests] == [None, None]


@pytest.mark.parametrize("trusted_by", [None, "certifi", "SSL_CERT_FILE"])
def test_a_certificate_must_have_a_trusted_root(site, crawl, pages, tmp_path, monkeypatch, trusted_by):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now, day, pem = datetime.now(UTC), timedelta(1), serialization.Encoding.PEM
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = certificate.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "site.pem").write_bytes(private + certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    site.get_request = lambda: (context.wrap_socket(site.socket.accept()[0], server_side=True), ("", 0))
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    if trusted_by == "certifi":  # the only roots that there are on Windows and macOS
        monkeypatch.setattr("certifi.where", lambda: str(tmp_path / "site.pem"))
    elif trusted_by:
        monkeypatch.setenv(trusted_by, str(tmp_path / "site.pem"))
    done = crawl(**pages | {"url": pages["url"].replace("http:", "https:")})
    if trusted_by:
        assert (done.failure, done.texts) == (None, ["一", "二", "三"])
    else:
        assert "TLS certificate cannot be verified" in done.failure
        assert not site.requests


@pytest.mark.parametrize(
    ("spider", "content", "rows", "stated"),
    [("html", "<li>{}</li>", "li", "utf-8"), ("json", '["{}"]', "@", "iso-8859-1")],
)
def test_a_misstated_encoding_is_a_failure_until_it_is_set(site, crawl, spider, content, rows, stated):
    text = "饭要一口一口吃，路要一步一步走。"
    site.pages["/"] = (200, content.format(text).encode("gbk"), {"Content-Type": f"text/x; charset={stated}"})
    table = {"spider": spider, "url": site.url, "rows": rows}
    assert "Set encoding" in crawl(**table).failure
    assert crawl(**table, encoding="gbk").texts == [text]


def test_a_key_that_the_site_puts_in_a_link_reaches_no_file_or_other_host(
    site, other_site, pages, configure, monkeypatch
):
    monkeypatch.setenv("MY_KEY", "sesame-42")
    site.pages |= {"/1": page("一", "/2?t=sesame-42"), "/2": page("二", other_site.url)}
    other_site.pages["/"] = page("三")
    project = configure(list=pages | {"hosts": [other_site.url.removeprefix("http://")]})
    project.settings.sources["list"]["headers"] = {"X-Api-Key": "$MY_KEY"}
    assert crawl_sources(project)[0].rows == 3
    assert "sesame" not in str(pq.read_table(project.root / "raw/000001").to_pylist())
    assert b"sesame" not in (project.root / "crawl/list/checkpoint.sqlite").read_bytes()
    assert not any("sesame" in str(request.headers) for request in other_site.requests)
