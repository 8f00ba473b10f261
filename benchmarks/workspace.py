"""Fills a store as a large workspace would, by repeating the real messages and vectors that it holds."""

from datetime import UTC, datetime, timedelta

from summbot.chat import Room
from summbot.store import Store
from summbot.store.positions import Position

PEOPLE, ROOMS, MESSAGES = 10_000, 1_000, 1_000_000
ROOMS_EACH = 10


def repeat(store: Store, model_room: str, room: str, copies: int, apart: timedelta) -> None:
    """Each copy of the model room's messages is older than the one before it."""
    db = store.db
    with db.transaction():
        last = db.value("SELECT max(seq) FROM messages")
        for copy in range(copies):
            offset = db.value("SELECT max(seq) FROM messages")
            values = offset, room, (copy + 1) * apart // timedelta(microseconds=1), f"{copy}-", model_room
            db.run(
                """INSERT INTO messages SELECT seq + ?1, ?2, time - ?3, author, is_bot, shared, words,
                mentions, ?4 || id, NULL, NULL, unreadable, name, text FROM messages WHERE room = ?5""",
                *values,
            )
            db.run(
                """INSERT INTO notes SELECT seq + ?1, ?2, n.time - ?3, ?4 || topic, reader, meaning, role
                FROM messages m CROSS JOIN notes n USING (seq) WHERE m.room = ?5""",
                *values,
            )
        db.run("INSERT INTO search (rowid, text) SELECT seq, text FROM messages WHERE seq > ?", last)


def fill(store: Store, model_room: str, readers: list[str]) -> None:
    """Half of the members of each room have a backlog there. `readers` join rooms too, and have none."""
    db, now, day = store.db, datetime.now(UTC), timedelta(days=1)
    rooms = [f"filler-{number}" for number in range(ROOMS)]
    held = db.value("SELECT count(*) FROM notes WHERE room = ?", model_room)
    for room in rooms:
        store.rooms.save(Room(room, room))
        repeat(store, model_room, room, -(-MESSAGES // (ROOMS * held)), day)
    with db.transaction():
        for number, person in enumerate([*readers, *(f"person-{number}" for number in range(PEOPLE))]):
            for step in range(ROOMS_EACH):
                room = rooms[(number + 101 * step) % ROOMS]
                upto = now if person in readers or step % 2 else now - 1.5 * day
                store.rooms.was_active(room, person, upto)
                store.positions.save(Position(room, person, upto, upto))
    db.empty_log(wait=True)
