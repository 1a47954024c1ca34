"""The ways in which a site lets a crawl down. Each message is a cause that a user can read."""


class BadPage(Exception):
    """This page is lost and the crawl has failed, but other pages are still worth asking for."""


class Blocked(Exception):
    """The site does not want more requests."""


class Throttled(Exception):
    """The site wants a pause."""
