"""The rooms that the bot is in, and since when each person may read them."""

from datetime import datetime

from summbot.chat import Room
from summbot.store.changes import WHOLE_ROOM, Changes
from summbot.store.database import NEVER, Database, moment

# Someone whose joining we never saw has been there at least since they first did something.
_PRESENT_SINCE = "CASE WHEN joined > departed THEN joined ELSE first_active END"


def _room(row: tuple[str, str, int, int, int]) -> Room:
    return Room(row[0], row[1], bool(row[2]), bool(row[3]), bool(row[4]))


def open_to_newcomers(room: Room) -> bool:
    """In an encrypted room they would lack the keys, whatever its settings say."""
    return room.shares_history and not room.encrypted


class Rooms:
    def __init__(self, db: Database, changes: Changes) -> None:
        self._db = db
        self._changes = changes

    def get(self, room: str) -> Room | None:
        row = self._db.row("SELECT * FROM rooms WHERE id = ?", room)
        return _room(row) if row else None

    def all(self) -> list[Room]:
        return [_room(row) for row in self._db.rows("SELECT * FROM rooms ORDER BY rowid")]

    def likely_of(self, person: str, limit: int) -> list[str]:
        """Rooms with history: those where this person was seen, then the most recently active."""
        rows = self._db.rows(
            """SELECT id, (SELECT max(time) FROM messages WHERE room = rooms.id) AS latest
            FROM rooms WHERE latest IS NOT NULL
            ORDER BY id IN (SELECT room FROM members WHERE person = ?) DESC, latest DESC LIMIT ?""",
            person,
            limit,
        )
        return [row[0] for row in rows]

    def save(self, room: Room) -> None:
        if self.get(room.id) != room:
            values = room.id, room.name, room.public, room.encrypted, room.shares_history
            self._db.run("REPLACE INTO rooms VALUES (?, ?, ?, ?, ?)", *values)
            self._changes.record(room.id)

    def move(self, room: str, to: str, *, with_history: bool) -> None:
        if room == to:
            return
        tables = ["mutes", "schedules"]
        if with_history:
            tables += ["messages", "revisions", "tombstones", "members", "positions"]
        for table in tables:
            self._db.run(f"UPDATE OR IGNORE {table} SET room = ? WHERE room = ?", to, room)
        if with_history:
            for table in ("rooms", "forgotten"):
                self._db.run(f"UPDATE OR IGNORE {table} SET id = ? WHERE id = ?", to, room)
            self._db.run(
                "UPDATE notes SET room = ?1 WHERE seq IN (SELECT seq FROM messages WHERE room = ?1)", to
            )
            self._changes.record(room, WHOLE_ROOM)

    def joined(self, room: str, person: str, time: datetime) -> None:
        self._db.run(
            """INSERT INTO members (room, person, joined) VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET joined = max(joined, ?3)""",
            room,
            person,
            time,
        )
        self._changes.record(room)

    def left(self, room: str, person: str, time: datetime) -> None:
        self._db.run(
            """INSERT INTO members (room, person, departed) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE
            SET departed = max(departed, ?3), first_active = iif(first_active > ?3, first_active, NULL)""",
            room,
            person,
            time,
        )
        self._db.run(
            "DELETE FROM positions WHERE room = ? AND person = ? AND active <= ?", room, person, time
        )
        self._changes.record(room)

    def was_active(self, room: str, person: str, time: datetime) -> None:
        self._db.run(
            """INSERT INTO members (room, person, first_active) VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET first_active = ?3 WHERE first_active IS NULL AND departed < ?3""",
            room,
            person,
            time,
        )

    def present_since(self, room: str, person: str) -> datetime:
        """The start of this person's present stay, as far as it can be proved."""
        since = self._db.value(
            f"SELECT {_PRESENT_SINCE} FROM members WHERE room = ? AND person = ?", room, person
        )
        return moment(since) if since else NEVER

    def all_present_since(self, room: str) -> datetime:
        since = self._db.value(f"SELECT max({_PRESENT_SINCE}) FROM members WHERE room = ?", room)
        return moment(since) if since else NEVER
