"""Who may see what. Every message on a card is read through a `View` made here."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from itertools import compress

from summbot.bot.context import Context
from summbot.bot.request import Request
from summbot.cards import Undeliverable
from summbot.chat import Room
from summbot.store.database import NEVER
from summbot.store.notes import View
from summbot.store.rooms import open_to_newcomers


async def rooms_of(context: Context, person: str, candidates: Iterable[str]) -> dict[str, Room]:
    """Those that the server says the person is in now. If it cannot say, `TryLater` stops the card.

    A platform answers only once it has caught up with the room, so read the store after this.
    """

    async def is_member(room: str) -> bool:
        try:
            return await context.platform.may_read(room, person)
        except Undeliverable:
            return False

    ids = list(dict.fromkeys(candidates))
    confirmed = compress(ids, await asyncio.gather(*map(is_member, ids)))  # On Slack, one request for all.
    return {room.id: room for room in map(context.store.rooms.get, confirmed) if room}


def view(context: Context, request: Request, room: Room, after: datetime) -> View:
    if request.to != "room":
        present_since = context.store.rooms.present_since(room.id, request.person)
    elif open_to_newcomers(room):  # The card will also be read by people who have yet to join.
        present_since = NEVER
    else:
        present_since = context.store.rooms.all_present_since(room.id)
    return View(room.id, present_since, after, request.time)
