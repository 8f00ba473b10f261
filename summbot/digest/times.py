"""Points in time as people type them."""

import re
from datetime import datetime, timedelta

from dateutil import parser

from summbot.chat import UserError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGO = re.compile(
    r"(\d{1,6}(?:\.\d+)?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?)(?: ago)?"
)
_NUMERIC_DATE = re.compile(r"(?<![\d./-])(\d{1,2})[./-](\d{1,2})(?![\d:])")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)(?:day|s|sday|nesday|r|rs|rsday|urday)?\b")
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def parse_time(text: str, now: datetime) -> datetime:
    """A time in the zone of `now`. A weekday, a clock time or a date with no year means the latest such."""
    typed = " ".join(text.casefold().split())
    said = re.sub(r"^last (?=hour|day|week)", "1 ", typed).removeprefix("last ")
    try:
        if ago := _AGO.fullmatch(said):
            seconds = float(ago[1]) * _UNITS[ago[2][0]]
            return datetime.fromtimestamp(
                now.timestamp() - seconds, now.tzinfo
            )  # Clock changes take no time.
        return _on_the_calendar(said, now, skip_today=typed.startswith("last "))
    except (ValueError, OverflowError, OSError):
        raise UserError(
            f"{text[:40]!r} is not a time. Try 2h, 3d, yesterday, monday, 9:30 or 2026-03-02."
        ) from None


def _on_the_calendar(said: str, now: datetime, *, skip_today: bool) -> datetime:
    day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if (
        (date := _NUMERIC_DATE.search(said))
        and int(date[1]) != int(date[2])
        and max(map(int, date.groups())) <= 12
    ):
        raise UserError(
            f"{date[0]!r} could be day first or month first. Write it like 2026-03-02 or 2 March."
        )
    if re.fullmatch(r"\d{1,7}", said):
        raise ValueError("a bare number")
    weekday = _WEEKDAY.search(said)
    if weekday:
        day -= timedelta(days=(day.weekday() - _WEEKDAYS.index(weekday[1])) % 7 or 7 * skip_today)
    elif "yesterday" in said:
        day -= timedelta(days=1)
    rest = re.sub(r"\b(?:yesterday|today)\b", "", _WEEKDAY.sub("", said)).strip(" ,")
    if said and not rest:
        return day
    time = parser.parse(rest.upper(), default=day)
    time = time if time.tzinfo else time.replace(tzinfo=now.tzinfo)
    if time <= now or re.search(r"\d{4}|today", said):
        return time
    if time.date() == day.date():
        return time - timedelta(days=7 if weekday else 1)
    return time.replace(year=time.year - 1)
