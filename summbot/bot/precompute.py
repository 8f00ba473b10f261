"""Writes summaries before anyone comes back for them. Under load this is the work that waits."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial

from summbot.bot import excerpts
from summbot.bot.context import Context, describe
from summbot.bot.lanes import Lane
from summbot.bot.request import MAX_MESSAGES
from summbot.bot.returns import Returns
from summbot.chat import Room
from summbot.digest.excerpt import Wish
from summbot.digest.pipeline import Excerpt, Memo, Pipeline
from summbot.store.notes import View
from summbot.store.positions import Position

log = logging.getLogger(__name__)

MAX_WRITTEN = 60  # Topics, for one card. The rest stay quotes.
_POSITIONS = 8  # For each room. Readers at other positions share every topic but those that they straddle.
_LONGEST_LULL_SECONDS = 60
_LULLS = 10  # A room that never falls quiet is done after this many.


class Precompute:
    def __init__(self, context: Context, returns: Returns, pipeline: Pipeline, lane: Lane) -> None:
        self._context = context
        self._returns = returns
        self._pipeline = pipeline
        self._lane = lane
        self._wake = asyncio.Event()
        self._due: dict[str, tuple[float, float]] = {}  # When to do each room, and how late at most.
        self._preparing: set[str] = set()

    def touch(self, room_id: str) -> None:
        if room := self._context.store.rooms.get(room_id):
            min_away = self._context.settings.for_room(room).triggers.min_away
            lull, now = min(min_away.total_seconds() / 4, _LONGEST_LULL_SECONDS), time.monotonic()
            if room_id not in self._due:
                self._wake.set()
            _, latest = self._due.get(room_id, (0, now + _LULLS * lull))
            self._due[room_id] = min(now + lull, latest), latest

    async def run(self) -> None:
        for known in self._context.store.rooms.all():
            self.touch(known.id)
        model = self._context.settings.model
        async with asyncio.TaskGroup() as tasks:
            for _ in range(model.workers if model.broker else 1):
                tasks.create_task(self._work())

    async def _work(self) -> None:
        while True:
            self._wake.clear()
            room_id = min(self._due.keys() - self._preparing, key=self._due.__getitem__, default=None)
            wait = None if room_id is None else self._due[room_id][0] - time.monotonic()
            if room_id is None or wait is None or wait > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._wake.wait()
                continue
            del self._due[room_id]
            self._preparing.add(room_id)
            try:
                if room := self._context.store.rooms.get(room_id):
                    await self._prepare(room)
            except Exception as error:
                log.warning("Could not prepare summaries (%s).", describe(error))
            self._preparing.remove(room_id)

    async def _prepare(self, room: Room) -> None:
        absent = await asyncio.to_thread(self._returns.absent_from, room)
        by_backlog = {missed: position for position, missed in absent}
        commonest = [missed for missed, _ in Counter(missed for _, missed in absent).most_common(_POSITIONS)]
        for missed in dict.fromkeys([*list(by_backlog)[:1], *commonest]):
            memo = self._context.store.cache.memo()
            pending = await self._lane.run(partial(self._pending, by_backlog[missed], memo), urgent=False)
            for start in range(0, len(pending), self._pipeline.batch):
                batch = pending[start : start + self._pipeline.batch]
                await self._lane.run(partial(self._pipeline.summarize, batch, memo), urgent=False)

    def _pending(self, position: Position, memo: Memo) -> list[Excerpt]:
        store = self._context.store
        view = View(position.room, store.rooms.present_since(position.room, position.person), position.upto)
        notes = store.notes.latest(view, MAX_MESSAGES)
        if not excerpts.is_read(notes):  # The linker will call again.
            return []
        chosen = store.people.preferences(position.person)
        wish = Wish.of(chosen.length, chosen.audience)
        found = [replace(excerpt, wish=wish) for excerpt in excerpts.with_context(store, view, notes)]
        topics = self._pipeline.summarize(found, memo, write=False)
        ranked = sorted(zip(topics, found, strict=True), key=lambda pair: -pair[0].importance)
        return [excerpt for topic, excerpt in ranked[:MAX_WRITTEN] if topic.status == "pending"]
