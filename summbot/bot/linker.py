"""Has the pipeline read each stored message in the background. The queue is the database."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from summbot.bot.context import describe
from summbot.bot.lanes import Lane
from summbot.chat import Note
from summbot.digest.pipeline import LINK_WINDOW, Pipeline
from summbot.store import Store
from summbot.store.database import EPOCH
from summbot.store.notes import UNREAD, View

log = logging.getLogger(__name__)

_BATCH = 64
_IN_ORDER = 1000  # With more than this waiting, what someone asked for is read ahead of older messages.


class Linker:
    def __init__(self, store: Store, pipeline: Pipeline, lane: Lane, on_read: Callable[[str], None]) -> None:
        self._store = store
        self._pipeline = pipeline
        self._lane = lane
        self._on_read = on_read
        self._wake = asyncio.Event()
        self._rooms: dict[str, None] = {}  # In turn.
        self._wanted: dict[tuple[str, datetime], asyncio.Event] = {}

    def touch(self, room: str) -> None:
        self._rooms[room] = None
        self._wake.set()

    async def catch_up(self, views: Sequence[View]) -> None:
        """Return once everything in the views has been read, ahead of other rooms."""
        notes = self._store.notes
        for view in views:
            while notes.count_to_read(view, 1):
                far_behind = notes.count_to_read(View(view.room), _IN_ORDER) == _IN_ORDER
                done = self._wanted.setdefault(
                    (view.room, view.after if far_behind else EPOCH), asyncio.Event()
                )
                self._wake.set()
                await done.wait()

    async def run(self) -> None:
        self._store.notes.expect_reader(self._pipeline.reader_id)
        self._rooms |= dict.fromkeys(self._store.notes.rooms_to_read())
        while True:
            if self._wanted:
                wanted = next(iter(self._wanted))
                more = await self._read_batch(*wanted)
                done = self._wanted.pop(wanted)
                if more:
                    self._wanted[wanted] = done
                else:
                    done.set()
            elif self._rooms:
                room = next(iter(self._rooms))
                del self._rooms[room]
                if await self._read_batch(room, EPOCH):
                    self._rooms[room] = None
            else:
                await self._wake.wait()
                self._wake.clear()

    async def _read_batch(self, room: str, after: datetime) -> bool:
        """Whether more is waiting."""
        waiting = self._store.notes.to_read(room, after, _BATCH)
        if not waiting:
            return False
        pipeline = self._pipeline
        try:
            notes = await self._lane.run(lambda: self._read(pipeline, waiting))
        except Exception as error:
            log.warning("The model could not read messages (%s). Linking them without it.", describe(error))
            plain = pipeline = Pipeline()
            notes = await asyncio.to_thread(self._read, plain, waiting)
        self._store.notes.save(notes, pipeline.reader_id)
        self._store.cache.sweep()
        self._on_read(room)
        return len(waiting) == _BATCH or len(notes) < len(waiting)

    def _read(self, pipeline: Pipeline, waiting: list[Note]) -> list[Note]:
        if edited := [note for note in waiting if note.topic != UNREAD]:
            return pipeline.reread(edited)
        messages = [note.message for note in waiting]
        return pipeline.link(messages, self._store.notes.known_before(messages, LINK_WINDOW))
