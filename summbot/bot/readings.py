"""A backlog, read once for all who come back to exactly the same messages."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime

from summbot.bot import excerpts
from summbot.cards import Topic
from summbot.digest.excerpt import Excerpt, Wish
from summbot.store import Store
from summbot.store.database import EPOCH, TICK
from summbot.store.notes import View

_KEPT = 8
_KEPT_SECONDS = 10


@dataclass(slots=True)
class Reading:
    settled: list[Excerpt]
    rough: list[Excerpt]  # Guessed, as the linker was behind.
    cut_at: datetime | None = None  # Where it begins, if there was more than was wanted.
    told: dict[Wish, tuple[int, list[Topic]]] = field(default_factory=dict)  # At that version of the cache.


class Readings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: dict[Hashable, Reading] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def read(self, view: View, thread: str | None, wanted: int) -> Reading:
        if thread:
            return await asyncio.to_thread(self._read, view, thread, wanted)
        async with self._turns[view.room]:
            key = await asyncio.to_thread(self._key, view, wanted)
            if reading := self._kept.get(key):
                return reading
            reading = await asyncio.to_thread(self._read, view, None, wanted)
            # If the key has changed meanwhile, the reading may hold what the old key's readers must not see.
            if len(self._kept) < _KEPT and key == await asyncio.to_thread(self._key, view, wanted):
                self._kept[key] = reading
                asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._kept.pop, key)
            return reading

    def _key(self, view: View, wanted: int) -> Hashable:
        return view.room, self._store.changes.mark(), wanted, self._store.notes.fingerprint(view, wanted + 1)

    def _read(self, view: View, thread: str | None, wanted: int) -> Reading:
        notes, cut_at = self._store.notes, None
        found = notes.thread(view, thread, wanted + 1) if thread else notes.latest(view, wanted + 1)
        if len(found) > wanted:
            found = found[-wanted:]
            cut_at = (found[0].message.time or EPOCH) - TICK
        linked = excerpts.roughly_linked(found)
        parts = excerpts.with_context(self._store, replace(view, after=cut_at or view.after), linked)
        guessed = {new.topic for old, new in zip(found, linked, strict=True) if new != old}
        return Reading(
            [part for part in parts if part.new[0].topic not in guessed],
            [part for part in parts if part.new[0].topic in guessed],
            cut_at,
        )
