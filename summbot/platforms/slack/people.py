"""Who people are, and which rooms they may read."""

import asyncio
from collections.abc import Iterable

from summbot.cards import TryLater
from summbot.chat import Person
from summbot.platforms.slack.api import Api, Refused, next_cursor
from summbot.platforms.slack.translate import Json, to_person

MANY_STRANGERS = 50  # From here on, listing the workspace is quicker than asking for each.
ROOM_TYPES = "public_channel,private_channel"


class People:
    def __init__(self, api: Api) -> None:
        self.known: dict[str, Person] = {}
        self._api = api
        self._hidden: set[str] = set()
        self._listed = False
        self._asking: dict[str, asyncio.Task[set[str]]] = {}

    def note(self, user: Json) -> None:
        self.known[user["id"]] = to_person(user)

    async def learn(self, ids: Iterable[str], *, insist: bool = False) -> None:
        """Add these people to `known`, except those whom Slack will not show us."""
        strangers = set(ids) - self.known.keys() - self._hidden
        if insist and len(strangers) >= MANY_STRANGERS and not self._listed:
            async for page in self._api.pages("users.list", insist=True, limit=500):
                for user in page["members"]:
                    self.note(user)
            self._listed = True
        ask = self._api.insist if insist else self._api.call
        for person in strangers - self.known.keys():  # The list omits people from other organisations.
            try:
                self.note((await ask("users.info", user=person))["user"])
            except Refused:
                self._hidden.add(person)

    async def is_member(self, room: str, person: str) -> bool:
        """Asks for the person's rooms, which takes one call however large the room is."""
        if person not in self._asking:
            self._asking[person] = asyncio.create_task(self._rooms_of(person))
        try:
            return room in await asyncio.shield(self._asking[person])
        except Refused:  # Slack may not list the rooms of someone from another organisation.
            return await self._on_member_list(room, person)
        except TryLater as error:
            if not error.seconds:
                raise
            return await self._on_member_list(room, person, if_large=error)  # It has a limit of its own.

    async def _rooms_of(self, person: str) -> set[str]:
        # Checks that were started together share this answer. None gets one that was asked for before it.
        del self._asking[person]
        pages = self._api.pages("users.conversations", user=person, types=ROOM_TYPES, limit=999)
        return {channel["id"] async for page in pages for channel in page["channels"]}

    async def _on_member_list(self, room: str, person: str, if_large: TryLater | None = None) -> bool:
        try:
            async for page in self._api.pages("conversations.members", channel=room, limit=1000):
                if person in page["members"]:
                    return True
                if if_large and next_cursor(page):
                    raise if_large
        except Refused as error:
            if error.code != "channel_not_found":
                raise
        return False
