"""Finds the messages that answer a question, or the conversations on a subject."""

from collections.abc import Sequence

import numpy as np

from summbot.chat import Note
from summbot.digest.excerpt import conversations
from summbot.digest.interfaces import Models
from summbot.digest.people import names
from summbot.digest.retrieve import as_line, overlap, pages, relevance
from summbot.digest.tags import Tag, tag
from summbot.digest.vectors import unpack
from summbot.digest.words import content, is_foreign

# These three are log odds, and were set on the dev rooms.
_RELEVANCE = 4  # The finder reads a page at a time, and cannot see that another is more to the point.
_CAUTION = 0.3  # Enough for silence on 85% of the unanswerable questions.
_RUNNER_UP = 2.5  # How far below the best another answer may be.
_MOST_EVIDENCE = 3
_SAME_THING = 0.85
_TURN = 4  # Messages.


def rank(query: str, notes: Sequence[Note], models: Models) -> dict[Note, float]:
    """The messages worth reading, each with the log odds that it answers. A corrected one loses its place."""
    near = _relevance(query, notes, models)
    laid_out = pages(near)
    read = [note for page in laid_out for note in page]
    if not read or not models.finder or not models.readers or is_foreign([query]):
        shares = overlap(query, read) + 1e-4 * np.arange(1, len(read) + 1)  # The later of equals.
        return dict(zip(read, np.log(shares / (1.02 - shares.clip(max=1))).tolist(), strict=True))
    found = np.concatenate(models.finder.find(query, [[as_line(note) for note in page] for page in laid_out]))
    topics = {(note.message.room, note.topic) for note in read}
    standing = {
        note: 1.01 - tags[Tag.SUPERSEDED]
        for group in conversations(note for note in near if (note.message.room, note.topic) in topics)
        for note, tags in zip(group, tag(group, models.readers.selector), strict=True)
    }
    nearest = max(near.values())
    return {
        note: float(odds + np.log(standing[note]) + _RELEVANCE * (near[note] - nearest) - _CAUTION)
        for note, odds in zip(read, found, strict=True)
    }


def _relevance(query: str, notes: Sequence[Note], models: Models) -> dict[Note, float]:
    said = [note for note in notes if note.message.text]
    return relevance(query, said, models.readers.meaning if models.readers else None)


def evidence(odds: dict[Note, float]) -> list[Note]:
    """The best message and any that adds to it, in the order read. None when nothing answers."""
    best = max(odds.values(), default=-1)
    chosen: list[Note] = []
    for note in sorted(odds, key=lambda note: -odds[note]):
        if best < 0 or odds[note] < best - _RUNNER_UP or len(chosen) == _MOST_EVIDENCE:
            break
        if not any(_repeats(note, other) for other in chosen):
            chosen.append(note)
    return [note for note in odds if note in chosen]


def _repeats(note: Note, other: Note) -> bool:
    first, second = unpack([note.meaning, other.meaning])
    return bool(first @ second > _SAME_THING) or content(note.message.text) <= content(other.message.text)


def concerning(subject: str, notes: Sequence[Note], models: Models) -> list[tuple[Note, ...]]:
    """The conversations on a subject, best first, or those that an "@person" is part of."""
    if subject.startswith("@"):
        return _with_person(subject, notes)
    near = _relevance(subject, notes, models)
    least = max(0.33, 0.8 * max(near.values(), default=0))
    found = []
    for group in sorted(conversations(near), key=lambda group: -max(near[note] for note in group)):
        if hits := [at for at, note in enumerate(group) if near[note] >= least]:
            # From where it turns to the subject. One that begins with it is kept whole.
            found.append(group if hits[0] < _TURN else group[hits[0] : hits[-1] + _TURN])
    return found


def _with_person(mention: str, notes: Sequence[Note]) -> list[tuple[Note, ...]]:
    wanted = mention[1:].casefold()
    people = {note.message.author.id: note.message.author for note in notes}.values()
    meant = [
        each
        for each in people
        if wanted in (each.name.casefold(), *each.name.casefold().split()[:1])
        or each.id in (mention, mention[1:])
    ]
    return [
        group
        for group in reversed(conversations(notes))
        if any(
            note.message.author.id == each.id or names(note.message, each) for note in group for each in meant
        )
    ]
