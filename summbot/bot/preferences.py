"""The commands that change what a person has chosen."""

from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

from summbot.bot import schedule
from summbot.bot.context import Context
from summbot.bot.grammar import Order
from summbot.chat import UserError
from summbot.store.people import ALL_ROOMS, Preferences

MAX_FOLLOWS = 20
MAX_SUBJECT_CHARS = 100

PERSONAL = ("on", "off", "always", "follow", "unfollow", "quiet", "zone", "forget")
BY_ROOM = ("mute", "unmute", "daily", "weekly")


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def change(context: Context, person: str, order: Order) -> str:
    """Carry out one of `PERSONAL`, and return the confirmation."""
    store, command = context.store, context.platform.command
    chosen = store.people.preferences(person)
    others = tuple(subject for subject in chosen.follows if subject.casefold() != order.text.casefold())
    match order.verb:
        case "on":
            chosen, said = replace(chosen, off=False), "Cards and digests are on."
        case "off":
            chosen, said = replace(chosen, off=True), f"Cards and digests are off. {command} on resumes them."
        case "always":
            length, audience = order.length or chosen.length, order.audience or chosen.audience
            chosen = replace(chosen, length=length, audience=audience)
            choices = filter(None, [order.length, order.audience and f"in {order.audience} wording"])
            said = f"Your cards are now {' and '.join(choices)}."
        case "follow":
            if len(others) >= MAX_FOLLOWS or len(order.text) > MAX_SUBJECT_CHARS:
                raise UserError(
                    f"You can follow {MAX_FOLLOWS} subjects of {MAX_SUBJECT_CHARS} characters each."
                )
            chosen = replace(chosen, follows=(*others, order.text))
            said = f"Conversations about {order.text} now come first on your cards."
        case "unfollow":
            if others == chosen.follows:
                raise UserError(f"You do not follow that. {command} settings lists what you do.")
            chosen, said = replace(chosen, follows=others), f"You no longer follow {order.text}."
        case "quiet":
            chosen = replace(chosen, quiet=(order.times[0], order.times[1]) if order.times else None)
            said = "Quiet hours are set." if order.times else "Quiet hours are off."
        case "zone":
            zone = _zones().get(order.text.casefold().replace(" ", "_"))
            if zone is None:
                raise UserError(
                    "I do not know that time zone. Write it like Europe/Berlin or America/New_York."
                )
            chosen, said = replace(chosen, chosen_zone=zone), "Your time zone is set."
        case _:
            erased = store.eraser.person(person, context.now())
            chosen = Preferences(off=chosen.off)  # Forgetting someone must not start their cards again.
            said = (
                f"I have erased your messages ({erased}) and settings. What you write from now on is stored."
            )
    if chosen != store.people.preferences(person):
        store.people.prefer(person, chosen)
        schedule.follow_zone(context, person)
    return said


def change_for_room(context: Context, person: str, order: Order, room: str, named: str | None) -> str:
    """Carry out one of `BY_ROOM`, and return the confirmation."""
    people = context.store.people
    if order.verb in ("mute", "unmute"):
        if room == ALL_ROOMS:
            raise UserError(f"Say which room, as in: {order.verb} #general")
        if order.verb == "unmute":
            people.unmute(person, room)
            return f"Cards about {named} are back on."
        people.mute(person, room)
        return f"Muted {named}. {context.platform.command} unmute undoes it."
    if order.times:
        schedule.subscribe(context, person, room, order.weekday, order.times[0])
        return "Your digest is scheduled. It is skipped when there is nothing new."
    plans = [plan for plan in people.schedules(person) if room in (plan.room, ALL_ROOMS)]
    for plan in plans:
        people.unschedule(plan)
    return "That digest is stopped." if plans else "You had no such digest."
