"""Who may see what. Every message on a card is read through a `View` made here."""

import asyncio
from collections.abc import Iterable
from datetime import datetime

from summbot.bot.context import Context
from summbot.bot.request import Request
from summbot.cards import Undeliverable
from summbot.chat import Room
from summbot.store.database import NEVER
from summbot.store.notes import View
from summbot.store.rooms import open_to_newcomers

_AT_ONCE = 8


async def rooms_of(context: Context, person: str, candidates: Iterable[str]) -> dict[str, Room]:
    """Those that the server says the person is in now. If it cannot say, `TryLater` stops the card."""

    async def is_member(room: str) -> bool:
        try:
            return await context.platform.may_read(room, person)
        except Undeliverable:
            return False

    ids, confirmed = list(dict.fromkeys(candidates)), []
    for start in range(0, len(ids), _AT_ONCE):
        batch = ids[start : start + _AT_ONCE]
        answers = await asyncio.gather(*map(is_member, batch))
        confirmed += [room for room, member in zip(batch, answers, strict=True) if member]
    return {room.id: room for room in map(context.store.rooms.get, confirmed) if room}


def view(context: Context, request: Request, room: Room, after: datetime) -> View:
    if request.to != "room":
        present_since = context.store.rooms.present_since(room.id, request.person)
    elif open_to_newcomers(room):  # The card will also be read by people who have yet to join.
        present_since = NEVER
    else:
        present_since = context.store.rooms.all_present_since(room.id)
    return View(room.id, present_since, after, request.time)
