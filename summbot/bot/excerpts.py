"""A view's messages, as the pipeline takes them. Cards and precomputing share this, and so the cache."""

from collections.abc import Sequence
from dataclasses import replace

from summbot.chat import Note
from summbot.digest.compose import speakers_in
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.pipeline import Pipeline
from summbot.store import Store
from summbot.store.notes import UNREAD, View

CONTEXT = 12  # Messages from before the reader's position, for each topic.


def is_read(notes: Sequence[Note]) -> bool:
    return all(note.topic != UNREAD for note in notes)


def roughly_linked(notes: Sequence[Note]) -> list[Note]:
    """Notes that the linker has yet to read get a topic for the moment, found without a model."""
    linked = {(note.message.room, note.message.id): note for note in notes}
    for room in {note.message.room for note in notes if note.topic == UNREAD}:
        here = [note for note in notes if note.message.room == room]
        unread = [note.message for note in here if note.topic == UNREAD]
        known = [note for note in here if note.topic != UNREAD]
        linked |= {(room, note.message.id): note for note in Pipeline().link(unread, known)}
    return list(linked.values())


def with_context(store: Store, view: View, notes: Sequence[Note]) -> list[Excerpt]:
    return named_apart(
        [
            Excerpt(new, tuple(store.notes.earlier(view, new[0].topic, CONTEXT)))
            for new in conversations(notes)
        ]
    )


def named_apart(excerpts: list[Excerpt]) -> list[Excerpt]:
    """Two people of one name are told apart now, because topics are later written a few at a time."""
    names = speakers_in(excerpts)

    def renamed(note: Note) -> Note:
        author = note.message.author
        if names[author.id] == author.name:
            return note
        return replace(note, message=replace(note.message, author=replace(author, name=names[author.id])))

    return [Excerpt(tuple(map(renamed, each.new)), tuple(map(renamed, each.earlier))) for each in excerpts]
