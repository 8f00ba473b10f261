"""One platform's bot: the inbox that the platform feeds, and the work that goes on behind it."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, timedelta
from typing import Literal

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from summbot.bot import schedule
from summbot.bot.composer import Composer
from summbot.bot.context import Context, describe, utc_now
from summbot.bot.delivery import Courier
from summbot.bot.ingest import Ingest
from summbot.bot.janitor import Janitor
from summbot.bot.lanes import Lanes
from summbot.bot.linker import Linker
from summbot.bot.precompute import Precompute
from summbot.bot.returns import Returns
from summbot.bot.teller import Teller
from summbot.chat import Event, Message, Room
from summbot.digest.pipeline import Pipeline
from summbot.store.database import damaged, is_corruption

STORAGE_PAUSE_SECONDS = 2.0
_LAST_SCRUB_SECONDS = 3
_PROBED = "bot probed"

Condition = Literal["ok", "connecting", "disconnected", "cannot write"]


class Bot:
    def __init__(
        self, context: Context, pipeline: Pipeline, lanes: Lanes, notices: Sequence[str] = ()
    ) -> None:
        self.context = context
        self._store = store = context.store
        self._returns = Returns(context)
        self._ingest = Ingest(context, self._returns)
        self._precompute = Precompute(context, self._returns, pipeline, lanes.write)
        self._linker = Linker(store, pipeline, lanes.link, self._precompute.touch)
        teller = Teller(store, pipeline, lanes)
        self._courier = Courier(
            context, Composer(context, teller, self._linker, notices), teller, self._linker
        )
        self._janitor = Janitor(context)
        self._connection: Condition = "connecting"
        self._refused_jobs = 0  # Those that wait for the disk.

    async def accept(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        """On a full disk this waits for space, so the platform moves on only once the events are safe."""

        async def commit() -> None:
            with self._store.db.transaction():
                changed = self._ingest.apply(events)
                self._store.remember(state or {})
            self._courier.wake()
            self._janitor.tidy()
            for room in changed:
                self._linker.touch(room)
                self._precompute.touch(room)

        await self._persist(commit)

    def set_connected(self, connected: bool) -> None:
        if connected != (self._connection == "ok"):
            self._connection = "ok" if connected else "disconnected"
            self.context.record.connection(connected)

    def condition(self) -> Condition:
        """Tries a write, as an idle bot would not notice a full disk."""
        try:
            self._store.remember({_PROBED: utc_now().isoformat()})
        except sqlite3.Error:
            return "cannot write"
        return "cannot write" if self._refused_jobs else self._connection

    async def recall(self, key: str) -> str | None:
        return self._store.recall(key)

    async def rooms(self) -> Sequence[Room]:
        return self._store.rooms.all()

    async def stored(self, room: str) -> Sequence[Message]:
        return await asyncio.to_thread(self._store.notes.everything, room)

    async def awaited(self) -> Sequence[str]:
        return await asyncio.to_thread(self._returns.awaited)

    async def send_digests(self) -> None:
        schedule.owe_digests(self.context)
        self._courier.wake()

    async def expire(self) -> None:
        await self._janitor.expire()

    async def run(self) -> None:
        """Until cancelled."""
        timers = AsyncIOScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        every = min(max(self.context.settings.retention / 20, timedelta(seconds=1)), timedelta(minutes=10))
        try:
            async with asyncio.TaskGroup() as tasks:

                async def start(job: Callable[[], Awaitable[None]]) -> None:
                    # In the group, so that it is cancelled with the bot and its failure stops the bot.
                    await asyncio.wait([tasks.create_task(self._persist(job))])

                await self._persist(self.expire)
                workers = self._linker, self._courier, self._precompute, self._janitor
                for job in (self.send_digests, *(worker.run for worker in workers)):
                    tasks.create_task(self._persist(job))
                timers.add_job(start, "cron", [self.send_digests], second=0)
                timers.add_job(start, "interval", [self.expire], seconds=every.total_seconds())
                timers.start()
                try:
                    await self.context.platform.run(self)
                    await asyncio.Event().wait()
                finally:
                    timers.shutdown(wait=False)
        finally:
            with suppress(TimeoutError, sqlite3.Error):
                async with asyncio.timeout(_LAST_SCRUB_SECONDS):
                    if self._store.history.left_traces:
                        await self._janitor.scrub()

    async def _persist(self, job: Callable[[], Awaitable[None]]) -> None:
        """Start the job again for as long as the disk refuses it."""
        while True:
            try:
                return await job()
            except* sqlite3.DatabaseError as group:  # A job may have tasks of its own.
                error = group.exceptions[0]
                if is_corruption(error):
                    raise damaged(self._store.db.path) from None
                if not isinstance(error, sqlite3.OperationalError):
                    raise error from None
                self.context.record.storage_failed(describe(error))
            self._refused_jobs += 1
            try:
                await asyncio.sleep(STORAGE_PAUSE_SECONDS)
            finally:
                self._refused_jobs -= 1
