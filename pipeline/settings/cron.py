"""Cron expressions, read as cron reads them."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MACROS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def cron_trigger(expression: str, timezone: str | None) -> BaseTrigger:
    """APScheduler's own `from_crontab` takes 0 for Monday, and wants day and weekday to hold together."""
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"timezone {timezone!r} is unknown; write it like Asia/Shanghai") from None
    try:
        parts = _MACROS.get(expression.strip(), expression).split()
        if len(parts) != 5:
            raise ValueError("it needs five fields: minute, hour, day, month and weekday")
        minute, hour, day, month, weekday = parts
        days = [{"day": day}, {"day_of_week": _weekdays(weekday)}]
        if day.startswith("*") or weekday.startswith("*"):
            days = [days[0] | days[1]]
        times = {"minute": minute, "hour": hour, "month": month, "timezone": zone}
        trigger = OrTrigger([CronTrigger(**times, **each) for each in days])
        if not next_firing(trigger, datetime.now(UTC)):
            raise ValueError("that day never comes")
        return trigger
    except ValueError as error:
        raise ValueError(f'schedule {expression!r} is no cron expression like "0 3 * * *": {error}') from None


def _weekdays(field: str) -> str:
    numbers = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), field.lower())
    days: set[str] = set()
    for part in numbers.replace("*", "0-6").split(","):
        found = re.fullmatch(r"([0-7])(?:-([0-7])(?:/([1-7]))?)?", part)
        if not found:
            raise ValueError("a weekday is 0 to 7, or sun to sat")
        first, last = int(found[1]), int(found[2] or found[1])
        span = range(first, last + (1 if first <= last else 8), int(found[3] or 1))
        days.update(_DAYS[day % 7] for day in span)
    return ",".join(sorted(days))


def next_firing(trigger: BaseTrigger, after: datetime) -> datetime | None:
    firing: datetime | None = trigger.get_next_fire_time(None, after)
    return firing
