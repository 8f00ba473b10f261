"""Carry cards to rooms and direct chats. Who is there, and whether it is encrypted, is asked each time."""

import asyncio
import hashlib
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import uuid4

from summbot.cards import Direct, InRoom, TryLater, Undeliverable
from summbot.platforms.matrix.crypto import Crypto
from summbot.platforms.matrix.render import replacement
from summbot.platforms.matrix.rooms import (
    DIRECT_WITH,
    ENCRYPTION,
    MEMBER,
    VISIBILITY,
    RoomState,
    current,
    membership,
)
from summbot.platforms.matrix.server import Refused, Server
from summbot.platforms.matrix.timeline import card_handle, events_in
from summbot.platforms.matrix.translate import Json, string

KEY = "summbot.key"  # Outside the encryption, so that an earlier try can be found.
GIVE_WAY_SECONDS = 15  # Edits draw on the same allowance as cards, so they pause when a card is refused.
MAX_REMEMBERED = 1000


@dataclass(frozen=True)
class Audience:
    room: str
    others: dict[str, str]  # Everyone but the bot who has joined or is invited, with which of the two.
    encrypted: bool
    closed: bool  # Nobody can look in or join unasked.
    own: bool  # The bot made the room.

    def only(self, person: str) -> bool:
        return self.closed and self.others.keys() <= {person}


class Sender:
    def __init__(
        self, server: Server, crypto: Crypto | None, me: str, rooms: Mapping[str, RoomState]
    ) -> None:
        self._server, self._crypto, self._me, self._rooms = server, crypto, me, rooms
        self._opened: dict[str, RoomState] = {}  # Direct chats that a sync may not have shown yet.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._limited = float("-inf")  # When the server last told a card to wait.
        self._showing: dict[str, int] = {}  # A hash of each recent card's content, by handle.

    async def send(self, to: Direct | InRoom, content: Json, key: str, again: bool) -> str:
        try:
            return await self._send(to, content, key, again)
        except TryLater as error:
            if error.seconds:
                self._limited = time.monotonic()
            raise

    async def _send(self, to: Direct | InRoom, content: Json, key: str, again: bool) -> str:
        # The server drops a repeated transaction, but only for a day, in one room and from one device.
        transaction = hashlib.sha256(key.encode()).hexdigest()[:32]
        async with self._turns[to.person if isinstance(to, Direct) else to.room]:
            if again:
                for room in self._chats(to.person) if isinstance(to, Direct) else [to.room]:
                    if event := await self._find(room, transaction):
                        return card_handle(room, event)
            audience = await (self._direct(to) if isinstance(to, Direct) else self._audience(to.room))
            relation = {}
            if isinstance(to, InRoom) and to.thread:
                fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": to.thread}}
                relation = {"m.relates_to": {"rel_type": "m.thread", "event_id": to.thread} | fallback}
            handle = card_handle(audience.room, await self._put(audience, content | relation, transaction))
            self._remember(handle, content)
            return handle

    async def update(self, handle: str, content: Json) -> None:
        if self._showing.get(handle) == hash(repr(content)):
            return
        if (wait := self._limited + GIVE_WAY_SECONDS - time.monotonic()) > 0:
            raise TryLater("other cards are waiting for the homeserver's rate limit", wait)
        room, _, event = handle.rpartition(" ")
        state, audience = self._known().get(room), await self._audience(room)
        if state is None or (state.peer and not (audience.only(state.peer) and audience.others)):
            raise Undeliverable("the card's chat no longer holds only its reader and the bot")
        self._showing.pop(handle, None)  # An edit that fails may still have arrived.
        await self._put(audience, replacement(event, content), uuid4().hex)
        self._remember(handle, content)

    def _remember(self, handle: str, content: Json) -> None:
        self._showing[handle] = hash(repr(content))
        if len(self._showing) > MAX_REMEMBERED:
            del self._showing[next(iter(self._showing))]

    async def _put(self, audience: Audience, content: Json, transaction: str) -> str:
        kind = "m.room.message"
        if audience.encrypted:
            if not self._crypto:
                raise Undeliverable("the room is encrypted, and matrix.encryption is off")
            direct = (state := self._known().get(audience.room)) and state.peer
            readers = [person for person, status in audience.others.items() if direct or status == "join"]
            kind, content = "m.room.encrypted", await self._crypto.encrypt(audience.room, readers, content)
        sent = await self._server.put(
            "rooms", audience.room, "send", kind, transaction, body=content | {KEY: transaction}
        )
        return string(sent, "event_id")

    async def _direct(self, to: Direct) -> Audience:
        """The chat in which the person last gave a command, if it suits the card, or else the bot's."""
        can_decrypt = bool(self._crypto and await self._crypto.devices([to.person]))
        if to.encrypted and not can_decrypt:
            raise Undeliverable("the card must be encrypted, but the person or the bot has no encryption")
        for room in self._chats(to.person):
            try:
                chat = await self._audience(room)
            except Undeliverable:
                continue
            if chat.own:
                fit = chat.encrypted == can_decrypt
            else:
                fit = bool(chat.others) and (can_decrypt if chat.encrypted else not to.encrypted)
            if fit and chat.only(to.person):
                break
        else:
            room = await self._open(to.person, can_decrypt)
            chat = await self._audience(room)
        if not chat.others:  # The person left. Servers allow few new rooms, so it is used again.
            await self._server.post("rooms", room, "invite", body={"user_id": to.person})
            chat = await self._audience(room)
        if not chat.only(to.person) or (to.encrypted and not chat.encrypted):
            raise Undeliverable("the homeserver did not make a private chat")
        return chat

    async def _open(self, person: str, encrypted: bool) -> str:
        state = [{"type": VISIBILITY, "content": {"history_visibility": "invited"}}]
        if encrypted:
            state.append({"type": ENCRYPTION, "content": {"algorithm": "m.megolm.v1.aes-sha2"}})
        request = {
            "preset": "private_chat",
            "is_direct": True,
            "invite": [person],
            "creation_content": {DIRECT_WITH: person},
            "initial_state": state,
            "power_level_content_override": {"invite": 100},
        }
        room = string(await self._server.post("createRoom", body=request), "room_id")
        self._opened[room] = RoomState(room, int(time.time() * 1000), person)
        return room

    def _known(self) -> dict[str, RoomState]:
        return self._opened | dict(self._rooms)

    def _chats(self, person: str) -> list[str]:
        chats = [room for room in self._known().values() if room.peer == person]
        return [room.id for room in sorted(chats, key=lambda room: (room.spoke, room.joined), reverse=True)]

    async def _audience(self, room: str) -> Audience:
        state = current(events_in(await self._server.get("rooms", room, "state"), "events"))
        members = {person: membership(event) for (kind, person), event in state.items() if kind == MEMBER}
        if members.pop(self._me, None) != "join":  # After leaving, the server shows the room as it was then.
            raise Undeliverable("the bot is not in the room")
        return Audience(
            room,
            {person: status for person, status in members.items() if status in ("join", "invite")},
            encrypted=(ENCRYPTION, "") in state,
            closed=string(state.get(("m.room.join_rules", "")), "content", "join_rule") == "invite"
            and string(state.get((VISIBILITY, "")), "content", "history_visibility") != "world_readable",
            own=string(state.get(("m.room.create", "")), "sender") == self._me,
        )

    async def _find(self, room: str, transaction: str) -> str | None:
        try:
            page = await self._server.get(
                "rooms", room, "messages", dir="b", limit=200, filter={"senders": [self._me]}
            )
        except Refused:
            return None
        found = (event for event in events_in(page, "chunk") if string(event, "content", KEY) == transaction)
        return next((event["event_id"] for event in found), None)
