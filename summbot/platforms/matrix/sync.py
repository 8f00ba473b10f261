"""Follow the homeserver. Each sync's events are committed together with its token."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta

from summbot.cards import TryLater
from summbot.chat import Event, Inbox, RoomGone
from summbot.config import MatrixSettings
from summbot.platforms.matrix.crypto import Crypto
from summbot.platforms.matrix.rooms import MEMBER, RoomState
from summbot.platforms.matrix.server import Refused, Server
from summbot.platforms.matrix.timeline import Batch, Timeline
from summbot.platforms.matrix.translate import Json, items, mapping, name_of, server_of, string

log = logging.getLogger(__name__)

NOTHING = {"not_types": ["*"]}
FILTER = {
    "presence": NOTHING,
    "account_data": NOTHING,
    "room": {"timeline": {"limit": 100}, "account_data": NOTHING},
}
POLL_SECONDS = 30
JOIN_AGAIN_SECONDS = 10
SYNCS_TO_CATCH_UP = 2  # Synapse may answer the first from its cache, if an earlier try asked the same.


def may_invite(settings: MatrixSettings, person: str) -> bool:
    allowed = settings.invite_from or [server_of(settings.user_id)]
    return any(entry.lower() in (person.lower(), server_of(person).lower()) for entry in allowed)


class Follower:
    def __init__(
        self,
        server: Server,
        crypto: Crypto | None,
        settings: MatrixSettings,
        retention: timedelta,
        inbox: Inbox,
        rooms: dict[str, RoomState],
    ) -> None:
        self._server, self._crypto, self._settings = server, crypto, settings
        self._retention, self._inbox = retention, inbox
        self._rooms = rooms  # Shared with the sender, and kept up to date here.
        self._token: str | None = None
        self._invitations: dict[str, str] = {}  # Who asked the bot in, by room.
        self._join_after: dict[str, float] = {}
        self._syncs = 0  # Since the start or the last failure.

    async def resume(self) -> None:
        self._rooms.clear()
        self._token = await self._inbox.recall(self._key("token"))
        self._invitations = json.loads(await self._inbox.recall(self._key("invitations")) or "{}")
        for room in json.loads(await self._inbox.recall(self._key("rooms")) or "[]"):
            state = json.loads(await self._inbox.recall(self._key(room)) or "")
            profiles: Json = {}
            if not state["peer"]:
                with suppress(Refused):  # Removed meanwhile, which the sync will say.
                    profiles = mapping(await self._server.get("rooms", room, "joined_members"), "joined")
            names = {
                person: name_of(person, string(profiles, person, "display_name"))
                for person in state["members"]
            }
            self._rooms[room] = RoomState(**state | {"members": names})

    async def step(self, caught_up: asyncio.Event) -> None:
        """`caught_up` is set for as long as the store lacks nothing that the server has told or could."""
        try:
            await self._answer_invitations()
            waits = [after - time.monotonic() for after in self._join_after.values()]
            wait = int(1000 * max(0, min([POLL_SECONDS, *waits]))) if caught_up.is_set() else 0
            sync = await self._server.get("sync", since=self._token, filter=FILTER, timeout=wait)
            if not string(sync, "next_batch"):
                raise TryLater("the homeserver's answer was not a sync")
            if self._crypto:
                self._crypto.receive(sync)
            timelines = await self._read(sync)
            await self._commit(sync, timelines)
            self._syncs += 1
            if self._crypto and self._syncs == SYNCS_TO_CATCH_UP:
                await self._crypto.renew_channels(self._correspondents())
        except Exception:
            self._syncs = 0
            caught_up.clear()
            self._inbox.set_connected(False)
            raise
        if self._syncs >= SYNCS_TO_CATCH_UP:
            caught_up.set()
            self._inbox.set_connected(True)
        for timeline in timelines:
            await timeline.acknowledge()
        if self._crypto:
            await self._crypto.maintain(sync)

    def _correspondents(self) -> set[str]:
        rooms = [room for room in self._rooms.values() if room.encrypted]
        return {person for room in rooms for person in (*room.members, room.peer) if person}

    async def _read(self, sync: Json) -> list[Timeline]:
        """All that may fail comes first and works on copies, so that a failed sync can be repeated."""
        now = int(time.time() * 1000)
        oldest = now - self._retention // timedelta(milliseconds=1)
        batch = Batch(
            self._server, self._crypto, self._settings.user_id, self._token, now, oldest, self._rooms
        )
        joined = mapping(sync, "rooms", "join")
        keys_came = not self._syncs or items(sync, "to_device", "events")
        waiting = [room.id for room in self._rooms.values() if room.locked and keys_came]
        timelines = [
            Timeline(batch, room, self._rooms.get(room)) for room in dict.fromkeys([*joined, *waiting])
        ]
        for timeline in timelines:
            if keys_came:
                await timeline.unlock()
            await timeline.read(mapping(joined, timeline.state.id))
        existing = await self._receipts([t.state.id for t in timelines if t.fresh and not t.state.peer])
        for timeline in timelines:
            path = (timeline.state.id, "ephemeral", "events")
            await timeline.signals(items(existing, *path) + items(joined, *path))
        return timelines

    async def _receipts(self, rooms: list[str]) -> Json:
        """Receipts from before the bot joined come only with a sync that has no token."""
        if not rooms or self._token is None:
            return {}
        only = {"rooms": rooms, "timeline": {"limit": 1}, "state": NOTHING, "account_data": NOTHING}
        return mapping(await self._server.get("sync", filter=FILTER | {"room": only}), "rooms", "join")

    async def _commit(self, sync: Json, timelines: list[Timeline]) -> None:
        events: list[Event] = []
        state = {"token": sync["next_batch"]}
        joined, invited = mapping(sync, "rooms", "join"), mapping(sync, "rooms", "invite")
        left = [room for room in mapping(sync, "rooms", "leave") if room not in joined]
        gone = {*left, *invited}  # An invitation to a known room means that the bot was removed from it.
        for room in [*gone, *(timeline.state.id for timeline in timelines if timeline.fresh)]:
            if known := self._rooms.pop(room, None):
                events += [] if known.peer else [RoomGone(room)]
                state[room] = ""
        for timeline in timelines:
            if (room := timeline.state.id) in gone:
                continue
            events += timeline.events
            if timeline.state != self._rooms.get(room):
                self._rooms[room] = timeline.state
                # Without the names, which would outlast a request to be forgotten.
                state[room] = json.dumps(asdict(timeline.state) | {"members": list(timeline.state.members)})
            if timeline.successor and may_invite(self._settings, timeline.successor[1]):
                self._invitations.update([timeline.successor])
        for room in left:
            self._invitations.pop(room, None)
            self._join_after.pop(room, None)
        for room, part in invited.items():
            for event in items(part, "invite_state", "events"):
                if (string(event, "type"), string(event, "state_key")) == (MEMBER, self._settings.user_id):
                    self._invitations[room] = string(event, "sender")
        state |= {"rooms": json.dumps(list(self._rooms)), "invitations": json.dumps(self._invitations)}
        await self._inbox.accept(events, {self._key(name): value for name, value in state.items()})
        self._token = sync["next_batch"]

    async def _answer_invitations(self) -> None:
        for room, inviter in list(self._invitations.items()):
            if self._join_after.get(room, 0) > time.monotonic():
                continue
            try:
                if may_invite(self._settings, inviter):
                    await self._server.post("join", room, body={}, via=server_of(inviter))
                else:
                    log.info("Declined %s's invitation to %s: not in matrix.invite_from", inviter, room)
                    await self._server.post("rooms", room, "leave", body={})
            except TryLater as error:  # One room that is out of reach must not hold up the others.
                self._join_after[room] = time.monotonic() + (error.seconds or JOIN_AGAIN_SECONDS)
                continue
            except Refused as error:
                log.warning("Could not join %s: %s. Invite the bot to it.", room, error)
            del self._invitations[room]
            self._join_after.pop(room, None)

    def _key(self, name: str) -> str:
        return f"{self._settings.user_id} {name}"
