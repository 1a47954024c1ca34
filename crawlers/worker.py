"""The process in which Scrapy runs: a CrawlProcess comes in on stdin, and records go out on stdout."""

import os
import pickle
import pkgutil
import sys
import threading
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.settings import Settings

from caifeng import CaifengError, __version__
from caifeng.crawlers.access import AGENT, Access
from caifeng.crawlers.hosts import fill_keys
from caifeng.crawlers.ledger import Collector, Ledger
from caifeng.crawlers.pacing import Pacing
from caifeng.crawlers.process import CrawlProcess
from caifeng.crawlers.records import Status, encode
from caifeng.crawlers.settings import Custom, SourceSettings
from caifeng.crawlers.truncation import CompressionCheck, EndCheck


def scrapy_settings(source: SourceSettings) -> Settings:
    """The source's settings for Scrapy, at a priority that a spider's `custom_settings` cannot undo."""
    settings = Settings()
    settings.setdict(
        {
            "USER_AGENT": f"{AGENT}/{__version__}" + (f" ({source.contact})" if source.contact else ""),
            "CONCURRENT_REQUESTS": source.concurrency,
            "CONCURRENT_REQUESTS_PER_DOMAIN": source.concurrency,
            "DOWNLOAD_TIMEOUT": source.timeout,
            "DOWNLOAD_MAXSIZE": source.max_megabytes << 20,
            "DOWNLOAD_FAIL_ON_DATALOSS": True,
            "DOWNLOAD_VERIFY_CERTIFICATES": True,
            "DOWNLOAD_HANDLERS": dict.fromkeys(["data", "file", "ftp", "s3"]),
            "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
            "RETRY_TIMES": source.retries,
            "REDIRECT_MAX_TIMES": 5,
            "URLLENGTH_LIMIT": 0,
            "REFERRER_POLICY": "same-origin",
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
            "HTTPCACHE_ENABLED": False,
            "JOBDIR": None,
            "LOG_FILE": None,
            "LOG_LEVEL": "ERROR",
            "LOG_VERSIONS": [],
            "WARN_ON_GENERATOR_RETURN_VALUE": False,
            "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
            "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        },
        priority="cmdline",
    )
    settings["DEFAULT_REQUEST_HEADERS"]["Accept-Language"] = "zh-CN,zh"
    return settings


def add_components(settings: Settings) -> None:
    """Add ours to a crawler's settings. These already hold the spider's own, which therefore stay."""
    stock = {OffsiteMiddleware: None, RobotsTxtMiddleware: None, RetryMiddleware: None}
    components: dict[str, dict[type, int | None]] = {
        "EXTENSIONS": {Ledger: 0},
        "SPIDER_MIDDLEWARES": {Collector: 10},
        # Answers pass from high numbers to low. Scrapy follows redirects at 600 and unpacks at 590.
        "DOWNLOADER_MIDDLEWARES": {**stock, Access: 50, Pacing: 550, EndCheck: 585, CompressionCheck: 595},
    }
    for name, orders in components.items():
        settings.set(name, settings.getdict(name), priority="cmdline")
        for component, order in orders.items():
            settings.set_in_component_priority_dict(name, component, order)


def load_spider(source: SourceSettings, folder: Path) -> tuple[type[Spider], dict[str, Any]]:
    """The spider's class and its arguments."""
    if not isinstance(source, Custom):
        return pkgutil.resolve_name(source.spider_path), {}
    sys.path.append(str(folder))
    try:
        spider = pkgutil.resolve_name(source.spider)
    except (ImportError, AttributeError) as error:
        raise CaifengError(
            f"cannot import the spider {source.spider}: {error}. Install it, or put it in {folder}."
        ) from None
    if not (isinstance(spider, type) and issubclass(spider, Spider)):
        raise CaifengError(f"{source.spider} is not a subclass of scrapy.Spider.")
    if hasattr(spider, "start_requests") and spider.start is Spider.start:
        raise CaifengError(f"Scrapy no longer calls start_requests: give {source.spider} `async def start`.")
    if source.url:
        spider.start_urls = list(source.url)
    spider.name = getattr(spider, "name", None) or source.spider
    return spider, dict(source.args)


def _take_pipes() -> tuple[int, int]:
    """Move the pipes from and to the parent off stdin and stdout, and return their new descriptors.

    A spider's print() must not land among the records. And on Windows, loading a library such as numpy
    touches stdin, which hangs while another thread is reading it.
    """
    from_parent, to_parent = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return from_parent, to_parent


def _die_with_parent(from_parent: int) -> None:
    os.read(from_parent, 1)  # returns when the parent's end of the pipe closes, however the parent ends
    os._exit(1)


def main() -> None:
    process: CrawlProcess = pickle.load(sys.stdin.buffer)
    from_parent, to_parent = _take_pipes()
    threading.Thread(target=_die_with_parent, args=(from_parent,), daemon=True).start()
    try:
        fill_keys(process.source.all_headers)
        spider, arguments = load_spider(process.source, process.folder)
    except CaifengError as error:
        os.write(to_parent, encode(Status(failure=str(error), ended=True)))
        return
    settings = scrapy_settings(process.source)
    settings.setdict({"CAIFENG_PROCESS": process, "CAIFENG_OUT": to_parent})
    runner = AsyncCrawlerProcess(settings)
    crawler = runner.create_crawler(spider)
    add_components(crawler.settings)
    crawl = runner.crawl(crawler, **arguments)
    runner.start(install_signal_handlers=False)
    crawl.result()  # raises what kept the spider from starting


if __name__ == "__main__":
    main()
