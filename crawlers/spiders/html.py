"""Any list of web pages, by CSS selectors."""

from parsel import Selector
from scrapy.http import Response

from caifeng.crawlers.list_settings import Html
from caifeng.crawlers.spiders.base import as_text
from caifeng.crawlers.spiders.paged import PagedSpider
from caifeng.crawlers.text import element_text


class HtmlSpider(PagedSpider[Html]):
    name = "html"

    def read(self, response: Response) -> Selector:
        return as_text(response, self.source.encoding).selector

    def find_rows(self, page: Selector, may_be_empty: bool) -> list[Selector]:
        rows = page.css(self.source.rows)
        if not rows and not may_be_empty:
            raise self.finds_nothing("rows")
        return list(rows)

    def find_text(self, row: Selector, selector: str | None) -> str | None:
        return _first(row.css(selector) if selector else [row], self.source.drop or "")

    def find_value(self, node: Selector, selector: str) -> str | None:
        return _first(node.css(selector), "")

    def find_links(self, page: Selector, selector: str) -> list[str]:
        found = (
            each.root if isinstance(each.root, str) else each.attrib.get("href")
            for each in page.css(selector)
        )
        return [link.strip() for link in found if link]


def _first(found: list[Selector], drop: str) -> str | None:
    """The first match that holds any text."""
    texts = (
        each.root.strip() if isinstance(each.root, str) else element_text(each.root, drop) for each in found
    )
    return next(filter(None, texts), "") if found else None
