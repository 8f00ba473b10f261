"""The bot's own words."""

from collections.abc import Iterator, Mapping

from summbot.bot.context import Context
from summbot.bot.grammar import WEEKDAYS
from summbot.bot.triggers import spell
from summbot.cards import Page, Section, Span
from summbot.chat import Person, Room
from summbot.digest.quotes import one_line
from summbot.store.people import ALL_ROOMS

_FORMS = {
    "": "what you missed here",
    "2h | since monday | yesterday | last 200 | #room": "that range or room",
    "all": "one overview of all your rooms",
    "ask <question> | about <subject or @person>": "here, or with all in front, across your rooms",
    "brief | detailed": "a shorter or longer card; always brief keeps the choice",
    "share": "post the card in the room",
    "more | again": "the rest of your last card, or all of it once more",
    "daily 9:00 | weekly fri 16:00 | daily off": "a scheduled digest",
    "follow <subject> | unfollow <subject>": "rank a subject first",
    "mute | unmute | off | on": "stop or resume cards, for this room or for all",
    "quiet 19:00-08:00 | quiet off | zone Europe/Berlin": "quiet hours, and your time zone",
    "settings | why": "what you have chosen, and why you did or did not get a card",
    "forget me": "erase your messages and settings",
}
_ENDPOINT_FORMS = {"plain | expert | standard": "whom a card is worded for; always plain keeps the choice"}


def note(text: str) -> Page:
    lines = [one_line(line) for line in text.splitlines()]  # They may echo what was typed.
    return Page(lines[0], tuple(Section(((Span(line),),)) for line in lines))


def help_text(context: Context) -> str:
    command, forms = context.platform.command, _FORMS | (_ENDPOINT_FORMS if context.settings.endpoint else {})
    lines = [f"{command} {form}".rstrip() + f" – {meaning}" for form, meaning in forms.items()]
    return "\n".join(["I catch you up, privately unless you say share.", *lines])


def greeting(context: Context) -> str:
    command = context.platform.command
    passed_on = " They also go to a model server that my operator chose." if context.settings.endpoint else ""
    return (
        "I send a catch-up card to people who come back to a lot of messages here.\n"
        f"For that I store this room's messages, decrypted, for {spell(context.settings.retention)} on my"
        f" operator's machine.{passed_on} What you delete, I erase. Remove me, and I erase the whole room.\n"
        f"{command} off stops your cards, {command} forget me erases what I hold of you, and {command} help"
        " lists the rest."
    )


def refusal(named: str, me: Person) -> str:
    """The same whether or not the room exists, so that it gives away no private room's name."""
    invitee = me.id if me.id.startswith("@") else f"@{me.name}"
    return f"I cannot read {named} for you. We must both be members: if you are, invite {invitee} there."


def settings(context: Context, person: str, rooms: Mapping[str, Room]) -> Iterator[str]:
    """Names only the `rooms` that the person is still in."""
    people = context.store.people
    chosen = people.preferences(person)
    yield (
        f"Cards are {'off' if chosen.off else 'on'} and of {chosen.length} length."
        f" Your time zone is {context.zone(person).key}."
    )
    if chosen.audience != "standard" and context.settings.endpoint:
        yield f"Wording: {chosen.audience}"
    if chosen.quiet:
        yield f"Quiet hours: {chosen.quiet[0]:%H:%M}-{chosen.quiet[1]:%H:%M}"
    if chosen.follows:
        yield "Following: " + ", ".join(chosen.follows)
    if muted := sorted(_name(rooms[room]) for room in people.muted(person) if room in rooms):
        yield "Muted: " + ", ".join(muted)
    for plan in people.schedules(person):
        if plan.room == ALL_ROOMS or plan.room in rooms:
            day = "day" if plan.weekday is None else WEEKDAYS[plan.weekday].title()
            subject = "all your rooms" if plan.room == ALL_ROOMS else _name(rooms[plan.room])
            yield f"Digest of {subject}: every {day} at {plan.at:%H:%M}"
    yield f"{context.platform.command} help says how to change these."


def why(context: Context, person: str, rooms: Mapping[str, Room]) -> Iterator[str]:
    verdicts = context.store.positions.verdicts(person)
    if not verdicts:
        yield "I have not yet seen you come back to anything. I learn your place once you take part."
    for room, verdict, time in verdicts:
        local = time.astimezone(context.zone(person))
        place = _name(rooms[room]) if room in rooms else "a room that you have left"
        action = "sent" if verdict.send else "withheld"
        yield f"{local:%a %d %b %H:%M}: I {action} a card for {place}, because {verdict.reason}."


def _name(room: Room) -> str:
    return "#" + " ".join(room.name.split())
