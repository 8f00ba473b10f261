"""Turns a request into a page and its destination, from what the recipient may read at this moment."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from summbot.bot import access, schedule, wording
from summbot.bot.context import Context
from summbot.bot.fit import fit
from summbot.bot.linker import Linker
from summbot.bot.request import Request
from summbot.bot.teller import Progress, Teller, Telling
from summbot.cards import Destination, Direct, Ephemeral, Home, InRoom, Page, TryLater, Undeliverable
from summbot.chat import Button, Person, Room, UserError
from summbot.digest.layout import lay_out
from summbot.digest.quotes import one_line
from summbot.digest.times import parse_time
from summbot.store.database import EPOCH
from summbot.store.notes import View

_ATTEMPTS = 4
_CARD_WAIT_SECONDS = 0.25  # For the linker. Linking roughly must fit into the rest of a second.
_SEARCH_WAIT_SECONDS = 10
_MEMBERSHIP_SECONDS = 1  # An older answer from the server is asked for again.


@dataclass(frozen=True, slots=True)
class Letter:
    to: Destination
    page: Page
    rooms: tuple[str, ...] = ()
    rest: int = 0  # As `fit` returns it.
    telling: Telling | None = None
    views: tuple[View, ...] = ()

    @property
    def unfinished(self) -> bool:
        telling = self.telling
        return (
            telling is not None and not telling.progress.finished and bool(telling.pending or telling.rough)
        )


class Composer:
    def __init__(self, context: Context, teller: Teller, linker: Linker, notices: Sequence[str]) -> None:
        self._context = context
        self._store = context.store
        self._teller = teller
        self._linker = linker
        self._notices = tuple(notices)

    async def compose(self, request: Request, progress: Progress) -> Letter | None:
        """None when there is nothing to say and nobody asked. Send the letter at once."""
        if not request.asked and request.kind == "note" and request.here:
            return Letter(InRoom(request.here), replace(wording.note(request.text), notify=False))
        if not request.asked and self._store.people.preferences(request.person).off:
            return None
        reader, zone = await self._look_up(request.person)
        if request.kind in ("note", "settings", "why"):
            return await self._note(request)
        try:
            wanted = self._wanted(request, zone)
        except UserError as error:
            return self._reply(request, str(error))
        chosen = self._store.people.preferences(request.person)
        request = replace(
            request, length=request.length or chosen.length, audience=request.audience or chosen.audience
        )
        for _ in range(_ATTEMPTS):
            mark = self._store.changes.mark()
            rooms = await access.rooms_of(self._context, request.person, [view.room for view in wanted])
            checked = time.monotonic()
            if request.named and not rooms:
                return await self._refuse(request)
            allowed = [view for view in wanted if view.room in rooms]
            if not progress.finished:
                searching = request.kind in ("ask", "about")
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SEARCH_WAIT_SECONDS if searching else _CARD_WAIT_SECONDS):
                        await self._linker.catch_up(allowed)
            memo = self._store.cache.memo()
            views = {
                room: access.view(self._context, request, room, view.after)
                for view in allowed
                if (room := self._store.rooms.get(view.room)) and self._store.notes.latest(view, 1)
            }
            follows = () if request.to == "room" else chosen.follows
            telling = Telling(request, None if request.to == "room" else reader, follows, memo, progress)
            await self._teller.tell(telling, views)
            letter = await self._letter(telling, views, zone)
            used = {room for room, _ in telling.sources}
            fresh = time.monotonic() - checked < _MEMBERSHIP_SECONDS and not self._store.changes.touched(
                mark, {(room, None) for room in used}
            )
            still_member = fresh or used == set(await access.rooms_of(self._context, request.person, used))
            if still_member and not self._store.changes.touched(memo.mark, telling.sources):
                return letter
        raise TryLater("the messages kept changing")

    async def _look_up(self, person_id: str) -> tuple[Person, ZoneInfo]:
        try:
            person = await self._context.platform.person(person_id)
        except Undeliverable:
            person = Person(person_id, person_id)
        people = self._store.people
        stored = people.preferences(person_id)
        chosen = replace(stored, platform_zone=person.zone or stored.platform_zone)
        if chosen != stored and (chosen.quiet or people.schedules(person_id)):  # Only these need it kept.
            with self._store.db.transaction():
                people.prefer(person_id, chosen)
                schedule.follow_zone(self._context, person_id)
        return person, chosen.zone(self._context.settings.timezone)

    def _wanted(self, request: Request, zone: ZoneInfo) -> list[View]:
        """What is asked for, before access is judged."""
        since = parse_time(request.since, request.time.astimezone(zone)) if request.since else None
        return [
            View(stretch.room, EPOCH, max(EPOCH, since or stretch.after or EPOCH), request.time)
            for stretch in request.stretches
        ]

    async def _note(self, request: Request) -> Letter | None:
        context, person = self._context, request.person
        if request.named and not await access.rooms_of(context, person, [s.room for s in request.stretches]):
            return await self._refuse(request)
        lines = [request.text] if request.text else []
        if request.kind == "settings":
            lines += await self._settings(person)
        elif request.kind == "why":
            rooms = [room for room, _, _ in self._store.positions.verdicts(person)]
            lines += wording.why(context, person, await access.rooms_of(context, person, rooms))
        return self._reply(request, "\n".join(lines))

    async def _settings(self, person: str) -> list[str]:
        people = self._store.people
        rooms = [*people.muted(person), *(plan.room for plan in people.schedules(person) if plan.room)]
        return list(
            wording.settings(self._context, person, await access.rooms_of(self._context, person, rooms))
        )

    async def _refuse(self, request: Request) -> Letter | None:
        return self._reply(request, wording.refusal(request.named or "", await self._context.platform.me()))

    def _reply(self, request: Request, text: str) -> Letter | None:
        if not request.asked:
            return None
        page, _ = fit(replace(wording.note(text), notify=False), self._context.platform)
        return Letter(self._privately(request, in_place=True, encrypted=False), page)

    def _privately(self, request: Request, *, in_place: bool, encrypted: bool) -> Destination:
        here = self._store.rooms.get(request.here) if request.here else None
        if encrypted or (here and here.encrypted):
            return Direct(request.person, encrypted=True)
        return (
            Ephemeral(request.here, request.person) if in_place and request.here else Direct(request.person)
        )

    async def _letter(self, telling: Telling, views: Mapping[Room, View], zone: ZoneInfo) -> Letter | None:
        request, card, command = telling.request, telling.card, self._context.platform.command
        notices = [*card.notices, *self._notices]
        if request.kind == "home":
            notices += [] if card.rooms else ["You are all caught up."]
            notices += await self._settings(request.person)
        elif not card.rooms and not card.answer:
            return self._reply(request, _nothing(request, command))
        elif request.to == "room":
            notices.append(
                f"{command} mute stops these for you." if not request.asked else "Shared on request."
            )
        else:
            notices.append(f"{command} mute stops cards for a room, and {command} off stops them all.")
        page = lay_out(replace(card, notices=tuple(map(one_line, notices))), zone, request.length or "normal")
        page = replace(page, buttons=_buttons(telling), notify=not request.asked)
        page, rest = fit(page, self._context.platform, request.skip)
        used = {room for room, _ in telling.sources}
        to: Destination
        if request.kind == "home":
            to = Home(request.person)
        elif request.to == "room":
            to = InRoom(request.stretches[0].room, request.thread)
        else:
            encrypted = any(room.encrypted for room in views)
            to = self._privately(request, in_place=request.to == "ephemeral", encrypted=encrypted)
        return Letter(to, page, tuple(sorted(used)), rest, telling, tuple(views.values()))


def _buttons(telling: Telling) -> tuple[Button, ...]:
    if telling.request.kind == "home":
        return ("caught_up",) if telling.card.rooms else ()
    if telling.request.kind != "card" or telling.request.thread:
        return "useful", "not_useful"
    if len(telling.card.rooms) > 1:
        return "caught_up", "useful", "not_useful"
    return "caught_up", "mute", "useful", "not_useful"


def _nothing(request: Request, command: str) -> str:
    place = f"in {request.named}" if request.named else "in your rooms"
    if request.catches_up:
        scope = "" if request.named == "this room" else f"{request.named or 'all'} "
        return (
            f"You have missed nothing {place}. {command} {scope}1d covers the last day,"
            f" and {command} again repeats your last card."
        )
    if request.to == "room":
        return "There are no messages in that range that everyone here may read, so I shared nothing."
    return f"I hold no messages {place} in that range that you may read."
