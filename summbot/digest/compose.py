"""Topics and rooms, put in order for one reader."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from summbot.cards import Line, RoomCard, Topic
from summbot.chat import Person, Room
from summbot.digest.excerpt import Excerpt
from summbot.digest.highlights import needs
from summbot.digest.people import distinct_names
from summbot.digest.words import content

_NEEDS_READER = 4.0
_FOLLOWED = 3.0
_TOOK_PART = 1.0


def speakers_in(excerpts: Sequence[Excerpt]) -> Mapping[str, str]:
    return distinct_names(note.message.author for excerpt in excerpts for note in excerpt.notes)


def compose(
    room: Room,
    excerpts: Sequence[Excerpt],
    topics: Sequence[Topic],
    *,
    reader: Person | None = None,
    since: datetime | None = None,
    follows: Sequence[str] = (),
) -> RoomCard:
    speakers = speakers_in(excerpts)
    subjects = [content(subject) for subject in follows if content(subject)]
    for_you: list[Line] = []
    told: list[Topic] = []
    other: list[str] = []
    for excerpt, topic in zip(excerpts, topics, strict=True):
        waiting = list(needs(reader, excerpt, topic, speakers)) if reader else []
        for_you += waiting
        unreadable = [note.message.id for note in excerpt.new if note.message.unreadable]
        if not topic.lines:
            other += topic.messages
            continue
        other += unreadable
        importance = (
            topic.importance
            + _NEEDS_READER * any(not line.handled_by for line in waiting)
            + _FOLLOWED
            * any(subject <= content(note.message.text) for subject in subjects for note in excerpt.new)
            + _TOOK_PART * bool(reader and any(note.message.author.id == reader.id for note in excerpt.notes))
        )
        messages = tuple(message for message in topic.messages if message not in unreadable)
        told.append(replace(topic, importance=importance, messages=messages))
    return RoomCard(
        room,
        since,
        tuple(sorted(told, key=lambda topic: -topic.importance)),
        tuple(other),
        tuple(sorted(for_you, key=lambda line: bool(line.handled_by))),
        sum(note.message.unreadable for excerpt in excerpts for note in excerpt.new),
    )


def rank_rooms(rooms: Iterable[RoomCard]) -> tuple[RoomCard, ...]:
    """Those that wait for the reader, then those with a decision, each by its weightiest topic."""

    def rank(room: RoomCard) -> tuple[bool, bool, float]:
        weight = max((topic.importance for topic in room.topics), default=float("-inf"))
        decided = any(line.mark == "decision" for topic in room.topics for line in topic.lines)
        return any(not line.handled_by for line in room.for_you), decided, weight

    return tuple(sorted(rooms, key=rank, reverse=True))
