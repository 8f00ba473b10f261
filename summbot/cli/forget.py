"""`summbot forget`: finds the person or the room on every platform, and erases them there."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from summbot.chat import UserError
from summbot.store import Store, erase, platforms_in


def forget(data_dir: Path, *, user: str | None = None, room: str | None = None) -> int:
    """Erase a person (by id) or a room (by id or name), and return the number of messages erased.

    A bot may be running meanwhile.
    """
    platforms = platforms_in(data_dir)
    if not platforms:
        raise UserError(f"{data_dir} holds no history. Check data_dir.")
    erased, found, now = 0, False, datetime.now(UTC)
    for platform in platforms:
        with closing(Store(data_dir, platform)) as store:
            rooms = store.rooms_called(room) if room else []
            if len(rooms) > 1:
                raise UserError(
                    f"Several rooms have that name. Give one id: {', '.join(r.id for r in rooms)}"
                )
            known = user if user and store.eraser.knows(user) else None
            if known or rooms:
                found = True
                erased += erase(store, {known: now} if known else {}, {room.id: now for room in rooms})
    if not found:
        raise UserError("Nothing is stored about that. Give a person's id, or a room's id or name.")
    return erased
