"""A file's time stamps, read together: one stamp can settle the day or the date order of the rest."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from dateutil import parser

from summbot.chat import UserError

# Where a file gives no date its times still tell order and pauses, so they are counted from this day.
_UNDATED = datetime(1972, 1, 1).astimezone()
_EPOCH = re.compile(r"(?!(?:19|20)\d{6}(?:\d{4}|\d{6})?$)\d+(?:\.\d+)?(?:e\+?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?<![\d./:-])(\d\d?)([./-])(\d\d?)\2\d{2,4}(?!\d)")
# dateutil reads "GMT+1" as west of Greenwich, and cannot read a zone's name in brackets.
_ZONE_WORDS = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([A-Z ]+\)$|\[[\w/]+\]$")
_ZONES = {"CET": 1, "CEST": 2, "JST": 9, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_JITTER = timedelta(minutes=61)  # Lines out of order, or the end of summer time.


def is_dated(time: datetime) -> bool:
    return time.year >= 1980


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text.strip()))


def read_stamps(stamps: Mapping[int, str], unit: str, start: datetime | None = None) -> dict[int, datetime]:
    """UTC times, under the same line numbers. A stamp with no zone is local time."""
    day_first = _day_first(stamps, unit)
    turn = timedelta(hours=12 if _on_twelve_hours(stamps) else 24)
    previous, running = start or _UNDATED, False
    times = {}
    for number, stamp in stamps.items():
        try:
            time = _parse(stamp, previous.astimezone(), day_first).astimezone(UTC)
            if running and is_clock(stamp):
                time = previous + (time - previous + _JITTER) % turn - _JITTER
            if not 1900 < time.year < 3000:
                raise ValueError("out of range")
        except (ValueError, ArithmeticError, OSError):
            raise UserError(
                f"{unit} {number}: {stamp[:40]!r} is not a time. Write it like 2026-03-02T09:14:00Z."
            ) from None
        times[number] = previous = time
        running = is_clock(stamp)
    return times


def _parse(stamp: str, previous: datetime, day_first: bool) -> datetime:
    if _EPOCH.fullmatch(stamp):
        seconds = float(stamp)
        for _ in ("milli", "micro", "nano"):
            seconds /= 1000 if seconds > 1e11 else 1
        return datetime.fromtimestamp(seconds, UTC)
    if len(stamp) > 100:
        raise ValueError("too long")
    day = previous.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    time: datetime = parser.parse(
        _ZONE_WORDS.sub("", stamp.upper()),
        default=day,
        dayfirst=day_first and bool(_YEAR_LAST.search(stamp)),
        tzinfos=_offset,
    )
    has_year = re.search(r"\d{4}", stamp) or _YEAR_LAST.search(stamp)
    return time if has_year or day.month - time.month < 6 else time.replace(year=time.year + 1)


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone is None or seconds is not None:
        return seconds
    if zone not in _ZONES:
        raise ValueError("a zone that is unknown or has several meanings")
    return 3600 * _ZONES[zone]


def _day_first(stamps: Mapping[int, str], unit: str) -> bool:
    dates = {number: found for number, stamp in stamps.items() if (found := _YEAR_LAST.search(stamp))}
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates.values())
    month_first = any(int(date[3]) > 12 for date in dates.values())
    for number, date in dates.items():
        if day_first == month_first and int(date[1]) != int(date[3]):
            raise UserError(
                f"{unit} {number}: {date[0]!r} could be day first or month first. "
                "Write dates like 2026-03-02."
            )
    return day_first


def _on_twelve_hours(stamps: Mapping[int, str]) -> bool:
    """Some logs go from 12:59 to 01:00 with no "pm"."""
    clocks = [found for stamp in stamps.values() if (found := _CLOCK.fullmatch(stamp))]
    hours = {int(clock[1]) for clock in clocks}
    return {1, 12} <= hours <= set(range(1, 13)) and not any("m" in clock[0].lower() for clock in clocks)
