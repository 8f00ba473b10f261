"""Cards that are owed. An entry says what was asked for and holds no message text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from summbot.store.database import Database, moment

Cause = Literal["command", "home", "return", "schedule", "greeting"]
Stage = Literal["send", "update", "done"]


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    recipient: str  # A person, or the room of a post that nobody asked for.
    cause: Cause
    request: str  # Empty once forgotten.
    created: datetime
    stage: Stage
    attempted: bool  # An earlier try may have arrived.
    failures: int
    handle: str | None
    rooms: tuple[str, ...]  # Those on the card as sent.
    rest: int  # The first section that did not fit, or 0.


class Outbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def _entries(self, where: str, *values: object) -> list[Entry]:
        rows = self._db.rows(
            f"""SELECT key, recipient, cause, request, created, stage, attempted, failures, handle,
            rooms, rest FROM outbox WHERE {where}""",
            *values,
        )
        return [
            Entry(
                key, to, cause, request, moment(time), stage, bool(tried), failures, handle,
                tuple(json.loads(rooms)), rest,
            )
            for key, to, cause, request, time, stage, tried, failures, handle, rooms, rest in rows
        ]  # fmt: skip

    def add(self, key: str, recipient: str, cause: Cause, request: str, now: datetime) -> None:
        self._db.run(
            """INSERT OR IGNORE INTO outbox (key, recipient, cause, request, created, due)
            VALUES (?, ?, ?, ?, ?, ?)""",
            *(key, recipient, cause, request, now, now),
        )

    def get(self, key: str) -> Entry | None:
        return next(iter(self._entries("key = ?", key)), None)

    def due(self, stage: Stage, now: datetime, limit: int) -> list[Entry]:
        """Someone who asked goes first."""
        return self._entries(
            "stage != 'done' AND stage = ? AND due <= ? ORDER BY cause != 'command', rowid LIMIT ?",
            *(stage, now, limit),
        )

    def next_due(self, now: datetime) -> datetime | None:
        due = self._db.value("SELECT min(due) FROM outbox WHERE stage != 'done' AND due > ?", now)
        return moment(due) if due else None

    def count(self, stage: Stage) -> int:
        count: int = self._db.value("SELECT count(*) FROM outbox WHERE stage != 'done' AND stage = ?", stage)
        return count

    def by_handle(self, handle: str) -> Entry | None:
        return next(
            iter(self._entries("handle = ? AND request != '' ORDER BY rowid DESC LIMIT 1", handle)), None
        )

    def last_card(self, person: str) -> Entry | None:
        where = (
            "recipient = ? AND rooms != '[]' AND cause != 'home' ORDER BY created DESC, rowid DESC LIMIT 1"
        )
        return next(iter(self._entries(where, person)), None)

    def since(self, recipient: str, cause: Cause, time: datetime) -> list[Entry]:
        """Oldest first."""
        return self._entries(
            "recipient = ? AND cause = ? AND created > ? ORDER BY created", recipient, cause, time
        )

    def attempt(self, key: str) -> bool:
        """Note that sending begins. False when the entry has been withdrawn."""
        return bool(
            self._db.run("UPDATE outbox SET attempted = 1 WHERE key = ? AND stage = 'send'", key).rowcount
        )

    def shown(self, key: str, stage: Stage, handle: str | None, rooms: Sequence[str], rest: int) -> None:
        self._db.run(
            """UPDATE outbox SET stage = ?, handle = ?, rooms = ?, rest = ?, failures = 0
            WHERE key = ? AND stage != 'done'""",
            *(stage, handle, json.dumps(rooms), rest, key),
        )

    def stop_updating(self, room: str) -> None:
        self._db.run(
            """UPDATE outbox SET stage = 'done'
            WHERE stage = 'update' AND ? IN (SELECT value FROM json_each(rooms))""",
            room,
        )

    def postpone(self, key: str, due: datetime) -> None:
        self._db.run("UPDATE outbox SET due = ?, failures = failures + 1 WHERE key = ?", due, key)

    def close(self, key: str) -> None:
        self._db.run("UPDATE outbox SET stage = 'done' WHERE key = ?", key)
