"""Reads messages, each with what the pipeline noted of it, and keeps those notes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from summbot.chat import Message, Note, Person
from summbot.store.changes import Changes
from summbot.store.database import EPOCH, NEVER, Database, moment

UNREAD = ""  # The topic of a note that the pipeline has yet to read.
COLUMNS = """m.id, m.room, author, name, is_bot, text, m.time, thread, reply_to, mentions, unreadable,
    iif(reader IS NULL, '', topic), meaning, role"""
IN_VIEW = "m.room = ? AND (shared OR m.time >= ?) AND m.time > ? AND m.time <= ?"


@dataclass(frozen=True, slots=True)
class View:
    """A stretch of one room as one audience may read it. Every read that ends on a card takes one."""

    room: str
    present_since: datetime = NEVER  # Before this, only messages open to newcomers.
    after: datetime = EPOCH
    until: datetime = NEVER

    @property
    def values(self) -> tuple[str, datetime, datetime, datetime]:
        return self.room, self.present_since, self.after, self.until


@dataclass(frozen=True, slots=True)
class Backlog:
    messages: int = 0
    speakers: int = 0
    words: int = 0
    mentioned: bool = False


def to_note(row: Sequence[Any]) -> Note:
    id_, room, author, name, is_bot, text, time, thread, reply_to, mentions, unreadable = row[:11]
    person = Person(author, name, is_bot=bool(is_bot))
    mentioned = () if mentions == "[]" else tuple(json.loads(mentions))
    message = Message(id_, room, person, text, moment(time), thread, reply_to, mentioned, bool(unreadable))
    return Note(message, *row[11:14])


class Notes:
    def __init__(self, db: Database, changes: Changes) -> None:
        self._db = db
        self._changes = changes

    def _newest(self, where: str, *values: object, limit: int = -1, by: str = "m") -> list[Note]:
        """The last `limit` notes that match, oldest first. `by` names the table whose index serves."""
        tables = "messages m CROSS JOIN notes n" if by == "m" else "notes n CROSS JOIN messages m"
        rows = self._db.rows(
            f"""SELECT {COLUMNS} FROM {tables} USING (seq) WHERE {where}
            ORDER BY {by}.time DESC, {by}.seq DESC LIMIT {limit:d}""",
            *values,
        )
        return [to_note(row) for row in reversed(rows)]

    def everything(self, room: str) -> list[Message]:
        return [note.message for note in self._newest("m.room = ?", room)]

    def latest(self, view: View, limit: int) -> list[Note]:
        return self._newest(IN_VIEW, *view.values, limit=limit)

    def thread(self, view: View, root: str, limit: int) -> list[Note]:
        replies = self._newest(f"{IN_VIEW} AND thread = ? AND id != thread", *view.values, root, limit=limit)
        return self._newest(f"{IN_VIEW} AND id = ?", *view.values, root) + replies

    def earlier(self, view: View, topic: str, limit: int) -> list[Note]:
        """How a topic began, and its last messages before the view."""
        where = "n.room = ? AND topic = ? AND n.time <= ? AND (shared OR m.time >= ?) AND reader IS NOT NULL"
        values = view.room, topic, view.after, view.present_since
        notes = self._newest(where, *values, limit=limit, by="n")
        if len(notes) == limit and all(note.message.id != topic for note in notes):
            return self._newest(f"{where} AND m.room = ? AND id = ?", *values, view.room, topic) + notes
        return notes

    def fingerprint(self, view: View, limit: int) -> tuple[str | None, ...]:
        """Which notes `latest` gives, which of them are read, and which `earlier` could add.

        A note that has yet to be read may be put in the topic of its thread, or in one of its own.
        """
        return tuple(
            self._db.row(
                f"""WITH new AS (
                    SELECT seq, m.time, topic, reader, coalesce(thread, id) AS guess
                    FROM messages m CROSS JOIN notes n USING (seq)
                    WHERE {IN_VIEW} ORDER BY m.time DESC, m.seq DESC LIMIT {limit:d})
                SELECT (SELECT group_concat(iif(reader IS NULL, -seq, seq)) FROM new), group_concat(seq)
                FROM notes n CROSS JOIN messages m USING (seq)
                WHERE n.room = ?1 AND reader IS NOT NULL
                AND topic IN (SELECT topic FROM new UNION SELECT guess FROM new WHERE reader IS NULL)
                AND n.time <= (SELECT min(time) FROM new) AND (shared OR m.time >= ?2)""",
                *view.values,
            )
        )

    def backlog(self, view: View, person: str, limit: int) -> Backlog:
        """What other people wrote, counted up to `limit` messages."""
        row = self._db.row(
            f"""SELECT count(*), count(DISTINCT author), total(words), total(instr(mentions, ?)) FROM (
                SELECT author, words, mentions FROM messages m WHERE {IN_VIEW} AND author != ? AND NOT is_bot
                ORDER BY time DESC LIMIT ?)""",
            *(json.dumps(person), *view.values, person, limit),
        )
        return Backlog(row[0], row[1], int(row[2]), bool(row[3]))

    def latest_times(self, room: str, limit: int) -> list[datetime]:
        """When people last wrote, oldest first."""
        rows = self._db.rows(
            "SELECT time FROM messages WHERE room = ? AND NOT is_bot ORDER BY time DESC LIMIT ?", room, limit
        )
        return [moment(row[0]) for row in reversed(rows)]

    def expect_reader(self, reader: str) -> None:
        self._db.run("UPDATE notes SET reader = NULL, meaning = x'', role = x'' WHERE reader != ?", reader)

    def rooms_to_read(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT room FROM notes WHERE reader IS NULL")]

    def total_to_read(self) -> int:
        count: int = self._db.value("SELECT count(*) FROM notes WHERE reader IS NULL")
        return count

    def count_to_read(self, view: View, limit: int) -> int:
        count: int = self._db.value(
            """SELECT count(*) FROM
            (SELECT 1 FROM notes WHERE room = ? AND time > ? AND time <= ? AND reader IS NULL LIMIT ?)""",
            *(view.room, view.after, view.until, limit),
        )
        return count

    def to_read(self, room: str, after: datetime, limit: int) -> list[Note]:
        """The oldest notes that await the pipeline. One that has a topic needs only fresh vectors."""
        rows = self._db.rows(
            f"""SELECT {COLUMNS}, topic FROM notes n CROSS JOIN messages m USING (seq)
            WHERE n.room = ? AND n.time > ? AND reader IS NULL ORDER BY n.time, n.seq LIMIT ?""",
            *(room, after, limit),
        )
        return [Note(to_note(row).message, row[-1] or UNREAD) for row in rows]

    def known_before(self, messages: Sequence[Message], window: int) -> list[Note]:
        """What `Pipeline.link` needs to see of the past."""
        room = messages[0].room
        recent = self._newest(
            "m.room = ? AND m.time <= ? AND reader IS NOT NULL", room, messages[0].time, limit=window
        )
        named = {parent for message in messages for parent in (message.thread, message.reply_to) if parent}
        older = [
            note
            for parent in sorted(named - {note.message.id for note in recent})
            for note in self._newest("m.room = ? AND id = ? AND reader IS NOT NULL", room, parent)
        ]
        return older + recent

    def save(self, notes: Sequence[Note], reader: str) -> None:
        """A message that was edited or deleted while it was being read is passed over."""
        with self._db.transaction():
            for note in notes:
                message = note.message
                held = self._db.row(
                    """SELECT seq, topic FROM messages m JOIN notes n USING (seq)
                    WHERE m.room = ? AND id = ? AND text = ?""",
                    *(message.room, message.id, message.text),
                )
                if held is None:
                    continue
                if held[1] not in (None, note.topic):  # Its text is cached under the topic that it leaves.
                    self._changes.record(message.room, held[1])
                self._db.run(
                    "UPDATE notes SET topic = ?, reader = ?, meaning = ?, role = ? WHERE seq = ?",
                    *(note.topic, reader, note.meaning, note.role, held[0]),
                )
