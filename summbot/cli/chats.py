"""Unlabelled chat to train on: from files, a folder of them, or the bot's own history."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from summbot.chat import Export, Room, UserError
from summbot.platforms.files.formats import read_chat
from summbot.store import Store, platforms_in
from summbot.store.database import EPOCH, NEVER
from summbot.store.notes import View

log = logging.getLogger(__name__)


def read_rooms(path: Path, most: int, *, all_rooms: bool) -> list[Export]:
    """The newest `most` messages, shared evenly among the rooms that everyone may read."""
    if path.is_dir() and platforms_in(path):
        found = list(_history(path, most, all_rooms))
    elif path.is_dir() and not any(path.rglob("????-??-??.json")):  # Those are a Slack export's.
        found = list(_files(path))
    else:
        found = read_chat(path)
    if not found:
        raise UserError(f"{path} holds no chat. Give an export, logs, or the bot's data_dir.")
    allowed = [export for export in found if all_rooms or _is_open(export.room)]
    if not allowed:
        raise UserError(
            f"Nothing in {path} shows that everyone may read its rooms, and a model can repeat what it "
            "learned to anyone. If all the bot's users may read all of it, add --all-rooms."
        )
    if len(allowed) < len(found):
        log.warning("Leaving out %d rooms that not everyone may read.", len(found) - len(allowed))
    rooms = []
    for left, export in zip(
        range(len(allowed), 0, -1), sorted(allowed, key=lambda e: len(e.messages)), strict=True
    ):
        if share := min(len(export.messages), most // left):
            rooms.append(Export(export.room, export.messages[-share:]))
            most -= share
    return rooms


def _is_open(room: Room) -> bool:
    return room.public and room.shares_history and not room.encrypted


def _files(folder: Path) -> Iterator[Export]:
    skipped = []
    for file in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        try:
            yield from read_chat(file)
        except UserError as error:
            skipped.append(error)
    if skipped:
        log.warning("Skipping %d files that cannot be read as chat. The first: %s", len(skipped), skipped[0])


def _history(data_dir: Path, most: int, all_rooms: bool) -> Iterator[Export]:
    """Without people who have turned the bot off, and by default without what newcomers may not read."""
    for platform in platforms_in(data_dir):
        with closing(Store(data_dir, platform)) as store:
            for room in store.rooms.all():
                said = [
                    note.message
                    for note in store.notes.latest(View(room.id, EPOCH if all_rooms else NEVER), most)
                ]
                off = {who for who in {each.author.id for each in said} if store.people.preferences(who).off}
                yield Export(room, tuple(each for each in said if each.author.id not in off))
