"""Readies a history that comes from a backup, so that it repeats and revives as little as it can."""

import sqlite3
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from summbot.store import RESTORED, Store, erase
from summbot.store.database import moment, read_only


@dataclass(frozen=True, slots=True)
class OptOuts:
    forgotten: dict[str, datetime]  # People and rooms.
    off: list[str]
    mutes: list[tuple[str, str]]


def opt_outs_in(history: Path) -> OptOuts | None:
    """None if the file is missing, or too damaged to say."""
    try:
        with read_only(history) as db:
            return OptOuts(
                {id_: moment(time) for id_, time in db.execute("SELECT id, time FROM forgotten")},
                [person for (person,) in db.execute("SELECT person FROM preferences WHERE off")],
                db.execute("SELECT person, room FROM mutes").fetchall(),
            )
    except sqlite3.Error:
        return None


def mark_restored(store: Store) -> None:
    store.remember({RESTORED: datetime.now(UTC).isoformat()})
    store.db.run("UPDATE outbox SET attempted = 1 WHERE stage = 'send'")  # They may have gone out since.


def carry_over(store: Store, chosen: OptOuts, backed_up: datetime) -> None:
    since = {id_: time for id_, time in chosen.forgotten.items() if time >= backed_up}
    rooms = {id_: time for id_, time in since.items() if store.rooms.get(id_)}
    if since:
        erase(store, {id_: time for id_, time in since.items() if id_ not in rooms}, rooms)
    for person in chosen.off:
        store.people.prefer(person, replace(store.people.preferences(person), off=True))
    for person, room in chosen.mutes:
        store.people.mute(person, room)
