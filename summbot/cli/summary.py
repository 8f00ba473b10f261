"""Exported rooms in, a card out: what `summbot summarize` and `summbot.summarize` share."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from summbot.cards import Card, RoomCard
from summbot.chat import Export, Message, Note, Person, UserError
from summbot.cli.period import Period
from summbot.digest.compose import rank_rooms
from summbot.digest.excerpt import Excerpt, Wish, conversations
from summbot.digest.interfaces import NoMemo
from summbot.digest.people import names
from summbot.digest.pipeline import LINK_WINDOW, Pipeline

_LOOK_BACK = 3 * LINK_WINDOW  # Messages before the period that are read for context, besides its threads.
_WHOLE = Period()
_USUAL = Wish()


def make_card(
    exports: Sequence[Export],
    pipeline: Pipeline,
    *,
    period: Period = _WHOLE,
    reader: Person | None = None,
    query: str | None = None,
    with_topics: bool = True,
    wish: Wish = _USUAL,
) -> Card:
    rooms: list[RoomCard] = []
    in_range: list[Note] = []
    for export in exports:
        before, within = period.split(export.messages)
        if not within:
            continue
        new = {message.id for message in within}
        notes = pipeline.link([*_context(before, within), *within], [])
        in_range += [note for note in notes if note.message.id in new]
        if with_topics:
            excerpts = [_excerpt(group, new, wish) for group in conversations(notes)]
            excerpts = [excerpt for excerpt in excerpts if excerpt.new]
            topics = pipeline.summarize(excerpts, NoMemo())
            rooms.append(pipeline.compose(export.room, excerpts, topics, reader=reader, since=period.shown))
    card = Card(rank_rooms(rooms))
    if not in_range:
        return replace(card, notices=("There are no messages in that period.",))
    return replace(card, answer=pipeline.answer(query, in_range)) if query else card


def _context(before: Sequence[Message], within: Sequence[Message]) -> list[Message]:
    wanted = {target for message in within for target in (message.thread, message.reply_to) if target}
    return [
        message
        for at, message in enumerate(before)
        if at >= len(before) - _LOOK_BACK or message.id in wanted or message.thread in wanted
    ]


def _excerpt(group: Sequence[Note], new: set[str], wish: Wish) -> Excerpt:
    return Excerpt(
        tuple(note for note in group if note.message.id in new),
        tuple(note for note in group if note.message.id not in new),
        wish,
    )


def find_room(exports: Sequence[Export], typed: str) -> list[Export]:
    wanted = typed.strip().removeprefix("#")
    found = [each for each in exports if each.room.id == wanted] or [
        each for each in exports if each.room.name.casefold() == wanted.casefold()
    ]
    if not found:
        known = [export.room.name for export in exports]
        nearest = difflib.get_close_matches(wanted, known, 20, 0)
        more = ", …" * (len(known) > len(nearest))
        raise UserError(f"No room {typed!r} has messages. These do: {', '.join(nearest)}{more}.")
    return found


def find_reader(exports: Sequence[Export], typed: str) -> Person:
    """By id, by name, or by the first part of either. A person who never wrote may still be mentioned."""
    messages = [message for export in exports for message in export.messages]
    people = {message.author.id: message.author for message in messages}
    name = typed.strip().removeprefix("@")
    if not name:
        raise UserError("Give the person's name or id.")
    if person := people.get(typed.strip()):
        return person
    for spellings in (_whole, _first_part):
        found = [person for person in people.values() if name.casefold() in spellings(person)]
        if len(found) > 1:
            listed = ", ".join(f"{person.id} ({person.name})" for person in found[:10])
            raise UserError(f"Several people are called {name!r}. Give one id: {listed}.")
        if found:
            return found[0]
    mention = re.compile(rf"@{re.escape(name)}(?!\w)", re.IGNORECASE)
    mentioned = [set(each.mentions) for each in messages if each.mentions and mention.search(each.text)]
    ids = set.intersection(*mentioned) - people.keys() if mentioned else set()
    return Person(ids.pop() if len(ids) == 1 else typed.strip(), name)


def _whole(person: Person) -> set[str]:
    return {person.name.casefold(), person.id.casefold().removeprefix("@")}


def _first_part(person: Person) -> set[str]:
    return {re.split(r"[\s.:]", spelling)[0] for spelling in _whole(person)}


def appears(reader: Person, exports: Sequence[Export]) -> bool:
    messages = (message for export in exports for message in export.messages)
    return any(message.author.id == reader.id or names(message, reader) for message in messages)
