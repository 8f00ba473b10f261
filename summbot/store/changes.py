"""A log of edits, deletions and changes of access, for work that began before them to find out."""

from collections.abc import Collection

from summbot.store.database import Database

WHOLE_ROOM = ""


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, room: str, topic: str | None = None) -> None:
        """With no topic, cards in the making are stale but nothing cached is."""
        self._db.run("INSERT INTO changes (room, topic) VALUES (?, ?)", room, topic)

    def mark(self) -> int:
        """Take it before reading what the work is made from."""
        return self._db.value("SELECT seq FROM sqlite_sequence WHERE name = 'changes'") or 0

    def since(self, mark: int) -> set[tuple[str, str | None]]:
        return set(self._db.rows("SELECT room, topic FROM changes WHERE id > ?", mark))

    def touched(self, mark: int, topics: Collection[tuple[str, str | None]]) -> bool:
        """`WHOLE_ROOM` stands for every topic, on either side."""
        rooms = {room for room, _ in topics}
        return any(
            (room, topic) in topics or (room, WHOLE_ROOM) in topics or (topic == WHOLE_ROOM and room in rooms)
            for room, topic in self.since(mark)
        )
