"""The stretch of a file that `--since` and `--until` pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time

from summbot.chat import Export, Message, UserError
from summbot.digest.times import parse_time
from summbot.platforms.files.stamps import is_clock, is_dated


@dataclass(frozen=True, slots=True)
class Period:
    since: datetime | None = None
    until: datetime | None = None  # Not included.

    @property
    def shown(self) -> datetime | None:
        return self.since if self.since and is_dated(self.since) else None

    def split(self, messages: Sequence[Message]) -> tuple[list[Message], list[Message]]:
        """The messages before the period, and those in it. One with no time goes with the one before it."""
        before: list[Message] = []
        within: list[Message] = []
        sent = next((message.time for message in messages if message.time), None)
        for message in messages:
            sent = message.time or sent
            if sent and self.since and sent < self.since:
                before.append(message)
            elif not (sent and self.until and sent >= self.until):
                within.append(message)
        return before, within


def read_period(since: str | None, until: str | None, exports: Sequence[Export], now: datetime) -> Period:
    if since is None and until is None:
        return Period()
    last = max((each.time for export in exports for each in export.messages if each.time), default=None)
    if last is None:
        raise UserError("These messages have no times. Leave out --since and --until.")
    last_day_ends = datetime.combine(last.astimezone(now.tzinfo), time.max, now.tzinfo)

    def read(typed: str | None) -> datetime | None:
        if typed is None:
            return None
        if is_clock(typed):
            return parse_time(typed, last_day_ends)
        if not is_dated(last):
            raise UserError("These messages have no dates. Give a time of day, such as 9:30.")
        return parse_time(typed, now)

    period = Period(read(since), read(until))
    if period.since and period.until and period.since >= period.until:
        raise UserError("--since must be earlier than --until. A date alone means the start of that day.")
    return period
