"""Carries out commands, button presses and visits to the Home tab. Each runs once, even if repeated."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from summbot.bot import grammar, preferences, wording
from summbot.bot.context import Context
from summbot.bot.grammar import Order
from summbot.bot.request import MAX_ROOMS, Request, Stretch, key_for
from summbot.bot.returns import Returns, Signal, missed_after
from summbot.bot.triggers import DAY
from summbot.chat import Command, HomeOpened, Pressed, UserError
from summbot.store.outbox import Cause, Entry
from summbot.store.people import ALL_ROOMS

MINUTE = timedelta(minutes=1)


class Commands:
    def __init__(self, context: Context, returns: Returns) -> None:
        self._context = context
        self._store = context.store
        self._returns = returns

    def run(self, command: Command) -> None:
        key = key_for("command", command.id)
        if self._store.outbox.get(key):
            return
        reply = Request("note", command.person, command.time, "ephemeral", command.room)
        if self._is_late(command.time):
            self._heed_late(command, reply)
            return
        if (spare := self._spare(command.person, "command")) <= 0:
            if spare == 0:
                limit = self._context.settings.commands_per_minute
                text = f"That is more than {limit} commands in a minute. Wait a little, then try again."
                self._context.owe(key, "command", replace(reply, text=text))
            return
        try:
            reply = self._carry_out(self._parse(command), command, reply)
        except UserError as error:
            reply = replace(
                reply, text=f"{error}\n{self._context.platform.command} help lists what I can do."
            )
        self._context.owe(key, "command", reply)

    def _parse(self, command: Command) -> Order:
        order = grammar.parse(command.text, command.time.astimezone(self._context.zone(command.person)))
        if order.audience not in (None, "standard") and not self._context.settings.endpoint:
            raise UserError(
                f"Writing in {order.audience} wording takes a larger model, and I have none."
                " My operator can add one with the endpoint setting."
            )
        return order

    def _heed_late(self, command: Command, reply: Request) -> None:
        """No answer is due any more, but a choice such as `off` or `forget me` still holds."""
        with suppress(UserError):
            order = self._parse(command)
            if order.verb in (*preferences.PERSONAL, *preferences.BY_ROOM):
                self._carry_out(order, command, reply)

    def press(self, pressed: Pressed) -> None:
        key, person = key_for("press", pressed.id), pressed.person
        card = self._store.outbox.by_handle(pressed.card)
        if card is None or self._store.outbox.get(key):
            return
        request, late = Request.load(card.request), self._is_late(pressed.time)
        if person != request.person and request.to != "room":
            return
        if pressed.button in ("useful", "not_useful"):
            self._store.people.rate(card.key, person, pressed.button == "useful", pressed.time)
        elif pressed.button == "caught_up":
            for room in card.rooms:
                self._store.positions.caught_up(room, person, request.time)
            if request.kind == "home" and not late:
                self._show_home(key, person, pressed.time)
        elif late or self._spare(person, "command") > 0:
            reply = Request(
                "note", person, pressed.time, "dm" if request.to == "dm" else "ephemeral", request.here
            )
            if pressed.button == "more":
                reply = self._repeat(card, reply, rest=True)
            elif len(card.rooms) == 1:
                said = preferences.change_for_room(
                    self._context, person, Order("mute"), card.rooms[0], "that room"
                )
                reply = replace(reply, text=said)
            else:
                reply = replace(reply, text=f"Say which room: {self._context.platform.command} mute #room")
            if not late:
                self._context.owe(key, "command", reply)

    def open_home(self, opened: HomeOpened) -> None:
        key = key_for("home", opened.person, opened.time)
        if not (self._is_late(opened.time) or self._store.outbox.get(key)):
            self._show_home(key, opened.person, opened.time)
            self._returns.online(opened.person, opened.time)

    def _show_home(self, key: str, person: str, time: datetime) -> None:
        if self._spare(person, "home") > 0:
            for earlier in self._store.outbox.since(person, "home", time - DAY):
                self._store.outbox.close(earlier.key)  # Or its update would replace the newer view.
            stretches = self._missed(person, self._store.unmuted_rooms(person, MAX_ROOMS), time)
            self._context.owe(key, "home", Request("home", person, time, stretches=stretches, length="brief"))

    def _is_late(self, time: datetime) -> bool:
        return self._context.now() - time >= DAY or self._store.before_restore(time)

    def _spare(self, person: str, cause: Cause) -> int:
        recent = self._store.outbox.since(person, cause, self._context.now() - MINUTE)
        return self._context.settings.commands_per_minute - len(recent)

    def _carry_out(self, order: Order, command: Command, reply: Request) -> Request:
        context, person = self._context, command.person
        if order.verb == "help":
            return replace(reply, text=wording.help_text(context))
        if order.verb in ("why", "settings"):
            return replace(reply, kind="why" if order.verb == "why" else "settings")
        if order.verb in ("more", "again"):
            return self._repeat(self._store.outbox.last_card(person), reply, rest=order.verb == "more")
        if order.verb in ("quiet", "zone", "daily", "weekly"):  # Their times mean nothing without the zone.
            reply = replace(reply, kind="settings")
        if order.verb in preferences.PERSONAL:
            return replace(reply, text=preferences.change(context, person, order))
        named, rooms = self._place(order, command)
        reply = replace(reply, named=named, stretches=tuple(map(Stretch, rooms)))
        if named and not rooms:
            return reply
        if order.verb not in preferences.BY_ROOM:
            return self._card(order, command, reply, rooms)
        said = [
            preferences.change_for_room(context, person, order, room, named) for room in rooms or [ALL_ROOMS]
        ]
        return replace(reply, text=said[0])

    def _place(self, order: Order, command: Command) -> tuple[str | None, list[str]]:
        """What the person called the room, and the rooms that may be meant. No name means all of theirs."""
        if order.room:
            rooms = [room.id for room in self._store.rooms_called(order.room)]
            return order.room, [command.room] if command.room in rooms else rooms
        if command.room and not order.everywhere:
            return "this room", [command.room] if self._store.rooms.get(command.room) else []
        return None, []

    def _card(self, order: Order, command: Command, reply: Request, rooms: list[str]) -> Request:
        person, time = command.person, command.time
        if order.share and rooms != [command.room]:
            raise UserError("To share a card, ask for it in the room that it is about.")
        if not rooms:
            rooms_of = self._store.unmuted_rooms if order.verb == "card" else self._store.rooms.likely_of
            rooms = rooms_of(person, MAX_ROOMS)
        thread = command.thread if rooms == [command.room] else None
        request = replace(
            reply,
            kind="ask" if order.verb == "ask" else "about" if order.verb == "about" else "card",
            to="room" if order.share else "ephemeral" if self._prefers_ephemeral(command.room) else "dm",
            stretches=tuple(map(Stretch, rooms)),
            thread=thread,
            since=order.since,
            last=order.last,
            text=order.text,
            length=order.length,
            audience=order.audience,
        )
        if order.verb == "card" and not (order.since or order.last or thread):
            missed = self._missed(person, rooms, time)
            if order.share:  # Never less than a day, as the asker has usually just read the room.
                missed = tuple(Stretch(each.room, min(each.after or time, time - DAY)) for each in missed)
            request = replace(request, stretches=missed, catches_up=not order.share)
        if command.room:  # The command is the return, so it brings no second card.
            self._returns.in_room(Signal(command.room, person, time, time), may_send=False)
        for room in rooms if request.catches_up else ():
            if self._store.positions.get(room, person):
                self._store.positions.caught_up(room, person, time)
        return request

    def _prefers_ephemeral(self, here: str | None) -> bool:
        room = self._store.rooms.get(here) if here else None
        return room is not None and self._context.settings.for_room(room).delivery == "ephemeral"

    def _missed(self, person: str, rooms: list[str], time: datetime) -> tuple[Stretch, ...]:
        """Where their position is unknown, the last day."""
        known = {position.room: missed_after(position, time) for position in self._store.positions.of(person)}
        return tuple(Stretch(room, known.get(room, time - DAY)) for room in rooms)

    def _repeat(self, card: Entry | None, reply: Request, *, rest: bool) -> Request:
        if card is None:
            return replace(reply, text="I have sent you no card yet.")
        if rest and not card.rest:
            return replace(
                reply, text=f"That was all of it. {self._context.platform.command} detailed says more."
            )
        request = Request.load(card.request)
        return replace(
            request,
            kind="card" if request.kind == "home" else request.kind,
            person=reply.person,
            to="dm",
            skip=card.rest if rest and request.to != "room" else 0,  # A private card is in another order.
            catches_up=False,
            asked=True,
        )
