"""Follows each person's position, and owes them a card when they come back to enough."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from summbot.bot import triggers
from summbot.bot.context import Context
from summbot.bot.request import MAX_MESSAGES, MAX_ROOMS, Request, Stretch, key_for
from summbot.bot.triggers import DAY, Return
from summbot.chat import Room
from summbot.store.database import TICK
from summbot.store.notes import Backlog, View
from summbot.store.positions import Position, Verdict

VISIT = timedelta(hours=1)  # For this long after opening a room, "what I missed" is what was skipped then.
_SKIP = 5  # Passing this many messages at once is not reading along.
_PAUSE = timedelta(minutes=5)  # Nor is passing any after this long.


@dataclass(frozen=True, slots=True)
class Signal:
    """Someone was in a room at `time`, and has now passed everything up to `upto`."""

    room: str
    person: str
    time: datetime
    upto: datetime
    is_message: bool = False


@dataclass(frozen=True, slots=True)
class _Case:
    room: Room
    position: Position
    back: Return
    verdict: Verdict


def missed_after(position: Position, now: datetime) -> datetime:
    if position.skipped_from and position.skipped_at and now - position.skipped_at < VISIT:
        return position.skipped_from
    return position.upto


class Returns:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store

    def in_room(self, signal: Signal, *, may_send: bool = True) -> None:
        """Judged against the old position, which then moves."""
        room = self._store.rooms.get(signal.room)
        if room is None:
            return
        self._store.rooms.was_active(room.id, signal.person, signal.time)
        old = self._store.positions.get(room.id, signal.person)
        if old is None:
            self._store.positions.save(Position(room.id, signal.person, signal.upto, signal.time))
            return
        moved = replace(old, upto=max(old.upto, signal.upto), active=max(old.active, signal.time))
        if signal.time <= old.active:  # Late or repeated.
            self._store.positions.save(moved)
            return
        rules, away = self._context.settings.for_room(room).triggers, signal.time - old.active
        until = signal.time - TICK if signal.is_message else max(signal.time, signal.upto)
        is_return = away >= rules.min_away
        backlog = self._backlog(old, until, max(rules.min_unread, MAX_MESSAGES if is_return else _SKIP))
        skipped = backlog.messages >= (1 if is_return or away >= _PAUSE else _SKIP)
        if skipped and missed_after(old, signal.time) == old.upto:
            moved = replace(moved, skipped_from=old.upto, skipped_at=signal.time)
        self._store.positions.save(moved)
        if may_send and backlog.messages >= (1 if is_return else rules.min_unread):
            case = self._judge(room, old, backlog, signal.time)
            self._record(case, signal.time)
            if case.verdict.send:
                self._send(case, until)

    def online(self, person: str, time: datetime) -> None:
        """A return to no room in particular. Rooms that get no card keep their positions."""
        cases = self._absences(person, time)
        due = [case for case in cases if case.verdict.send and self._delivery(case) == "dm"]
        if due:
            self._record(due[0], time)
            self._send(due[0], time)
        elif withheld := [case for case in cases if not case.verdict.send]:
            self._record(withheld[0], time)

    def awaited(self) -> list[str]:
        now = self._context.now()
        backlogs: Counter[str] = Counter()
        for room in self._store.rooms.all():
            chosen = self._context.settings.for_room(room)
            if chosen.delivery != "dm":
                continue
            for position, messages in self.absent_from(room):
                if now - position.active >= chosen.triggers.min_away:
                    backlog = Backlog(
                        messages, chosen.triggers.min_speakers, words=2**31
                    )  # Not worth a query.
                    if self._judge(room, position, backlog, now).verdict.send:
                        backlogs[position.person] += messages
        return [person for person, _ in backlogs.most_common()]

    def absent_from(self, room: Room) -> list[tuple[Position, int]]:
        """Those who have missed enough for a card, with about how much. Furthest behind first."""
        needed = self._context.settings.for_room(room).triggers.min_unread
        times = self._store.notes.latest_times(room.id, needed)
        behind = self._store.positions.behind(room.id, times[0]) if len(times) == needed else []
        times = self._store.notes.latest_times(room.id, max(needed, MAX_MESSAGES)) if behind else []
        return [(position, len(times) - bisect_right(times, position.upto)) for position in behind]

    def _record(self, case: _Case, time: datetime) -> None:
        self._store.positions.record(case.position.person, case.room.id, case.verdict, time)
        if not case.verdict.send:
            self._context.record.withheld(case.verdict.rule)

    def _backlog(self, position: Position, until: datetime, limit: int) -> Backlog:
        present_since = self._store.rooms.present_since(position.room, position.person)
        view = View(position.room, present_since, position.upto, until)
        return self._store.notes.backlog(view, position.person, limit)

    def _absences(self, person: str, time: datetime) -> list[_Case]:
        cases = []
        for position in self._store.positions.of(person):
            if room := self._store.rooms.get(position.room):
                needed = self._context.settings.for_room(room).triggers.min_unread
                backlog = self._backlog(position, time, max(needed, MAX_MESSAGES))
                if backlog.messages:
                    cases.append(self._judge(room, position, backlog, time))
        return sorted(cases, key=lambda case: -case.back.backlog.messages)

    def _judge(self, room: Room, position: Position, backlog: Backlog, time: datetime) -> _Case:
        context, person, now = self._context, position.person, self._context.now()
        chosen = context.settings.for_room(room)
        preferences = self._store.people.preferences(person)
        recipient = room.id if chosen.delivery == "room" else person
        cards = self._store.outbox.since(
            recipient, "return", now - max(DAY, triggers.cooldown(chosen.triggers))
        )
        back = Return(
            backlog,
            away=time - position.active,
            delay=now - time,
            off=preferences.off,
            muted=room.id in self._store.people.muted(person),
            quiet=preferences.quiet is not None
            and triggers.within(preferences.quiet, now.astimezone(context.zone(person)).time()),
            earlier_cards=tuple(now - card.created for card in cards),
        )
        return _Case(room, position, back, triggers.judge(chosen.triggers, back))

    def _delivery(self, case: _Case) -> str:
        return self._context.settings.for_room(case.room).delivery

    def _belongs_in_overview(self, case: _Case) -> bool:
        """A room too quiet for a card of its own comes along when it names the person."""
        rules = self._context.settings.for_room(case.room).triggers
        lenient = rules.model_copy(update={"min_unread": 1, "min_speakers": 1, "min_words": 0})
        called = case.back.backlog.mentioned and triggers.judge(lenient, case.back).send
        return self._delivery(case) == "dm" and (case.verdict.send or called)

    def _send(self, first: _Case, until: datetime) -> None:
        person, delivery = first.position.person, self._context.settings.for_room(first.room).delivery
        others: Sequence[_Case] = self._absences(person, until) if delivery == "dm" else ()
        cases = [first, *(c for c in others if c.room != first.room and self._belongs_in_overview(c))]
        stretches = tuple(Stretch(case.room.id, case.position.upto) for case in cases[:MAX_ROOMS])
        request = Request("card", person, until, delivery, first.room.id, stretches, asked=False)
        recipient = first.room.id if delivery == "room" else person
        self._context.owe(key_for("return", person, first.room.id, until), "return", request, recipient)
        for stretch in stretches:
            self._store.positions.caught_up(stretch.room, person, until)
