"""The Retry-After header of HTTP."""

import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

_YEAR = 365 * 86400


def seconds_to_wait(value: str) -> float | None:
    """The wait that the header asks for, as a number or as a date, up to a year. None if it is neither."""
    if value.strip().replace(".", "", 1).isdecimal():
        return min(float(value), _YEAR)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(value)
        return min(max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() + 1 - time.time()), _YEAR)
    return None
