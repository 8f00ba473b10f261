"""Narrows a long history to the few conversations that could bear on a query."""

import heapq
import json
import re
from collections.abc import Iterator, Sequence

import numpy as np

from summbot.chat import Note
from summbot.store.database import Database
from summbot.store.notes import COLUMNS, IN_VIEW, View, to_note

ENOUGH = 1500  # A history this short is handed over whole.
_HITS = 50  # By each of words, meaning and author.
_AROUND = 10  # Messages on either side of a hit.
_MAX_VECTORS = 200_000
_MAX_TERMS = 16
# Ranking would discount these anyway, but only after visiting most of the index.
_COMMON = re.compile(
    r"an?|and|are|at|be|did|do|does|for|how|i|in|is|it|of|on|or|that|the|this|to|was|we|wh(at|en|ere|ich|o|y)|you"
)


class Search:
    def __init__(self, db: Database) -> None:
        self._db = db

    def candidates(self, views: Sequence[View], query: str, meaning: bytes) -> list[Note]:
        """Notes from these views alone, oldest first."""
        chosen: set[int] = set()
        for view in views:
            sql = f"SELECT seq FROM messages m WHERE {IN_VIEW} LIMIT ?"
            chosen.update(row[0] for row in self._db.rows(sql, *view.values, ENOUGH + 1 - len(chosen)))
        if len(chosen) > ENOUGH:
            by_room = {view.room: view for view in views}
            found = (
                self._by_words(views, query),
                self._by_meaning(views, meaning),
                self._by_author(views, query),
            )
            hits = {seq for ranking in found for seq in ranking}
            chosen = {near for seq in hits for near in self._around(seq, by_room)}
        rows = self._db.rows(
            f"""SELECT {COLUMNS} FROM messages m JOIN notes n USING (seq)
            WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY m.time, seq""",
            json.dumps(list(chosen)),
        )
        return [to_note(row) for row in rows]

    def _by_words(self, views: Sequence[View], query: str) -> list[int]:
        words = dict.fromkeys(
            word for word in re.findall(r"\w+", query.lower()) if not _COMMON.fullmatch(word)
        )
        if not words:
            return []
        rows = self._db.rows(
            f"""WITH views (room, present_since, after, until) AS MATERIALIZED
                (VALUES {", ".join(["(?, ?, ?, ?)"] * len(views))})
            SELECT seq FROM search CROSS JOIN messages m ON seq = search.rowid JOIN views USING (room)
            WHERE search MATCH ? AND (shared OR time >= present_since) AND time > after AND time <= until
            ORDER BY bm25(search), seq DESC LIMIT {_HITS}""",
            *(value for view in views for value in view.values),
            " OR ".join(f'"{word}"' for word in list(words)[:_MAX_TERMS]),  # Quoted, a word is never syntax.
        )
        return [row[0] for row in rows]

    def _by_meaning(self, views: Sequence[View], meaning: bytes) -> list[int]:
        if not meaning:
            return []
        query = np.frombuffer(meaning, np.int8).astype(np.float32)
        best: list[tuple[float, int]] = []
        for view in views:
            cursor = self._db.run(
                f"""SELECT seq, meaning FROM messages m CROSS JOIN notes n USING (seq)
                WHERE {IN_VIEW} AND length(meaning) = ? ORDER BY m.time DESC LIMIT ?""",
                *(*view.values, len(meaning), _MAX_VECTORS // len(views)),
            )
            while rows := cursor.fetchmany(4096):
                vectors = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(len(rows), -1)
                scores = np.einsum("ij,j->i", vectors.astype(np.float32), query)
                best += [(float(scores[at]), rows[at][0]) for at in np.argsort(-scores)[:_HITS]]
        return [seq for _, seq in heapq.nlargest(_HITS, best)]

    def _by_author(self, views: Sequence[View], query: str) -> list[int]:
        name = re.search(r"(?<!\w)@(\w+)", query)
        if not name:
            return []
        sql = f"""SELECT time, seq FROM messages m WHERE {IN_VIEW} AND instr(lower(name), lower(?))
            ORDER BY time DESC LIMIT {_HITS}"""
        rows = [row for view in views for row in self._db.rows(sql, *view.values, name[1])]
        return [seq for _, seq in heapq.nlargest(_HITS, rows)]

    def _around(self, seq: int, views: dict[str, View]) -> Iterator[int]:
        """A hit, its neighbours in its conversation, and how that ended, where corrections are."""
        hit = self._db.row("SELECT room, time, topic FROM notes WHERE seq = ?", seq)
        if hit is None or hit[0] not in views:
            return
        yield seq
        room, time, topic = hit
        for side, order in (("<=", "DESC"), (">=", "ASC"), (">=", "DESC")):
            rows = self._db.rows(
                f"""SELECT seq FROM notes n CROSS JOIN messages m USING (seq)
                WHERE n.room = ? AND topic = ? AND n.time {side} ? AND {IN_VIEW}
                ORDER BY n.time {order} LIMIT {_AROUND}""",
                *(room, topic, time, *views[room].values),
            )
            yield from (row[0] for row in rows)
