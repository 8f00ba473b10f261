"""Makes new rooms out of labelled conversations, for the linker to take apart."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from summbot.chat import Message, Person
from summbot.digest.words import URL, words
from summbot.training.conversations import Conversation, as_written, by_room
from summbot.training.irc import LinkedRoom

Timed = tuple[float, Message, str]  # Minute, message, conversation.


def _recast(conversations: Sequence[Conversation], chance: random.Random) -> list[list[Message]]:
    """The same few people hold all the conversations, as they do in a room."""
    talks = [conversation.chat() for conversation in conversations]
    if len({each.room or each.id for each in conversations}) == 1:
        return talks
    crowd = max(len({message.author for message in talk}) for talk in talks) + chance.randint(0, 3)
    people: dict[int, Person] = {}
    for talk in talks:
        authors = dict.fromkeys(message.author for message in talk if not message.author.is_bot)
        seats = chance.sample(range(crowd), len(authors))
        cast = {author: people.setdefault(seat, author) for author, seat in zip(authors, seats, strict=True)}
        for at, message in enumerate(talk):
            text = message.text
            for old, new in cast.items():
                text = text.replace(old.name, new.name) if len(old.name) > 2 else text
            talk[at] = replace(message, author=cast.get(message.author, message.author), text=text)
    return talks


def _room(timed: list[Timed], *, clocked: bool = True) -> LinkedRoom:
    timed.sort(key=lambda each: each[0])
    start = datetime(2026, 1, 1, tzinfo=UTC)
    messages = [
        replace(each, time=start + timedelta(minutes=at) if clocked else None) for at, each, _ in timed
    ]
    return LinkedRoom("woven", messages, {message.id: topic for _, message, topic in timed}, {})


def busy_room(conversations: Sequence[Conversation], chance: random.Random) -> LinkedRoom:
    """At a random pace, several at once or in turn, and some in threads."""
    spread, pace = chance.choice([0.2, 0.5, 1, 3, 8]), chance.choice([0.3, 1, 1, 3, 10])
    timed: list[Timed] = []
    for talk in _recast(conversations, chance):
        clock = chance.uniform(0, 3 * spread * len(conversations))
        threaded = spread > 1 and chance.random() < 0.15
        for before, message in pairwise([talk[0], *talk]):
            clock += chance.expovariate(6 if before.author == message.author else 1) * chance.choice(
                [1] * 7 + [5]
            )
            thread = talk[0].id if threaded and message is not talk[0] else None
            timed.append((pace * clock, replace(message, thread=thread), talk[0].id))
    return _room(timed, clocked=chance.random() > 0.15)


def quiet_room(conversations: Sequence[Conversation], chance: random.Random) -> LinkedRoom:
    """Short exchanges, hours or days apart, with each link sent as a message of its own."""
    timed: list[Timed] = []
    start, lull = 0.0, chance.choice([30, 200, 1000])
    for talk in _recast(conversations, chance):
        clock = start = start + lull * chance.lognormvariate(0, 1.8)
        for before, message in pairwise([talk[0], *talk[: chance.choice([1, 2, 3, 5, 8, 20])]]):
            clock += chance.lognormvariate(-1 if before.author == message.author else 1, 2)
            parts = [part for part in re.split(f"({URL.pattern})", message.text) if words(part)] or [
                message.text
            ]
            timed += [
                (clock, replace(message, id=f"{message.id}.{n}", text=part), talk[0].id)
                for n, part in enumerate(parts)
            ]
    return _room(timed)


def team_rooms(conversations: Sequence[Conversation], chance: random.Random) -> list[LinkedRoom]:
    """Each room as written and woven anew, and new rooms made of conversations from anywhere."""
    written = by_room(conversations)
    rooms = [as_written(name, members) for name, members in written.items()]
    rooms += [busy_room(members, chance) for members in written.values()]
    loose = [each for each in conversations if each.id.startswith("team") and not each.room]
    rooms += [busy_room(chance.sample(loose, 8), chance) for _ in range(len(loose) // 8)]
    community = [each for members in written.values() if len(members) > 9 for each in members]
    return rooms + [
        quiet_room(chance.sample(chance.choice([conversations, community]), 25), chance) for _ in range(90)
    ]
