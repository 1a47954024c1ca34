import time
from email.utils import formatdate

import pytest

from caifeng.retry_after import seconds_to_wait


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (" 120", 120),
        ("0.5", 0.5),
        ("Wed, 01 Jan 2020 00:00:00 GMT", 0),
        ("", None),
        ("soon", None),
        ("Fri, 31 Dec 99999 23:59:59 GMT", None),
    ],
)
def test_values(value, seconds):
    assert seconds_to_wait(value) == seconds


def test_a_date_counts_from_now():
    assert 3000 < seconds_to_wait(formatdate(time.time() + 3600, usegmt=True)) < 3700
