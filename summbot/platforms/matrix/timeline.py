"""One room's part of a sync, with its gap filled in, as events for the bot."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from summbot.cards import TryLater
from summbot.chat import (
    Active,
    Command,
    Deleted,
    Event,
    Joined,
    Posted,
    Pressed,
    Read,
    Room,
    RoomMoved,
    RoomSeen,
)
from summbot.platforms.matrix.crypto import Crypto
from summbot.platforms.matrix.render import button_for
from summbot.platforms.matrix.rooms import DIRECT_WITH, MEMBER, RoomState, current
from summbot.platforms.matrix.server import Refused, Server
from summbot.platforms.matrix.translate import (
    Json,
    display_name,
    is_time,
    items,
    mapping,
    moment,
    string,
    translate,
    well_formed,
)

log = logging.getLogger(__name__)

MAX_HISTORY = 10_000  # Events from before the bot joined.
MAX_LOCKED = 1_000  # Events that wait for a key, in one room.
MAX_AHEAD = 600_000  # Milliseconds. Another server's clock may be wrong by years.
MAX_RENAMES = 20  # Followed back to find when someone joined.


def card_handle(room: str, event: str) -> str:
    return f"{room} {event}"


def events_in(part: Json, *path: str) -> list[Json]:
    return [event for event in items(part, *path) if well_formed(event)]


@dataclass(frozen=True)
class Batch:
    """What the rooms of one sync have in common."""

    server: Server
    crypto: Crypto | None
    me: str
    since: str | None
    now: int
    oldest: int  # Messages from before this millisecond are past keeping.
    rooms: Mapping[str, RoomState]


class Timeline:
    """Changes `state`, and gathers `events`."""

    def __init__(self, batch: Batch, room: str, known: RoomState | None) -> None:
        self.batch = batch
        self.known = known
        self.state = RoomState(room, 0)
        if known:
            self.state = replace(known, members=dict(known.members), locked=dict(known.locked))
        self.fresh = False  # The bot has joined, or joined again, since the last sync.
        self.events: list[Event] = []
        self.successor: tuple[str, str] | None = None  # The upgraded room, and who upgraded it.
        self._announced: Room | None = known.room if known else None
        self._seen: dict[str, Json] = {}
        self._names: dict[str, str] = {}

    async def read(self, part: Json) -> None:
        state, recent = events_in(part, "state", "events"), events_in(part, "timeline", "events")
        self._seen.update((event["event_id"], event) for event in recent)
        latest = current(state + recent)
        join: Json = {}
        if own := latest.get((MEMBER, self.batch.me)):
            join = await self._join_behind(own)
            self.fresh = not self.known or join["origin_server_ts"] > self.known.joined
        if self.fresh:
            self.state, self._announced = RoomState(self.state.id, join["origin_server_ts"]), None
            self.state.peer = self._peer(latest.get(("m.room.create", ""), {}), join)
        earlier = await self._earlier(mapping(part, "timeline"))
        self._seen.update((event["event_id"], event) for event in earlier)
        members = [event for event in earlier + state + recent if event["type"] == MEMBER]
        self._names = self.state.members | {string(e, "state_key"): display_name(e) for e in members}

        # Nothing is live at the very first sync: an earlier installation may have answered its commands.
        waiting = self.fresh and any(event["event_id"] == join["event_id"] for event in earlier + recent)
        self.state.rewind(state, earlier)
        if self.fresh:
            await self._introduce([event for (kind, _), event in latest.items() if kind == MEMBER])
        for event in earlier + [event for event in state if "state_key" in event] + recent:
            waiting = waiting and event["event_id"] != join["event_id"]
            after_join = not waiting and (not self.fresh or event["origin_server_ts"] >= self.state.joined)
            if not (self.fresh and event["type"] == MEMBER):
                await self._take(event, live=after_join and self.batch.since is not None)
        self._announce()

    async def unlock(self) -> None:
        """Read the events whose keys came late. They are fetched anew, in case they have been deleted."""
        crypto, room = self.batch.crypto, self.state.id
        self._names = self.state.members | self._names
        for id_, (sender, session, live) in list(self.state.locked.items()):
            if crypto and crypto.has_key(room, sender, session):
                event = await self._event(id_)
                if well_formed(event) and not isinstance(await self._take(event, live=live), Posted):
                    self._forget_placeholder(event)
                self.state.locked.pop(id_, None)

    async def signals(self, ephemeral: list[Json]) -> None:
        """Receipts and typing."""
        room, reads = self.state.id, dict[str, Read]()
        for event in ephemeral if self.state.peer is None else ():
            if string(event, "type") == "m.typing" and not self.fresh:
                typing = filter(None, map(string, items(event, "content", "user_ids")))
                self.events += (Active(room, person, datetime.now(UTC)) for person in typing)
            for target, receipts in mapping(event, "content").items():
                for person, receipt in mapping(receipts, "m.read").items():
                    if person == self.batch.me or not is_time(given := mapping(receipt).get("ts", -1)):
                        continue
                    if string(receipt, "thread_id") in ("", "main"):
                        read = Read(room, person, moment(await self._sent(target, given)), moment(given))
                        reads[person] = max(read, reads.get(person, read), key=lambda each: each.upto)
                    elif not self.fresh:  # Reading one thread says nothing about the rest of the room.
                        self.events.append(Active(room, person, moment(given)))
        self.events += reads.values()

    async def acknowledge(self) -> None:
        """A read receipt shows that a command has arrived, and uses none of the allowance for messages."""
        for command in [event for event in self.events if isinstance(event, Command)][-1:]:
            with suppress(TryLater, Refused):
                await self.batch.server.post("rooms", self.state.id, "receipt", "m.read", command.id, body={})

    async def _introduce(self, members: list[Json]) -> None:
        for event in members:
            if isinstance(joined := self.state.apply(event), Joined):
                recent = event["origin_server_ts"] >= self.batch.oldest  # An older date hides nothing kept.
                join = await self._join_behind(event) if recent else event
                self._tell(Joined(joined.room, joined.person, moment(join["origin_server_ts"])))

    async def _take(self, event: Json, *, live: bool) -> Event | None:
        if event["origin_server_ts"] > self.batch.now + MAX_AHEAD:
            event = event | {"origin_server_ts": self.batch.now}
        if "state_key" in event:
            self._tell(self.state.apply(event))
            if live and (event["type"], event["state_key"]) == ("m.room.tombstone", ""):
                self._move(event)
            return None
        # Old redactions still count, since their targets may not have been swept yet.
        expired = event["origin_server_ts"] < self.batch.oldest and event["type"] != "m.room.redaction"
        if expired or (event["sender"] == self.batch.me and event["type"] != "m.room.redaction"):
            return None
        try:
            event = self._decrypt(event, live)
            told: Event | None = translate(event, self.state.id, self._names, live=live)
        except Exception as error:
            log.warning("Skipped the malformed event %s (%s)", event["event_id"], type(error).__name__)
            return None
        if isinstance(told, Command) and live:
            self._command(told)
        elif isinstance(told, Active) and live:
            await self._reaction(event, told)
        elif not isinstance(told, Command | Active):
            self._tell(told)
        return told

    def _decrypt(self, event: Json, live: bool) -> Json:
        if event["type"] != "m.room.encrypted" or not self.batch.crypto:
            return event
        event, locked = self.batch.crypto.decrypt(self.state.id, event), self.state.locked
        if event["type"] == "m.room.encrypted" and (session := string(event, "content", "session_id")):
            locked[event["event_id"]] = (event["sender"], session[:64], live)
            if len(locked) > MAX_LOCKED:
                del locked[next(iter(locked))]
        return event

    def _forget_placeholder(self, event: Json) -> None:
        """What stood as an unreadable message turned out to be a command, or nothing."""
        if isinstance(translate(event, self.state.id, {}), Posted):
            self._tell(Deleted(self.state.id, event["event_id"]))

    def _command(self, command: Command) -> None:
        spoken = {room.alias: f"#{room.id}" for room in self.batch.rooms.values() if room.alias}
        spoken |= {person: f"@{name}" for person, name in self._names.items()}
        command = replace(
            command, text=re.sub(r"\S+", lambda word: spoken.get(word[0], word[0]), command.text)
        )
        if self.state.peer:
            self.state.spoke = int(command.time.timestamp() * 1000)
            command = replace(command, room=None, thread=None)
        self._announce()
        self.events.append(command)

    async def _reaction(self, event: Json, active: Active) -> None:
        relation = mapping(event, "content", "m.relates_to")
        button, target = button_for(string(relation, "key")), string(relation, "event_id")
        if button and target and (await self._event(target)).get("sender") == self.batch.me:
            card = card_handle(self.state.id, target)
            self.events.append(Pressed(event["event_id"], active.person, card, button, active.time))
        else:
            self._tell(active)

    def _move(self, tombstone: Json) -> None:
        if (to := string(tombstone, "content", "replacement_room")) and not self.successor:
            self.successor = (to, tombstone["sender"])
            self._tell(RoomMoved(self.state.id, to, with_history=False))

    def _tell(self, event: Event | None) -> None:
        if event and self.state.peer is None and getattr(event, "person", None) != self.batch.me:
            self._announce()
            self.events.append(event)

    def _announce(self) -> None:
        if self.state.peer is None and self.state.room != self._announced:
            self._announced = self.state.room
            self.events.append(RoomSeen(self._announced))

    def _peer(self, creation: Json, join: Json) -> str | None:
        if creation.get("sender") == self.batch.me:
            return string(creation, "content", DIRECT_WITH) or None
        invited_directly = mapping(join, "unsigned", "prev_content").get("is_direct") is True
        return string(creation, "sender") if invited_directly else None

    async def _earlier(self, timeline: Json) -> list[Json]:
        """The events between the last sync and this one or, on joining, the history. Oldest first."""
        found: list[Json] = []
        start = string(timeline, "prev_batch") if self.fresh or timeline.get("limited") else ""
        stop, history = None if self.fresh else self.batch.since, 0
        while start:
            try:
                page = await self.batch.server.get(
                    "rooms", self.state.id, "messages", dir="b", limit=500, to=stop, **{"from": start}
                )
            except Refused:  # Removed meanwhile, which the next sync will say.
                break
            times = [event["origin_server_ts"] for event in events_in(page, "chunk")]
            found += events_in(page, "chunk")
            history += sum(time < self.state.joined for time in times)
            expired = max(times, default=self.batch.oldest) < self.batch.oldest
            if string(page, "end") == start or (self.fresh and (expired or history >= MAX_HISTORY)):
                break
            start = string(page, "end")
        return found[::-1]

    async def _join_behind(self, event: Json) -> Json:
        """A new name or avatar is a "join" too. Where the real one is hidden, the later date is safe."""
        for _ in range(MAX_RENAMES):
            if not (replaced := string(event, "unsigned", "replaces_state")):
                break
            if not mapping(event, "unsigned", "prev_content"):  # A sync's state may leave it out.
                event = await self._event(event["event_id"]) or event
            if string(event, "unsigned", "prev_content", "membership") != "join":
                break
            if not well_formed(before := await self._event(replaced)):
                break
            event = before
        return event

    async def _sent(self, target: str, given: int) -> int:
        """When a receipt's event was sent. One that is hidden from the bot is from before it joined."""
        if given < self.batch.oldest:
            return given
        event = await self._event(target)
        sent: int = event["origin_server_ts"] if well_formed(event) else min(given, self.state.joined)
        return sent if sent <= self.batch.now + MAX_AHEAD else self.batch.now

    async def _event(self, id_: str) -> Json:
        if id_ not in self._seen:
            self._seen[id_] = await self.batch.server.event(self.state.id, id_)
        return self._seen[id_]
