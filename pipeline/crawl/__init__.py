"""Where the crawlers meet a project. Importing this loads neither Scrapy nor APScheduler."""

from caifeng.pipeline.crawl.run import Outcome, crawl_sources
from caifeng.pipeline.crawl.status import source_status

__all__ = ["Outcome", "crawl_sources", "source_status"]
