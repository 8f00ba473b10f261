"""Empties the outbox: sends each card once, then updates it in place as the model writes."""

import asyncio
import sqlite3
import time
from contextlib import suppress
from datetime import timedelta

from summbot.bot.composer import Composer, Letter
from summbot.bot.context import Context, describe
from summbot.bot.linker import Linker
from summbot.bot.precompute import MAX_WRITTEN
from summbot.bot.request import Request
from summbot.bot.teller import Progress, Teller
from summbot.cards import Direct, Ephemeral, TryLater, Undeliverable
from summbot.store.outbox import Entry, Stage

GIVE_UP_AFTER = timedelta(hours=12)
_AT_ONCE: dict[Stage, int] = {"send": 32, "update": 16}
_LOOK_AHEAD = 128
_LONGEST_PAUSE_SECONDS = 60
_LIMITED_PAUSE_SECONDS = 8  # A rate limit is no outage: backing off further leaves the allowance unused.
_STORAGE_PAUSE_SECONDS = 5
_TRIES_AFTER_A_FAULT = 3
_BETWEEN_UPDATES_SECONDS = 2
_EPHEMERAL_SECONDS = 8  # It cannot be updated, so it waits this long for the model.


class Courier:
    def __init__(self, context: Context, composer: Composer, teller: Teller, linker: Linker) -> None:
        self._context = context
        self._outbox = context.store.outbox
        self._record = context.record
        self._composer = composer
        self._teller = teller
        self._linker = linker
        self._wake = asyncio.Event()
        self._busy: dict[str, Entry] = {}

    def wake(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._wake.clear()
                now = self._context.now()
                for stage in _AT_ONCE:
                    for entry in self._outbox.due(stage, now, _LOOK_AHEAD):
                        if self._may_start(entry):
                            self._busy[entry.key] = entry
                            tasks.create_task(self._deliver(entry))
                due = self._outbox.next_due(now)
                with suppress(TimeoutError):
                    async with asyncio.timeout((due - now).total_seconds() if due else None):
                        await self._wake.wait()

    def _may_start(self, entry: Entry) -> bool:
        """One person's replies leave in order, and nobody takes up more than one place."""
        others = [other.recipient for other in self._busy.values() if other.stage == entry.stage]
        return (
            entry.key not in self._busy
            and len(others) < _AT_ONCE[entry.stage]
            and entry.recipient not in others
        )

    async def _deliver(self, entry: Entry) -> None:
        try:
            await self._attempt(entry)
        except sqlite3.OperationalError as error:
            self._record.storage_failed(describe(error))
            await asyncio.sleep(_STORAGE_PAUSE_SECONDS)
        finally:
            del self._busy[entry.key]
            self.wake()

    async def _attempt(self, entry: Entry) -> None:
        pause = min(0.25 * 2 ** min(entry.failures, 10), _LONGEST_PAUSE_SECONDS)
        try:
            if self._context.now() - entry.created > GIVE_UP_AFTER:
                raise Undeliverable("it is out of date")
            await (self._send if entry.stage == "send" else self._update)(entry, Request.load(entry.request))
            return
        except TryLater as error:
            self._record.failure(entry, "retried", str(error))
            pause = max(error.seconds, min(pause, _LIMITED_PAUSE_SECONDS)) if error.seconds else pause
        except Undeliverable as error:
            self._record.failure(entry, "dropped", str(error))
            self._outbox.close(entry.key)
        except sqlite3.DatabaseError:
            raise
        except Exception as error:
            self._record.failure(entry, "failed", describe(error))
            if entry.failures + 1 >= _TRIES_AFTER_A_FAULT:
                self._outbox.close(entry.key)
        self._outbox.postpone(entry.key, self._context.now() + timedelta(seconds=pause))

    async def _send(self, entry: Entry, request: Request) -> None:
        progress = Progress()
        letter = await self._composer.compose(request, progress)
        if letter and letter.unfinished and isinstance(letter.to, Ephemeral):
            with suppress(TimeoutError):
                async with asyncio.timeout(_EPHEMERAL_SECONDS):
                    while letter and letter.unfinished:
                        await self._write(letter, seconds=_EPHEMERAL_SECONDS)
                        letter = await self._composer.compose(request, progress)
            progress.finished = True
            letter = await self._composer.compose(request, progress)
        if letter is None:
            self._outbox.close(entry.key)
        elif self._outbox.attempt(entry.key):
            handle = await self._context.platform.send(
                letter.to, letter.page, entry.key, again=entry.attempted
            )
            # What an earlier try delivered may still promise summaries.
            outdated = letter.unfinished or (entry.attempted and letter.telling is not None)
            updatable = handle is not None and not isinstance(letter.to, Ephemeral)
            with self._context.store.db.transaction():
                stage: Stage = "update" if outdated and updatable else "done"
                self._outbox.shown(entry.key, stage, handle, letter.rooms, letter.rest)
                for room in letter.rooms if request.catches_up else ():
                    self._context.store.positions.caught_up(room, request.person, request.time)
            if letter.telling:
                self._record.sent(entry, letter.telling.card, self._context.now())
            if stage == "done":
                self._finished(entry, letter)

    async def _update(self, entry: Entry, request: Request) -> None:
        """Every version is composed afresh, so it obeys the access and the deletions of its own moment."""
        progress = Progress()
        letter = await self._composer.compose(request, progress)
        while True:
            if letter and letter.unfinished:
                await self._write(letter, seconds=_BETWEEN_UPDATES_SECONDS)
                letter = await self._composer.compose(request, progress)
            current = self._outbox.get(entry.key)
            if letter is None or current is None or current.stage != "update" or current.handle is None:
                break
            if (request.to == "room" and not letter.telling) or self._newly_encrypted(letter, entry):
                break
            await self._context.platform.update(current.handle, letter.page)
            self._outbox.shown(entry.key, "update", current.handle, letter.rooms, letter.rest)
            if not letter.unfinished:
                self._finished(entry, letter)
                break
        self._outbox.close(entry.key)

    def _finished(self, entry: Entry, letter: Letter) -> None:
        if letter.telling:
            self._record.finished(entry, letter.telling.card, self._context.now())

    def _newly_encrypted(self, letter: Letter, entry: Entry) -> bool:
        """The card may stand in a plain chat, if it drew on no encrypted room when it was sent."""
        rooms = self._context.store.rooms

        def any_encrypted(ids: tuple[str, ...]) -> bool:
            return any(room.encrypted for room in map(rooms.get, ids) if room)

        return (
            isinstance(letter.to, Direct) and any_encrypted(letter.rooms) and not any_encrypted(entry.rooms)
        )

    async def _write(self, letter: Letter, seconds: float) -> None:
        """Have the model write for about this long, most important topic first."""
        telling, deadline = letter.telling, time.monotonic() + seconds
        if telling is None:
            return
        progress = telling.progress
        if telling.rough and not telling.pending:
            await self._linker.catch_up(letter.views)
            return
        pending = [excerpt for _, excerpt in sorted(telling.pending, key=lambda pair: -pair[0])]
        while pending and not progress.finished and time.monotonic() < deadline:
            await self._teller.write(pending[: self._teller.batch], telling.memo, progress)
            del pending[: self._teller.batch]
            progress.finished = len(progress.written) >= MAX_WRITTEN
