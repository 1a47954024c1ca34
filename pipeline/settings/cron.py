"""Cron expressions, read as cron reads them.

APScheduler's own CronTrigger differs from cron: 0 is its Monday, it wants day and weekday to hold together,
it ignores a step after names, and it fires twice when the clocks go back.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.base import BaseTrigger

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_GAP = 41 * 366  # days; 29 February falls on each weekday within it


class Field(NamedTuple):
    name: str
    first: int
    last: int
    words: str = ""  # the names of its values, from `first`

    def values(self, text: str) -> set[int]:
        """What a list such as `1,10-20/5` or `jan-dec/3` stands for. A range may wrap, as `fri-mon` does."""
        cycle = range(self.first, self.last + 1)
        values: set[int] = set()
        for part in text.lower().split(","):
            found = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/0*([1-9]\d{0,3}))?", part, re.ASCII)
            if not found:
                raise ValueError(f"the {self.name} {part!r} is no value, range or step")
            start, end, step = found.groups()
            first = self._number(start) if start else self.first
            last = self._number(end) if end else first if start and not step else self.last
            span = range(first, last + 1 + (len(cycle) if last < first else 0), int(step or 1))
            values.update(cycle[(value - self.first) % len(cycle)] for value in span)
        return values

    def _number(self, word: str) -> int:
        words = self.words.split()
        if word in words:
            return self.first + words.index(word)
        most = 7 if self.name == "weekday" else self.last  # 7 is Sunday too
        if word.isdecimal() and self.first <= int(word) <= most:
            return int(word)
        names = f", or {words[0]} to {words[-1]}" if words else ""
        raise ValueError(f"the {self.name} must be {self.first} to {most}{names}, not {word!r}")


_FIELDS = (
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    Field("day", 1, 31),
    Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Field("weekday", 0, 6, "sun mon tue wed thu fri sat"),
)


@dataclass
class Cron(BaseTrigger):  # type: ignore[misc]
    minutes: set[int]
    hours: set[int]
    days: set[int]
    months: set[int]
    weekdays: set[int]
    either_day: bool  # whether one of day and weekday is enough
    zone: ZoneInfo | None  # None is the machine's

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        """The first firing after the previous one, or else from `now` on."""
        earliest = previous_fire_time.timestamp() + 1 if previous_fire_time else now.timestamp()
        # From the day before, whose last hour may be skipped or repeated by a change of the clocks.
        start = datetime.fromtimestamp(earliest, self.zone).date() - timedelta(1)
        for day in filter(self._fires_on, (start + timedelta(days) for days in range(_LONGEST_GAP))):
            if later := [moment for moment in self._moments(day) if moment >= earliest]:
                return datetime.fromtimestamp(min(later), UTC).astimezone(self.zone)
        return None

    def _fires_on(self, day: date) -> bool:
        matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
        return day.month in self.months and (any(matches) if self.either_day else all(matches))

    def _moments(self, day: date) -> list[float]:
        """The day's firings as Unix times. A skipped time moves forward with the clocks.

        A repeated time counts once, unless the schedule is for every hour.
        """
        folds = (0, 1) if len(self.hours) == 24 else (0,)
        return [
            datetime.combine(day, time(hour, minute, fold=fold), self.zone).timestamp()
            for hour, minute, fold in product(self.hours, self.minutes, folds)
        ]


def cron_trigger(expression: str, timezone: str | None) -> BaseTrigger:
    """Raises ValueError, with the cause, for a bad expression or time zone."""
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"timezone {timezone!r} is unknown; write it like Asia/Shanghai") from None
    try:
        parts = _MACROS.get(expression.strip().lower(), expression).split()
        if len(parts) != len(_FIELDS):
            raise ValueError("it needs five fields: minute, hour, day, month and weekday")
        minutes, hours, days, months, weekdays = map(Field.values, _FIELDS, parts)
        either_day = not (parts[2].startswith("*") or parts[4].startswith("*"))
        trigger = Cron(minutes, hours, days, months, weekdays, either_day, zone)
        if not next_firing(trigger, datetime.now(UTC)):
            raise ValueError("that day never comes")
        return trigger
    except ValueError as error:
        raise ValueError(f'schedule {expression!r} is no cron expression like "0 3 * * *": {error}') from None


def next_firing(trigger: BaseTrigger, after: datetime) -> datetime | None:
    firing: datetime | None = trigger.get_next_fire_time(None, after)
    return firing
