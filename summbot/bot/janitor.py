"""Erases what has outlived the retention period, and the traces that any erased text leaves in the files."""

import asyncio
import time
from collections.abc import Iterator

from summbot.bot.context import Context

_REST = 30  # Times as long as a scrub took, which bounds its share of the processor.
_SHORTEST_REST_SECONDS = 0.2


class Janitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._wake = asyncio.Event()

    def tidy(self) -> None:
        """Call after a commit."""
        self._store.cache.sweep()
        if self._store.history.left_traces:
            self._wake.set()

    async def expire(self) -> None:
        now = self._context.now()
        await _in_steps(self._store.eraser.expire(now - self._context.settings.retention, now))
        self._store.cache.expire()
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
            finished = self._store.db.empty_log(wait=False)
        finally:
            history.left_traces |= not finished
        return worked


async def _in_steps(steps: Iterator[None]) -> float:
    """Let events and cards through between the steps."""
    worked, start = 0.0, time.monotonic()
    for _ in steps:
        worked += time.monotonic() - start
        await asyncio.sleep(0.001)
        start = time.monotonic()
    return worked + time.monotonic() - start
