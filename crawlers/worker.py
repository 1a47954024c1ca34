"""The process in which Scrapy runs: a job comes in on stdin, and records go out on stdout."""

import os
import pickle
import pkgutil
import sys
import threading
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import Settings

from caifeng import CaifengError, __version__
from caifeng.crawlers.access import AGENT, Access
from caifeng.crawlers.hosts import fill_keys
from caifeng.crawlers.ledger import Collector, Ledger
from caifeng.crawlers.pacing import Pacing
from caifeng.crawlers.process import CrawlProcess
from caifeng.crawlers.records import Status, encode
from caifeng.crawlers.settings import Custom, SourceSettings

_STOCK = "scrapy.downloadermiddlewares"


def scrapy_settings(source: SourceSettings) -> Settings:
    """At the highest priority, so that a spider's `custom_settings` cannot undo them."""
    settings = Settings()
    settings.setdict(
        {
            "USER_AGENT": f"{AGENT}/{__version__}" + (f" ({source.contact})" if source.contact else ""),
            "CONCURRENT_REQUESTS": source.concurrency,
            "CONCURRENT_REQUESTS_PER_DOMAIN": source.concurrency,
            "DOWNLOAD_TIMEOUT": source.timeout,
            "DOWNLOAD_MAXSIZE": source.max_megabytes << 20,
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
    settings["EXTENSIONS_BASE"][Ledger] = 0
    settings["SPIDER_MIDDLEWARES_BASE"][Collector] = 10
    stock = ["offsite.OffsiteMiddleware", "robotstxt.RobotsTxtMiddleware", "retry.RetryMiddleware"]
    replaced = dict.fromkeys(f"{_STOCK}.{name}" for name in stock)
    settings["DOWNLOADER_MIDDLEWARES_BASE"].update(replaced | {Access: 50, Pacing: 550})
    return settings


def load_spider(job: CrawlProcess) -> tuple[type[Spider], dict[str, Any]]:
    """The spider's class and its arguments."""
    source = job.source
    if not isinstance(source, Custom):
        return pkgutil.resolve_name(source.spider_path), {}
    sys.path.append(str(job.folder))
    try:
        spider = pkgutil.resolve_name(source.spider)
    except (ImportError, AttributeError) as error:
        raise CaifengError(
            f"cannot import the spider {source.spider}: {error}. Install it, or put it in {job.folder}."
        ) from None
    if not (isinstance(spider, type) and issubclass(spider, Spider)):
        raise CaifengError(f"{source.spider} is not a subclass of scrapy.Spider.")
    if hasattr(spider, "start_requests") and spider.start is Spider.start:
        raise CaifengError(f"Scrapy no longer calls start_requests: give {source.spider} `async def start`.")
    if source.url:
        spider.start_urls = list(source.url)
    spider.name = getattr(spider, "name", None) or source.spider
    return spider, dict(source.args)


def _die_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, however the parent ends
    os._exit(1)


def main() -> None:
    job: CrawlProcess = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    out = os.dup(1)
    os.dup2(2, 1)  # a print() in a spider must not land among the records
    try:
        fill_keys(job.source.all_headers)
        spider, arguments = load_spider(job)
    except CaifengError as error:
        os.write(out, encode(Status(failure=str(error), ended=True)))
        return
    settings = scrapy_settings(job.source)
    settings.setdict({"CAIFENG_PROCESS": job, "CAIFENG_OUT": out})
    process = AsyncCrawlerProcess(settings)
    crawl = process.crawl(spider, **arguments)
    process.start(install_signal_handlers=False)
    crawl.result()  # raises what kept the spider from starting


if __name__ == "__main__":
    main()
