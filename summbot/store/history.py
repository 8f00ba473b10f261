"""Writes messages. Events may come twice and in any order: the result is the same."""

import json
from collections.abc import Sequence
from datetime import datetime

from summbot.chat import MAX_MESSAGE_CHARS, Deleted, Edited, Message, Room
from summbot.store.changes import Changes
from summbot.store.database import Database
from summbot.store.rooms import open_to_newcomers


def _content(text: str, mentions: Sequence[str]) -> tuple[str, str]:
    return json.dumps(list(mentions)), text[:MAX_MESSAGE_CHARS]


def _words(text: str) -> int:
    return max(len(text.split()), len(text.encode(errors="replace")) // 8)  # Some scripts have no spaces.


class History:
    def __init__(self, db: Database, changes: Changes) -> None:
        self._db = db
        self._changes = changes
        self.left_traces = True  # Of erased text, in the index or the log. A crash may have left some.

    def post(self, room: Room, message: Message, time: datetime) -> None:
        db, author = self._db, message.author
        if not message.id:
            raise ValueError("a message needs an id")
        if self._barred(room.id, author.id, time, message.id):
            return
        held = db.row(
            "SELECT unreadable, shared FROM messages WHERE room = ? AND id = ?", room.id, message.id
        )
        if held:
            if message.unreadable or not held[0]:
                return
            self._drop("room = ? AND id = ?", room.id, message.id)
        mentions, text = _content(message.text, message.mentions)
        seq = db.run(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(room.id, time, author.id, author.is_bot, held[1] if held else open_to_newcomers(room)),
            *(_words(text), mentions, message.id, message.thread, message.reply_to, message.unreadable),
            *(author.name, text),
        ).lastrowid
        db.run("INSERT INTO search (rowid, text) VALUES (?, ?)", seq, text)
        db.run("INSERT INTO notes (seq, room, time) VALUES (?, ?, ?)", seq, room.id, time)
        self._settle(room, message.id)

    def edit(self, room: Room, edit: Edited) -> None:
        if self._barred(room.id, edit.author, edit.time, edit.message, edit.revision):
            return
        self.left_traces = True
        self._db.run(
            """INSERT INTO revisions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT DO UPDATE SET time = ?5, mentions = ?6, text = ?7 WHERE time <= ?5""",
            *(room.id, edit.message, edit.revision or "", edit.author, edit.time),
            *_content(edit.text, edit.mentions),
        )
        self._settle(room, edit.message)

    def delete(self, room: Room, deleted: Deleted, now: datetime) -> None:
        key = room.id, deleted.message
        self._db.run("INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)", *key, now)
        self.erase("room = ? AND id = ?", *key)
        early = self._db.run("DELETE FROM revisions WHERE room = ? AND message = ?", *key).rowcount
        undone = self._db.rows("DELETE FROM revisions WHERE room = ? AND id = ? RETURNING message", *key)
        if early or undone:
            self.left_traces = True
            self._changes.record(room.id)
        for (message,) in undone:
            self._settle(room, message)

    def erase(self, where: str, *values: object) -> int:
        """Remove the messages that match, with all that was derived from them."""
        self._db.run(
            f"DELETE FROM revisions WHERE (room, message) IN (SELECT room, id FROM messages WHERE {where})",
            *values,
        )
        return self._drop(where, *values)

    def _drop(self, where: str, *values: object) -> int:
        self.left_traces = True
        self._db.run(
            f"""INSERT INTO changes (room, topic)
            SELECT DISTINCT room, topic FROM notes WHERE seq IN (SELECT seq FROM messages WHERE {where})""",
            *values,
        )
        self._db.run(
            f"""INSERT INTO search (search, rowid, text)
            SELECT 'delete', seq, text FROM messages WHERE {where}""",
            *values,
        )
        return self._db.run(f"DELETE FROM messages WHERE {where}", *values).rowcount

    def _barred(
        self, room: str, author: str, time: datetime, message: str, revision: str | None = None
    ) -> bool:
        return bool(
            self._db.row("SELECT 1 FROM tombstones WHERE room = ? AND id IN (?, ?)", room, message, revision)
            or self._db.row("SELECT 1 FROM forgotten WHERE id IN (?, ?) AND time >= ?", room, author, time)
        )

    def _settle(self, room: Room, message: str) -> None:
        """Give the message the text of its author's latest revision."""
        db = self._db
        row = db.row(
            """SELECT seq, r.id, r.mentions, r.text, m.mentions, m.text
            FROM revisions r JOIN messages m ON m.room = r.room AND m.id = r.message AND m.author = r.author
            WHERE r.room = ? AND r.message = ? AND NOT unreadable ORDER BY r.time DESC, r.id DESC LIMIT 1""",
            room.id,
            message,
        )
        if row is None:
            return
        seq, revision, mentions, text, old_mentions, old_text = row
        if revision:
            db.run(
                """INSERT OR IGNORE INTO revisions
                SELECT room, id, id, author, 0, mentions, text FROM messages WHERE seq = ?""",
                seq,
            )
        if (mentions, text) == (old_mentions, old_text):
            return
        self.left_traces = True
        db.run("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", seq, old_text)
        db.run("INSERT INTO search (rowid, text) VALUES (?, ?)", seq, text)
        db.run(
            "UPDATE messages SET mentions = ?, text = ?, words = ?, shared = shared AND ? WHERE seq = ?",
            *(mentions, text, _words(text), open_to_newcomers(room), seq),
        )
        db.run("UPDATE notes SET reader = NULL, meaning = x'', role = x'' WHERE seq = ?", seq)
        self._changes.record(room.id, db.value("SELECT topic FROM notes WHERE seq = ?", seq))
