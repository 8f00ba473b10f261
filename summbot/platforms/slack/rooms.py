"""The rooms that the bot is in. Events about them can come late or twice, so Slack is asked each time."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from summbot.chat import Inbox, Room, RoomGone, RoomMoved, RoomSeen
from summbot.platforms.slack.api import Api, Refused
from summbot.platforms.slack.people import ROOM_TYPES
from summbot.platforms.slack.translate import time_of, to_room, ts_of


class Rooms:
    def __init__(self, api: Api, inbox: Inbox, held: Sequence[Room]) -> None:
        self.known = {room.id: room for room in held}
        self._api = api
        self._inbox = inbox
        self._changing = asyncio.Lock()

    def public_names(self) -> dict[str, str]:
        """Slack hides a private channel's name from non-members, so a link to one must not reveal it."""
        return {room.id: room.name for room in self.known.values() if room.public}

    async def joined(self, room: str) -> datetime | None:
        ts = await self._inbox.recall(f"joined:{room}")
        return time_of(ts) if ts else None

    async def refresh_all(self, now: datetime) -> None:
        before = dict(self.known)
        pages = self._api.pages(
            "users.conversations", insist=True, types=ROOM_TYPES, exclude_archived=True, limit=999
        )
        listed = {channel["id"]: to_room(channel) async for page in pages for channel in page["channels"]}
        async with self._changing:
            for room in dict.fromkeys([*before, *listed]):
                if self.known.get(room) == before.get(room):  # Otherwise an event has brought later news.
                    await self._commit(room, listed.get(room), now)

    async def refresh(self, room: str, now: datetime) -> None:
        async with self._changing:
            try:
                channel = (await self._api.call("conversations.info", channel=room))["channel"]
            except Refused as error:
                if error.code != "channel_not_found":
                    raise
                channel = {}
            member = channel.get("is_member", channel.get("is_private"))  # Only members see a private one.
            inside = member and not (channel.get("is_archived") or channel.get("is_mpim"))
            await self._commit(room, to_room(channel) if inside else None, now)

    async def move(self, room: str, to: str) -> None:
        async with self._changing:
            if room in self.known:
                joined = await self._inbox.recall(f"joined:{room}") or ""
                # What was already read under the new id stays behind as a copy, which no deletion would find.
                copies = [RoomGone(room)] if to in self.known else []
                moved = RoomMoved(room, to, with_history=True)
                await self._inbox.accept([moved, *copies], {f"joined:{to}": joined})
                self.known[to] = replace(self.known.pop(room), id=to)

    async def _commit(self, room: str, found: Room | None, now: datetime) -> None:
        if found == self.known.get(room):
            return
        if found is None:
            await self._inbox.accept([RoomGone(room)])
            del self.known[room]
        else:
            state = None if room in self.known else {f"joined:{room}": ts_of(now)}
            await self._inbox.accept([RoomSeen(found)], state)
            self.known[room] = found
