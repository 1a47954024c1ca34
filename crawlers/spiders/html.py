"""Any list of web pages, by CSS selectors."""

import re
from collections import Counter

from parsel import Selector
from scrapy.http import Response

from caifeng.crawlers.faults import Blocked
from caifeng.crawlers.list_settings import Html
from caifeng.crawlers.spiders.base import as_text
from caifeng.crawlers.spiders.paged import PagedSpider
from caifeng.crawlers.text import element_text

CHALLENGE = re.compile(
    "captcha|geetest|cf[-_]chl|turnstile|just a moment|access denied|unusual traffic|are (?:a )?human"
    "|[验驗][证證][码碼]|(?:安全|人[机機]|滑[块塊动動]|完成)[验驗][证證]|(?:异常|異常)(?:请求|請求|访问|流量)"
    "|(?:访问|请求|操作)(?:过于|太)?频繁|访问异常"
)


class HtmlSpider(PagedSpider[Html]):
    name = "html"
    usual_words: frozenset[str] = frozenset()  # of CHALLENGE, that stand around the rows, as in a login form

    def read(self, response: Response) -> Selector:
        return as_text(response, self.source.encoding).selector

    def find_rows(self, page: Selector, may_be_empty: bool) -> list[Selector]:
        rows = page.css(self.source.rows)
        if not rows and not may_be_empty:
            raise self.finds_nothing("rows")
        words = _challenge_words([page]) - _challenge_words(rows)
        if rows:
            self.usual_words |= frozenset(words)
        elif unusual := words.keys() - self.usual_words:
            raise Blocked(
                f"a page without rows speaks of {min(unusual)!r}, so it is taken as a block. Raise delay, "
                "or set max_pages if the list ends here."
            )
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


def _challenge_words(nodes: list[Selector]) -> Counter[str]:
    return Counter(word for node in nodes for word in CHALLENGE.findall(node.get().lower()))
