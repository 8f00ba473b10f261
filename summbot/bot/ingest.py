"""Applies one batch of events to the store, inside the caller's transaction."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from summbot.bot import wording
from summbot.bot.commands import Commands
from summbot.bot.context import Context, describe
from summbot.bot.request import Request, key_for
from summbot.bot.returns import Returns, Signal
from summbot.chat import (
    Active,
    Command,
    Deleted,
    Edited,
    Event,
    HomeOpened,
    Joined,
    Left,
    Posted,
    Pressed,
    Read,
    Room,
    RoomGone,
    RoomMoved,
    RoomSeen,
)
from summbot.store.database import EPOCH, is_corruption

log = logging.getLogger(__name__)

_SAME_VISIT = timedelta(minutes=2)

Act = Signal | Active | Command | Pressed | HomeOpened


class Ingest:
    def __init__(self, context: Context, returns: Returns) -> None:
        self._context = context
        self._store = context.store
        self._returns = returns
        self._commands = Commands(context, returns)

    def apply(self, events: Sequence[Event]) -> set[str]:
        """Messages go first, so each return is judged on all before it. Gives the changed rooms."""
        changed: set[str] = set()
        acts: list[tuple[timedelta, Act]] = []
        for event in events:
            with self._alone():
                if act := self._record(event, changed):
                    acts.append((act.time - EPOCH, act))
        commands = [act for _, act in acts if isinstance(act, Command)]
        for _, act in sorted(acts, key=lambda pair: pair[0]):
            with self._alone():
                self._respond(act, commands)
        return changed

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """A malformed event is undone and passed over. A failing disk fails the whole batch."""
        try:
            with self._store.db.transaction():
                yield
        except Exception as error:
            if isinstance(error, sqlite3.OperationalError) or is_corruption(error):
                raise
            log.warning("Skipped a malformed event (%s).", describe(error))

    def _record(self, event: Event, changed: set[str]) -> Act | None:
        store = self._store
        match event:
            case Posted() | Edited() | Deleted():
                room = store.rooms.get(event.message.room if isinstance(event, Posted) else event.room)
                if room:
                    changed.add(room.id)
                    return self._record_message(room, event)
            case RoomSeen(seen):
                if seen.encrypted and (before := store.rooms.get(seen.id)) and not before.encrypted:
                    store.outbox.stop_updating(seen.id)  # Those cards may stand in plain chats.
                store.rooms.save(seen)
                self._greet(seen)
            case RoomGone(gone):
                store.eraser.room(gone)
            case RoomMoved(old, to, with_history):
                store.rooms.move(old, to, with_history=with_history)
                changed.add(to)
            case Joined():
                store.rooms.joined(event.room, event.person, event.time)
            case Left():
                store.rooms.left(event.room, event.person, event.time)
            case Read():
                return Signal(event.room, event.person, event.time, event.upto)
            case Active(room=str(where)):
                return Signal(where, event.person, event.time, event.time)
            case _:
                return event
        return None

    def _record_message(self, room: Room, event: Posted | Edited | Deleted) -> Signal | None:
        history, now = self._store.history, self._context.now()
        if isinstance(event, Edited):
            history.edit(room, event)
        elif isinstance(event, Deleted):
            history.delete(room, event, now)
        elif (time := event.message.time or now) > now - self._context.settings.retention:
            history.post(room, event.message, time)
            if event.live:  # History from before the bot joined is neither late nor meant to be readable.
                self._context.record.stored(event.message, now)
            if event.live and not event.message.author.is_bot:
                return Signal(room.id, event.message.author.id, time, time, is_message=True)
        return None

    def _respond(self, act: Act, commands: Sequence[Command]) -> None:
        match act:
            case Signal():
                asks = any(
                    (each.room, each.person) == (act.room, act.person)
                    and abs(each.time - act.time) < _SAME_VISIT
                    for each in commands
                )
                self._returns.in_room(act, may_send=not asks and not self._store.before_restore(act.time))
            case Active():
                self._returns.online(act.person, act.time)
            case Command():
                self._commands.run(act)
            case Pressed():
                self._commands.press(act)
            case HomeOpened():
                self._commands.open_home(act)

    def _greet(self, room: Room) -> None:
        context = self._context
        if context.platform.greets:
            request = Request(
                "note", "", context.now(), "room", room.id, text=wording.greeting(context), asked=False
            )
            context.owe(key_for("greeting", room.id), "greeting", request, room.id)
