"""Bring the stored history into line with Slack's, after a join or whenever events may have been missed.

The store is always read before Slack is. So a stored message that Slack lacks was deleted, not just posted.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from summbot.cards import Undeliverable
from summbot.chat import Deleted, Edited, Inbox, Message, MessageEvent, Posted
from summbot.platforms.slack.api import Api, Refused
from summbot.platforms.slack.people import People
from summbot.platforms.slack.rooms import Rooms
from summbot.platforms.slack.translate import MALFORMED, Json, people_in, time_of, to_message, ts_of

OLDEST_ROOT = timedelta(days=90)  # How far beyond retention to look for threads with new replies.
SWEEP_SECONDS = 6 * 3600  # Slack delivers events on a best-effort basis, even while connected.
CATCH_UP_SECONDS = 90  # The longest wait for a room. It outlasts one spell of rate limiting.
PAGE = 200
BATCH = 200  # Events a commit, so that live events get their turn.

Threads = dict[str, list[Message]]  # The stored replies, by root.

log = logging.getLogger(__name__)


class Backfill:
    """A quick pass finds what is new. A slow one rereads the other threads, where edits leave no sign."""

    def __init__(self, api: Api, inbox: Inbox, people: People, rooms: Rooms, retention: timedelta) -> None:
        self._api, self._inbox, self._people, self._rooms = api, inbox, people, rooms
        self._retention = retention
        self._sweep_asked: datetime | None = None
        self._quick: dict[str, None] = {}  # An ordered set.
        self._slow: dict[str, Threads] = {}
        self._connected = False
        self._listing = False
        self._reading: str | None = None
        self._changed = asyncio.Event()

    @property
    def cutoff(self) -> datetime:
        return datetime.now(UTC) - self._retention

    def request(self, room: str | None = None) -> None:
        """With no room: the list of rooms, and then each of them."""
        if room is None:
            self._sweep_asked = self._sweep_asked or datetime.now(UTC)
        else:
            self._quick[room] = None
        self._announce()

    def set_connected(self, connected: bool) -> None:
        """No room is caught up from the loss of a connection until it has been read on the next."""
        self._connected = connected
        self._inbox.set_connected(connected)
        if connected:
            self.request()

    async def caught_up(self, room: str | None) -> None:
        """Move the room to the front of the queue, and wait for its quick pass. With no room, for all."""
        while self._behind(room):
            if room in self._quick:
                self._quick = {room: None} | self._quick
            await self._changed.wait()

    async def run_quick(self) -> None:
        while True:
            if asked := self._sweep_asked:
                self._sweep_asked, self._listing = None, True
                await self._attempt(self._rooms.refresh_all(asked))
                self._quick |= dict.fromkeys(self._rooms.known)
            elif self._quick:
                self._reading = room = next(iter(self._quick))
                del self._quick[room]
                await self._attempt(self._quick_pass(room))
            else:
                await self._changed.wait()
                continue
            self._listing, self._reading = False, None
            self._announce()

    async def run_slow(self) -> None:
        while True:
            while not self._slow:
                await self._changed.wait()
            room = next(iter(self._slow))
            await self._attempt(self._slow_pass(room, self._slow.pop(room)))

    async def run_sweeps(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            await self._attempt(self._rooms.refresh_all(datetime.now(UTC)))
            for room in list(self._rooms.known):  # One at a time, as cards wait for a room in the queue.
                self.request(room)
                await self.caught_up(room)

    def _behind(self, room: str | None) -> bool:
        if not self._connected or self._sweep_asked or self._listing:
            return True
        return room in (*self._quick, self._reading) if room else bool(self._quick or self._reading)

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _attempt(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Undeliverable as error:
            log.warning("Could not read a room's history. %s", error)
        except MALFORMED as error:
            log.warning("Could not read a room's history (%s)", type(error).__name__)

    async def _quick_pass(self, room: str) -> None:
        if room not in self._rooms.known:
            return
        started, cutoff = datetime.now(UTC), self.cutoff
        held: list[Message] = []
        threads: Threads = defaultdict(list)
        for message in await self._inbox.stored(room):
            if time_of(message.id) > cutoff:
                (threads[message.thread] if message.thread else held).append(message)
        history = await self._fetch("conversations.history", room, oldest=ts_of(cutoff))
        # A reply that was also sent to the channel is compared with its thread.
        found = [raw for raw in history if raw.get("thread_ts", raw.get("ts")) == raw.get("ts")]
        for root in [raw for raw in found if raw.get("reply_count") or raw.get("ts") in threads]:
            replies = threads[root["ts"]]
            newest = max((reply.id for reply in replies), key=float, default=None)
            if (len(replies), newest) != (root.get("reply_count"), root.get("latest_reply")):
                del threads[root["ts"]]
                if (thread := await self._replies(room, root["ts"])) is not None:
                    held += replies
                    found += thread
        await self._reconcile(room, held, found, started)
        self._slow[room] = dict(threads)

    async def _slow_pass(self, room: str, threads: Threads) -> None:
        await self.caught_up(None)
        cutoff = self.cutoff
        span = {"oldest": ts_of(cutoff - OLDEST_ROOT), "latest": ts_of(cutoff)}
        for root in await self._fetch("conversations.history", room, **span):
            if root.get("latest_reply") and time_of(root["latest_reply"]) > cutoff:
                threads = {root["ts"]: []} | threads
        for ts, replies in threads.items():
            await self.caught_up(None)  # The two passes share one rate limit.
            started = datetime.now(UTC)
            if (thread := await self._replies(room, ts)) is not None:
                await self._reconcile(room, replies, thread, started)

    async def _fetch(self, method: str, room: str, **arguments: str) -> list[Json]:
        pages = self._api.pages(method, insist=True, channel=room, limit=PAGE, **arguments)
        return [raw async for page in pages for raw in page["messages"]]

    async def _replies(self, room: str, root: str) -> list[Json] | None:
        """None when Slack refuses, which must not cost the rest of the room."""
        try:
            thread = await self._fetch("conversations.replies", room, ts=root)
        except Refused as error:
            if error.code == "thread_not_found":
                return []
            log.warning("Could not read a thread in %s. %s", room, error)
            return None
        return [raw for raw in thread if raw.get("ts") != root]

    async def _reconcile(
        self, room: str, held: Sequence[Message], found: Sequence[Json], started: datetime
    ) -> None:
        wanted: set[str] = set()
        for raw in found:
            with suppress(*MALFORMED):  # Reported below.
                wanted |= people_in(raw)
        await self._people.learn(wanted, insist=True)
        me, channels, cutoff = await self._api.identity(), self._rooms.public_names(), self.cutoff
        joined = await self._rooms.joined(room) or started
        missing = {message.id: message for message in held}
        changes: list[MessageEvent] = []
        new: list[Posted] = []
        for number, raw in enumerate(found):
            if number % BATCH == 0:
                await asyncio.sleep(0)  # A long history must not hold up acknowledgements.
            try:
                message = to_message(raw, room, self._people.known, channels)
                if message is None or message.author.id == me.person.id:
                    continue
                if stored := missing.pop(message.id, None):
                    # A renamed person changes the text too. A deleted file and an app leave no mark.
                    changeable = raw.get("edited") or raw.get("files") or message.author.is_bot
                    if changeable and stored.text != message.text:
                        changes.append(to_edit(message, _edit_time(raw, started)))
                elif time_of(message.id) > cutoff:
                    new.append(Posted(message, live=time_of(message.id) >= joined))
                    if raw.get("edited"):  # Or an earlier edit, delivered late, would win.
                        changes.append(to_edit(message, _edit_time(raw, started)))
            except MALFORMED as error:
                missing.pop(str(raw.get("ts")), None)
                log.warning("Skipped a malformed message in %s (%s)", room, type(error).__name__)
        new.sort(key=lambda posted: float(posted.message.id))
        events = [*(Deleted(room, ts) for ts in missing), *new, *changes]
        for start in range(0, len(events), BATCH):
            if room in self._rooms.known:
                await self._inbox.accept(events[start : start + BATCH])


def to_edit(message: Message, time: datetime) -> Edited:
    return Edited(message.room, message.id, message.author.id, message.text, time, message.mentions)


def _edit_time(raw: Json, seen: datetime) -> datetime:
    """Slack gives whole seconds, or for an app nothing. Take the latest time that the edit can have had."""
    if not raw.get("edited"):
        return seen
    earliest = time_of(raw["edited"]["ts"])
    return max(earliest, min(seen, earliest + timedelta(seconds=1)))
