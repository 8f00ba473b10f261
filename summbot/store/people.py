"""What each person has chosen: preferences, muted rooms, scheduled digests, and their feedback."""

import json
from dataclasses import dataclass
from datetime import datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from summbot.cards import Audience, Length
from summbot.store.database import Database, moment

ALL_ROOMS = ""


@dataclass(frozen=True, slots=True)
class Preferences:
    off: bool = False
    length: Length = "normal"
    follows: tuple[str, ...] = ()
    quiet: tuple[time, time] | None = None
    chosen_zone: str | None = None
    platform_zone: str | None = None
    audience: Audience = "standard"

    def zone(self, default: str) -> ZoneInfo:
        try:
            return ZoneInfo(self.chosen_zone or self.platform_zone or default)
        except (ZoneInfoNotFoundError, ValueError, OSError):  # A profile can hold any text.
            return ZoneInfo(default)


@dataclass(frozen=True, slots=True)
class Schedule:
    person: str
    room: str  # Or `ALL_ROOMS`.
    weekday: int | None  # Monday is 0. None is every day.
    at: time
    covered: datetime  # The next digest begins here.
    due: datetime


class People:
    def __init__(self, db: Database) -> None:
        self._db = db

    def preferences(self, person: str) -> Preferences:
        row = self._db.row("SELECT * FROM preferences WHERE person = ?", person)
        if row is None:
            return Preferences()
        _, off, length, follows, start, end, chosen_zone, platform_zone, audience = row
        quiet = (time.fromisoformat(start), time.fromisoformat(end)) if start else None
        subjects = tuple(json.loads(follows))
        return Preferences(bool(off), length, subjects, quiet, chosen_zone, platform_zone, audience)

    def prefer(self, person: str, chosen: Preferences) -> None:
        self._db.run(
            "REPLACE INTO preferences VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(person, chosen.off, chosen.length, json.dumps(chosen.follows)),
            *([edge.isoformat() for edge in chosen.quiet] if chosen.quiet else [None, None]),
            *(chosen.chosen_zone, chosen.platform_zone, chosen.audience),
        )

    def muted(self, person: str) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT room FROM mutes WHERE person = ?", person)}

    def mute(self, person: str, room: str) -> None:
        self._db.run("INSERT OR IGNORE INTO mutes VALUES (?, ?)", person, room)

    def unmute(self, person: str, room: str) -> None:
        self._db.run("DELETE FROM mutes WHERE person = ? AND room = ?", person, room)

    def schedules(self, person: str) -> list[Schedule]:
        return self._schedules("person = ?", person)

    def schedules_due(self, now: datetime) -> list[Schedule]:
        return self._schedules("due <= ?", now)

    def _schedules(self, where: str, value: object) -> list[Schedule]:
        rows = self._db.rows(f"SELECT * FROM schedules WHERE {where}", value)
        return [
            Schedule(person, room, weekday, time.fromisoformat(at), moment(covered), moment(due))
            for person, room, weekday, at, covered, due in rows
        ]

    def schedule(self, plan: Schedule) -> None:
        self._db.run(
            "REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?)",
            *(plan.person, plan.room, plan.weekday, plan.at.isoformat(), plan.covered, plan.due),
        )

    def unschedule(self, plan: Schedule) -> None:
        self._db.run("DELETE FROM schedules WHERE person = ? AND room = ?", plan.person, plan.room)

    def rate(self, card: str, person: str, useful: bool, when: datetime) -> None:
        self._db.run(
            """INSERT INTO feedback VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET useful = ?3, time = ?4 WHERE time <= ?4""",
            *(card, person, useful, when),
        )

    def ratings(self) -> tuple[int, int]:
        """How many stand as useful, and how many as not."""
        useful, not_useful = self._db.row("SELECT total(useful), total(NOT useful) FROM feedback")
        return int(useful), int(not_useful)
