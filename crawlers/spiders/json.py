"""Any JSON file or paged API, by JMESPath expressions."""

from typing import Any

import jmespath
from scrapy.http import Response

from caifeng.crawlers.faults import BadPage
from caifeng.crawlers.list_settings import Json
from caifeng.crawlers.spiders.base import read_json
from caifeng.crawlers.spiders.paged import PagedSpider
from caifeng.crawlers.text import html_text


class JsonSpider(PagedSpider[Json]):
    name = "json"
    reads_json = True

    def read(self, response: Response) -> Any:
        return read_json(response, self.source.encoding)

    def find_rows(self, page: Any, may_be_empty: bool) -> list[Any]:
        # Unlike a web page, JSON tells an empty list from a missing one.
        rows = jmespath.search(self.source.rows, page)
        if not isinstance(rows, list):
            raise self.finds_nothing("rows")
        return rows

    def find_text(self, row: Any, selector: str | None) -> str | None:
        text = self.find_value(row, selector or "@")
        return html_text(text) if text and self.source.markup else text

    def find_value(self, node: Any, selector: str) -> str | None:
        value = jmespath.search(selector, node)
        if isinstance(value, dict | list):
            raise BadPage(
                f"{selector!r} selects a list or an object. Set text, likes, item and title to fields."
            )
        return None if value is None else str(value).strip()

    def find_links(self, page: Any, selector: str) -> list[str]:
        found = jmespath.search(selector, page)
        return [str(link) for link in (found if isinstance(found, list) else [found]) if link]

    def has_more(self, page: Any) -> bool:
        if not self.source.more:
            return True
        more = jmespath.search(self.source.more, page)
        if more is None:
            raise self.finds_nothing("more")
        return bool(more)
