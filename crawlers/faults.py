"""What can go wrong with a site's answer. Each message is a cause that a user can read."""


class BadPage(Exception):
    """This page is lost and the crawl has failed, but other pages are still worth asking for."""


class Blocked(Exception):
    """The site does not want more requests."""


class Throttled(Exception):
    """The site wants a pause."""


class CutOff(Exception):
    """Only a part of the page has come, and another try may bring it whole."""
