"""All that the bot keeps about one platform: an SQLite file and a cache of summaries."""

import sqlite3
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from summbot.chat import Room, UserError
from summbot.store.changes import Changes
from summbot.store.database import Database
from summbot.store.eraser import Eraser
from summbot.store.history import History
from summbot.store.memo import Cache
from summbot.store.notes import Notes
from summbot.store.outbox import Outbox
from summbot.store.people import People
from summbot.store.positions import Positions
from summbot.store.rooms import Rooms
from summbot.store.search import Search

RESTORED = "bot restored"  # A key of the state.
_PREFIX = "history-"


class Store:
    def __init__(self, data_dir: Path, platform: str) -> None:
        self.db = Database(history_in(data_dir, platform))
        self.changes = Changes(self.db)
        self.cache = Cache(data_dir / f"summaries-{platform}", self.changes)
        self.rooms = Rooms(self.db, self.changes)
        self.history = History(self.db, self.changes)
        self.notes = Notes(self.db, self.changes)
        self.search = Search(self.db)
        self.positions = Positions(self.db)
        self.people = People(self.db)
        self.outbox = Outbox(self.db)
        self.eraser = Eraser(self.db, self.history, self.changes)

    def remember(self, state: Mapping[str, str]) -> None:
        for key, value in state.items():
            self.db.run("REPLACE INTO state VALUES (?, ?)", key, value)

    def recall(self, key: str) -> str | None:
        value: str | None = self.db.value("SELECT value FROM state WHERE key = ?", key)
        return value

    def before_restore(self, time: datetime) -> bool:
        """Whether what happened then may have been answered already, though the store no longer knows."""
        restored = self.recall(RESTORED)
        return restored is not None and time < datetime.fromisoformat(restored)

    def rooms_called(self, name: str) -> list[Room]:
        """By id or by name, with or without "#". Names need not be unique."""
        rooms, name = self.rooms.all(), name.removeprefix("#")
        for wanted in (_slug(name), _slug(name.partition(":")[0])):  # A Matrix alias ends in its server.
            if found := [room for room in rooms if room.id == name] or [
                room for room in rooms if _slug(room.name) == wanted
            ]:
                return found
        return []

    def unmuted_rooms(self, person: str, limit: int) -> list[str]:
        muted = self.people.muted(person)
        return [room for room in self.rooms.likely_of(person, limit) if room not in muted]

    def size(self) -> int:
        size: int = self.db.value("PRAGMA page_count") * self.db.value("PRAGMA page_size")
        return size

    def compact(self) -> None:
        """Rewrite both files. `secure_delete` misses the copy that a row leaves when it changes page."""
        self.cache.compact()
        self.db.run("VACUUM")

    def close(self) -> None:
        self.cache.close()
        self.db.close()


def _slug(name: str) -> str:
    return "-".join(name.casefold().split())


def history_in(data_dir: Path, platform: str) -> Path:
    return data_dir / f"{_PREFIX}{platform}.db"


def platforms_in(data_dir: Path) -> list[str]:
    """The platforms that have a history there."""
    return [path.stem.removeprefix(_PREFIX) for path in sorted(data_dir.glob(f"{_PREFIX}*.db"))]


def erase(store: Store, people: Mapping[str, datetime], rooms: Mapping[str, datetime]) -> int:
    """Down to the bytes. What each said up to the time given is not stored again."""
    try:
        with store.db.transaction():
            erased = sum(store.eraser.person(person, time) for person, time in people.items())
            for room, time in rooms.items():
                erased += store.eraser.messages_of(room)
                store.eraser.bar(room, time)
        store.cache.sweep()
        for _ in store.eraser.scrub():
            pass
        store.compact()
        if not store.db.empty_log(wait=True):
            raise sqlite3.OperationalError("the database is busy")
    except sqlite3.OperationalError as error:
        raise UserError(
            f"Could not finish erasing: {error}. Check the free space and run it again."
        ) from None
    return erased
