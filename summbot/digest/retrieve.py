"""Ranks messages against a query, by words and by meaning, and lays the best out for reading."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from summbot.chat import Note
from summbot.digest.excerpt import conversations
from summbot.digest.interfaces import Encoder, Floats
from summbot.digest.quotes import one_line
from summbot.digest.vectors import embed, unpack
from summbot.digest.words import content

_MESSAGE_CHARACTERS = 500
_PAGE_CHARACTERS = 1250  # About 350 tokens.
_READ_CHARACTERS = 3000
_FADING = 0.9  # What is left of a match one message later.


def overlap(query: str, notes: Sequence[Note]) -> Floats:
    """The share of the query's words in each message, rare words counting most."""
    asked = content(query)
    found = [asked & content(note.message.text) for note in notes]
    spread = Counter(word for stems in found for word in stems)
    weight = {word: np.log1p((len(notes) + 1) / (spread[word] + 1)) for word in asked}
    total = sum(weight.values()) or 1
    return np.array([sum(weight[word] for word in stems) / total for stems in found], dtype=np.float32)


def relevance(query: str, notes: Sequence[Note], meaning: Encoder | None) -> dict[Note, float]:
    """A message gains from the one before it in its conversation, and from that conversation's best."""
    matches = overlap(query, notes)
    if meaning:
        matches = matches / 4 + unpack([note.meaning for note in notes]) @ unpack(embed(meaning, [query]))[0]
    match = dict(zip(notes, matches.tolist(), strict=True))
    scores = {}
    for group in conversations(notes):
        best = max(match[note] for note in group)
        for before, note in zip(group[:1] + group, group, strict=False):
            scores[note] = match[note] / 2 + match[before] / 4 + best / 4
    return {note: scores[note] for note in notes}


def as_line(note: Note) -> str:
    return f"{note.message.author.name}: {one_line(note.message.text[:_MESSAGE_CHARACTERS])}"


def pages(scores: dict[Note, float]) -> list[list[Note]]:
    """As much as there is time to read, the best conversation first and each in the order said."""
    # What soon follows a match may answer it, even where the linker has put it in another conversation.
    lately: dict[str, float] = {}
    promise = {}
    for note, score in scores.items():
        lately[note.message.room] = max(score, _FADING * lately.get(note.message.room, 0))
        promise[note] = 0.6 * score + 0.4 * lately[note.message.room]
    sizes, left = {}, _READ_CHARACTERS
    for note in sorted(promise, key=lambda note: -promise[note]):
        size = len(as_line(note))
        if size > left:
            break
        sizes[note], left = size, left - size
    groups = conversations(note for note in scores if note in sizes)
    laid_out: list[list[Note]] = []
    for group in sorted(groups, key=lambda group: -max(promise[note] for note in group)):
        for at, note in enumerate(group):
            coming = [note] if at else group  # Rather a new page than a conversation cut in two.
            if not laid_out or sum(sizes[each] for each in (*laid_out[-1], *coming)) > _PAGE_CHARACTERS:
                laid_out.append([])
            laid_out[-1].append(note)
    return laid_out
