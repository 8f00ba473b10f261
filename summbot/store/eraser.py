"""Forgetting: people, rooms and old messages, and then the bytes that SQLite would leave behind."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta

from summbot.store.changes import Changes
from summbot.store.database import Database
from summbot.store.history import History

REMEMBER_KEYS = timedelta(days=2)  # Longer than any command is accepted, so none runs twice.
_BATCH = 500
_MAX_STRUCTURE_BYTES = 2000  # About 500 levels of the search index.


class Eraser:
    def __init__(self, db: Database, history: History, changes: Changes) -> None:
        self._db = db
        self._history = history
        self._changes = changes

    def knows(self, person: str) -> bool:
        sql = """SELECT 1 FROM members WHERE person = ?1 UNION ALL SELECT 1 FROM outbox WHERE recipient = ?1
            UNION ALL SELECT 1 FROM preferences WHERE person = ?1
            UNION ALL SELECT 1 FROM forgotten WHERE id = ?1
            UNION ALL SELECT 1 FROM messages WHERE author = ?1 LIMIT 1"""
        return bool(self._db.row(sql, person))

    def person(self, person: str, now: datetime) -> int:
        """Gives the number of messages erased. When they joined is kept, as it limits shared cards."""
        db = self._db
        erased = self._history.erase("author = ?", person)
        db.run("DELETE FROM revisions WHERE author = ?", person)
        for table in ("positions", "preferences", "mutes", "schedules", "verdicts", "feedback"):
            db.run(f"DELETE FROM {table} WHERE person = ?", person)
        db.run(
            """UPDATE outbox SET stage = 'done', request = '', rooms = '[]'
            WHERE recipient = ? OR instr(request, ?)""",
            *(person, json.dumps(person)),
        )
        self.bar(person, now)
        return erased

    def messages_of(self, room: str) -> int:
        erased = self._history.erase("room = ?", room)
        for table in ("revisions", "positions", "verdicts"):
            self._db.run(f"DELETE FROM {table} WHERE room = ?", room)
        self._changes.record(room)
        return erased

    def room(self, room: str) -> None:
        self.messages_of(room)
        for table in ("members", "mutes", "schedules"):
            self._db.run(f"DELETE FROM {table} WHERE room = ?", room)
        self._db.run("DELETE FROM rooms WHERE id = ?", room)

    def bar(self, person_or_room: str, now: datetime) -> None:
        """Keep a later backfill from bringing the messages back."""
        self._db.run("REPLACE INTO forgotten VALUES (?, ?)", person_or_room, now)

    def expire(self, cutoff: datetime, now: datetime) -> Iterator[None]:
        """Erase what is older than `cutoff`, pausing between short transactions."""
        db = self._db
        oldest = f"seq IN (SELECT seq FROM messages WHERE room = ? AND time < ? ORDER BY time LIMIT {_BATCH})"
        for (room,) in db.rows("SELECT id FROM rooms"):
            while db.row("SELECT 1 FROM messages WHERE room = ? AND time < ? LIMIT 1", room, cutoff):
                with db.transaction():
                    self._history.erase(oldest, room, cutoff)
                yield
        with db.transaction():
            db.run(
                """DELETE FROM revisions WHERE time < ? AND NOT EXISTS
                (SELECT 1 FROM messages m WHERE m.room = revisions.room AND m.id = revisions.message)""",
                cutoff,
            )
            for table in ("tombstones", "forgotten", "verdicts"):
                db.run(f"DELETE FROM {table} WHERE time < ?", cutoff)
            db.run(
                "DELETE FROM outbox WHERE created < ? AND cause != 'greeting'",
                min(cutoff, now - REMEMBER_KEYS),
            )
            db.run("DELETE FROM changes WHERE time < strftime('%s', 'now', '-1 day') * 1000000")

    def scrub(self) -> Iterator[None]:
        """Rewrite the search index in short steps. Until then it keeps the words of a deleted message."""
        db = self._db
        # Older SQLite, such as 3.40, adds levels at each full merge, and at 2,000 calls the file corrupt.
        if db.value("SELECT length(block) FROM search_data WHERE id = 10") > _MAX_STRUCTURE_BYTES:
            db.run("INSERT INTO search (search) VALUES ('rebuild')")
            return
        # At the default of 4, two or three messages that arrive between steps end the merge early.
        db.run("INSERT INTO search (search, rank) VALUES ('usermerge', 2)")
        pages = -64  # A negative number starts a merge of everything, and a positive one continues it.
        while True:
            before = db.connection.total_changes
            db.run("INSERT INTO search (search, rank) VALUES ('merge', ?)", pages)
            if db.connection.total_changes - before < 2:
                return
            pages = abs(pages)
            yield
