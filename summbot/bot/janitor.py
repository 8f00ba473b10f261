"""Erases what has outlived the retention period, and the traces that any erased text leaves in the files."""

import asyncio
import time
from collections.abc import Iterator
from datetime import datetime

from summbot.bot.context import Context
from summbot.bot.triggers import DAY

_REST = 30  # Times as long as a scrub took, which bounds its share of the processor.
_SHORTEST_REST_SECONDS = 0.2
_SMALL_BYTES = 16 * 2**20  # Compacting holds everything else up, so a larger file gets it once a day.
_COMPACTED = "bot compacted"


class Janitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._wake = asyncio.Event()
        self._owes_compacting = False

    def tidy(self) -> None:
        """Call after a commit."""
        self._store.cache.sweep()
        if self._store.history.left_traces:
            self._wake.set()

    async def expire(self) -> None:
        now = self._context.now()
        self._store.cache.sweep()  # Before the log of changes that it goes by is trimmed.
        await _in_steps(self._store.eraser.expire(now - self._context.settings.retention, now))
        self._store.cache.expire()
        self._store.history.left_traces |= self._owes_compacting and self._may_compact()
        self.tidy()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            if not self._store.history.left_traces:
                await self._wake.wait()
            await asyncio.sleep(max(_SHORTEST_REST_SECONDS, _REST * await self.scrub()))

    async def scrub(self) -> float:
        """Returns the seconds of work."""
        history, finished = self._store.history, False
        history.left_traces = False
        try:
            worked = await _in_steps(self._store.eraser.scrub())
            start = time.monotonic()
            self._owes_compacting = not self._may_compact()
            if not self._owes_compacting:
                self._store.remember({_COMPACTED: self._context.now().isoformat()})  # First, as it may fail.
                self._store.compact()
            finished = self._store.db.empty_log(wait=False)
        finally:
            history.left_traces |= not finished
        return worked + time.monotonic() - start

    def _may_compact(self) -> bool:
        last = self._store.recall(_COMPACTED)
        overdue = last is None or self._context.now() - datetime.fromisoformat(last) >= DAY
        return overdue or self._store.size() < _SMALL_BYTES


async def _in_steps(steps: Iterator[None]) -> float:
    """Let events and cards through between the steps."""
    worked, start = 0.0, time.monotonic()
    for _ in steps:
        worked += time.monotonic() - start
        await asyncio.sleep(0.001)
        start = time.monotonic()
    return worked + time.monotonic() - start
