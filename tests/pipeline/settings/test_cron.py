from datetime import datetime

import pytest

from caifeng.pipeline.settings.cron import cron_trigger, next_firing


@pytest.mark.parametrize(
    ("expression", "firing"),
    [
        ("0 3 * * *", "01-05 03:00"),
        ("*/20 * * * *", "01-04 12:20"),
        ("0 3 * * 0", "01-10 03:00"),
        ("0 3 * * 7", "01-10 03:00"),
        ("0 3 * * 1", "01-11 03:00"),
        ("0 3 * * FRI-sun", "01-08 03:00"),
        ("0 3 * * */3", "01-06 03:00"),
        ("0 3 20 * 3", "01-06 03:00"),  # the day or the weekday
        ("0 0 1 jan-dec/3 *", "04-01 00:00"),
        ("0 0 1 NOV-feb *", "02-01 00:00"),
        ("0 */24 * * *", "01-05 00:00"),
        ("*/60 * * * *", "01-04 13:00"),
        ("5/30 * * * *", "01-04 12:05"),
        ("0 3 * * 5-7", "01-08 03:00"),
        ("0 3 */10 * 4", "01-21 03:00"),  # both, after a star
        ("0 0 29 2 *", "02-29 00:00"),
        ("@midnight", "01-05 00:00"),
        ("@yearly", "01-01 00:00"),
        ("@monthly", "02-01 00:00"),
    ],
)
def test_cron_expressions_mean_what_they_mean_to_cron(expression, firing):
    monday_noon = datetime.fromisoformat("2027-01-04T04:01:00Z")
    found = next_firing(cron_trigger(expression, "Asia/Shanghai"), monday_noon)
    assert found.strftime("%m-%d %H:%M%z") == f"{firing}+0800"


@pytest.mark.parametrize(
    ("expression", "start", "firings"),
    [
        ("30 2 * * *", "2027-10-30T12:00Z", ["31 02:30+0200", "01 02:30+0100"]),
        ("30 2 * * *", "2027-10-31T00:45Z", ["01 02:30+0100"]),  # started between the two
        ("30 * * * *", "2027-10-31T00:00Z", ["31 02:30+0200", "31 02:30+0100", "31 03:30+0100"]),
        ("30 2 * * *", "2027-03-27T12:00Z", ["28 03:30+0200", "29 02:30+0200"]),
        ("30 * * * *", "2027-03-28T00:00Z", ["28 01:30+0100", "28 03:30+0200", "28 04:30+0200"]),
    ],
)
def test_a_change_of_the_clocks_doubles_and_drops_no_firing(expression, start, firings):
    trigger, now, previous = cron_trigger(expression, "Europe/Berlin"), datetime.fromisoformat(start), None
    for expected in firings:
        now = previous = trigger.get_next_fire_time(previous, now)
        assert now.strftime("%d %H:%M%z") == expected


@pytest.mark.parametrize(
    "expression",
    ["*/0 * * * *", "60 * * * *", "* * 0 * *", "* * * 13 *", "* * * * 8", "1, * * * *", "@reboot"],
)
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(ValueError, match="no cron expression"):
        cron_trigger(expression, None)
