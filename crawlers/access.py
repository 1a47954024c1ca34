"""Where a crawl may go, and where its keys may go."""

import asyncio
from typing import Self
from urllib.parse import urlsplit

from protego import Protego
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.hosts import fill_keys, host, is_local, origin
from caifeng.crawlers.ledger import Ledger, Reported
from caifeng.crawlers.pacing import ROBOTS, Pacing

AGENT = "caifeng"


class Access:
    """A downloader middleware. Every request passes it, also each step of a redirect."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler, self.ledger = crawler, Ledger.of(crawler)
        source = self.ledger.source
        urls = [*source.urls, *getattr(crawler.spider, "start_urls", ())]
        self.hosts = {host(url) for url in [*urls, *(f"https://{name}" for name in source.hosts)]}
        self.trusted = {origin(url) for url in source.trusted_urls}
        self.headers = fill_keys(source.all_headers)
        self.robots: dict[str, asyncio.Task[Protego | None]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        self._check_host(request)
        request.headers["User-Agent"] = self.crawler.settings["USER_AGENT"]
        site = origin(request.url)
        for name, value in self.headers.items():
            request.headers.pop(name, None)  # a redirect has copied it
            if site in self.trusted and ROBOTS not in request.meta:
                request.headers[name] = value
        if is_local(request.url):
            request.meta["proxy"] = None
        if ROBOTS in request.meta:
            return
        if site not in self.robots:
            self.robots[site] = asyncio.create_task(self._read_robots(site))
        rules = await self.robots[site]
        if rules is None:
            raise Reported
        if not rules.can_fetch(request.url, AGENT):
            self.ledger.lose(f"{request.url}: the site's robots.txt forbids crawling it")
            raise Reported

    def _check_host(self, request: Request) -> None:
        name = host(request.url)
        domains = getattr(self.crawler.spider, "allowed_domains", None) or ()
        dotted = f".{urlsplit(request.url).hostname}"
        if name and (name in self.hosts or any(dotted.endswith(f".{domain}") for domain in domains)):
            return
        target = f"{name or 'an address'}, which is outside the source"
        advice = "If the site has moved, change url or add to hosts."
        if earlier := request.meta.get("redirect_urls"):
            self.ledger.block(f"{earlier[0]}: redirected to {target}, so taken as a block. {advice}")
        elif request.meta.get("is_start_request") or "needed" in request.meta:  # not a stray link
            self.ledger.lose(f"{request.url}: a link leads to {target}. {advice}")
        raise Reported

    async def _read_robots(self, site: str) -> Protego | None:
        """RFC 9309: a 4xx status means no rules; a 5xx status or no answer forbids everything."""
        meta = {ROBOTS: True}
        try:
            response = await self.crawler.engine.download_async(
                Request(f"{site}/robots.txt", meta=meta, callback=NO_CALLBACK)
            )
        except BadPage as error:
            self.ledger.block(f"{site}/robots.txt is unreachable, so nothing may be crawled: {error}")
            return None
        except Reported:
            return None
        rules = Protego.parse(response.body.decode("utf-8-sig", "replace") if response.status < 300 else "")
        pacing = self.crawler.get_downloader_middleware(Pacing)
        assert pacing
        pacing.slow_to(rules.crawl_delay(AGENT) or 0)
        return rules
