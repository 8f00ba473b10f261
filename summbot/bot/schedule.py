"""Daily and weekly digests. Their times are stored, so a restart neither loses nor repeats one."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from summbot.bot.context import Context
from summbot.bot.request import MAX_ROOMS, Request, Stretch, key_for
from summbot.store.people import ALL_ROOMS, Schedule


def next_time(weekday: int | None, at: time, zone: ZoneInfo, after: datetime) -> datetime:
    """One for each day on the calendar: the first where clocks go back, an hour on where they skip it."""
    today = after.astimezone(zone).date()
    days = (today + timedelta(days=ahead) for ahead in range(8))
    times = (
        datetime.combine(day, at, zone).astimezone(UTC) for day in days if weekday in (None, day.weekday())
    )
    return next(each for each in times if each > after)


def subscribe(context: Context, person: str, room: str, weekday: int | None, at: time) -> None:
    now = context.now()
    due = next_time(weekday, at, context.zone(person), now)
    covered = due - timedelta(days=1 if weekday is None else 7)
    context.store.people.schedule(Schedule(person, room, weekday, at, covered, due))


def follow_zone(context: Context, person: str) -> None:
    """Move the digests of someone whose time zone has changed."""
    now = context.now()
    for plan in context.store.people.schedules(person):
        if plan.due > now:
            due = next_time(plan.weekday, plan.at, context.zone(person), now)
            context.store.people.schedule(replace(plan, due=due))


def owe_digests(context: Context) -> None:
    """After an outage, one digest covers all that were missed."""
    store, now = context.store, context.now()
    for plan in store.people.schedules_due(now):
        rooms = store.unmuted_rooms(plan.person, MAX_ROOMS) if plan.room == ALL_ROOMS else [plan.room]
        stretches = tuple(Stretch(room, plan.covered) for room in rooms)
        request = Request("card", plan.person, now, stretches=stretches, asked=False)
        due = next_time(plan.weekday, plan.at, context.zone(plan.person), now)
        if store.before_restore(plan.due):  # It may have been sent. The next one covers its time too.
            store.people.schedule(replace(plan, due=due))
            continue
        with store.db.transaction():
            context.owe(key_for("digest", plan.person, plan.room, plan.due), "schedule", request)
            store.people.schedule(replace(plan, covered=now, due=due))
