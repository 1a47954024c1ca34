"""Where the crawlers meet a project. Importing this loads neither Scrapy nor APScheduler."""

from caifeng.pipeline.crawl.run import Outcome, crawl_sources, forget_source
from caifeng.pipeline.crawl.status import source_status
from caifeng.pipeline.settings.sources import check_sources, sources_template

__all__ = ["Outcome", "check_sources", "crawl_sources", "forget_source", "source_status", "sources_template"]
