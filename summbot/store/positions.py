"""How far each person has got in each room, and why they last did or did not get a card."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from summbot.store.database import Database, moment


@dataclass(frozen=True, slots=True)
class Position:
    room: str
    person: str
    upto: datetime  # Read, or told of by a card.
    active: datetime
    # Opening a room to ask what one missed moves `upto`, so the place before that jump is kept for a while.
    skipped_from: datetime | None = None
    skipped_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    send: bool
    reason: str
    rule: str = ""  # The name of the one that objected. It is not stored.


def _position(row: Any) -> Position:
    room, person, upto, active, skipped_from, skipped_at = row
    skipped = (None, None) if skipped_from is None else (moment(skipped_from), moment(skipped_at))
    return Position(room, person, moment(upto), moment(active), *skipped)


class Positions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, room: str, person: str) -> Position | None:
        row = self._db.row("SELECT * FROM positions WHERE room = ? AND person = ?", room, person)
        return _position(row) if row else None

    def of(self, person: str) -> list[Position]:
        return [_position(row) for row in self._db.rows("SELECT * FROM positions WHERE person = ?", person)]

    def behind(self, room: str, time: datetime) -> list[Position]:
        """Those who have not reached `time`, and who want cards about this room. Furthest behind first."""
        rows = self._db.rows(
            """SELECT * FROM positions p WHERE room = ? AND upto < ?
            AND NOT EXISTS (SELECT 1 FROM preferences WHERE person = p.person AND off)
            AND NOT EXISTS (SELECT 1 FROM mutes WHERE person = p.person AND room = p.room) ORDER BY upto""",
            room,
            time,
        )
        return [_position(row) for row in rows]

    def save(self, position: Position) -> None:
        self._db.run(
            "REPLACE INTO positions VALUES (?, ?, ?, ?, ?, ?)",
            *(position.room, position.person, position.upto, position.active),
            *(position.skipped_from, position.skipped_at),
        )

    def caught_up(self, room: str, person: str, upto: datetime) -> None:
        self._db.run(
            """INSERT INTO positions VALUES (?1, ?2, ?3, ?3, NULL, NULL)
            ON CONFLICT DO UPDATE SET upto = max(upto, ?3), skipped_from = NULL, skipped_at = NULL""",
            *(room, person, upto),
        )

    def record(self, person: str, room: str, verdict: Verdict, time: datetime) -> None:
        self._db.run(
            "REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", person, verdict.send, room, verdict.reason, time
        )

    def verdicts(self, person: str) -> list[tuple[str, Verdict, datetime]]:
        """The room, verdict and time of the last card sent and of the last withheld, latest first."""
        rows = self._db.rows(
            "SELECT room, sent, reason, time FROM verdicts WHERE person = ? ORDER BY time DESC", person
        )
        return [(room, Verdict(bool(sent), reason), moment(time)) for room, sent, reason, time in rows]
