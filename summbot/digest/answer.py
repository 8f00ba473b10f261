"""Finds the messages that answer a question, or the conversations on a subject."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from summbot.chat import Note
from summbot.digest.excerpt import conversations
from summbot.digest.interfaces import Floats, Models, sigmoid
from summbot.digest.people import names
from summbot.digest.tags import Tag, tag
from summbot.digest.vectors import as_read, embed, unpack
from summbot.digest.words import content, is_foreign, is_pleasantry

ANSWERS = 0.5  # The reranker's score from which a message counts as an answer.
_SHORTLIST = 24
_MOST_EVIDENCE = 3
_RUNNER_UP = 12  # How many times worse than the best its odds may be.
_SAME_THING = 0.85
_TURN = 4  # Messages.


@dataclass(frozen=True, slots=True)
class Hit:
    conversation: tuple[Note, ...]
    at: int
    score: float

    @property
    def note(self) -> Note:
        return self.conversation[self.at]

    def passage(self) -> str:
        """The message, then what it answers and what its conversation is about."""
        earlier = [note for note in self.conversation[: self.at] if not is_pleasantry(note.message.text)]
        context = dict.fromkeys(note.message.text[:160] for note in earlier[-1:] + earlier[:1])
        return f"{self.note.message.author.name}: " + " | ".join(
            map(as_read, [self.note.message.text[:500], *context])
        )


def _overlap(query: str, notes: Sequence[Note]) -> Floats:
    """The share of the query's words in each message, rare words counting most."""
    asked = content(query)
    found = [asked & content(note.message.text) for note in notes]
    spread = Counter(word for stems in found for word in stems)
    weight = {word: np.log1p((len(notes) + 1) / (spread[word] + 1)) for word in asked}
    total = sum(weight.values()) or 1
    return np.array([sum(weight[word] for word in stems) / total for stems in found], dtype=np.float32)


def retrieve(query: str, notes: Sequence[Note], models: Models) -> list[Hit]:
    """By words and by meaning. A message gains from the one before it and from its conversation's best."""
    groups = conversations(note for note in notes if note.message.text)
    flat = [note for group in groups for note in group]
    matches = _overlap(query, flat)
    if models.readers:
        vector = unpack(embed(models.readers.meaning, [query]))[0]
        matches = matches / 4 + unpack([note.meaning for note in flat]) @ vector
    hits, start = [], 0
    for group in groups:
        own = matches[start : start + len(group)]
        start += len(group)
        in_context = 0.5 * own + 0.25 * np.append(own[:1], own[:-1]) + 0.25 * own.max()
        hits += [
            Hit(group, int(at), float(in_context[at])) for at in np.argsort(-in_context)[: 3 * _SHORTLIST]
        ]
    return sorted(hits, key=lambda hit: -hit.score)[: 3 * _SHORTLIST]


def shortlist(hits: Sequence[Hit]) -> list[Hit]:
    """What looks most like a question is a question. An answer is a statement, with something in it."""

    def weighed(hit: Hit) -> Hit:
        text = hit.note.message.text
        substance = 0.12 * np.log1p(min(len(content(text)), 15)) - 0.2 * text.rstrip().endswith("?")
        return replace(hit, score=hit.score + float(substance))

    telling = [weighed(hit) for hit in hits if not is_pleasantry(hit.note.message.text)]
    return sorted(telling, key=lambda hit: -hit.score)[:_SHORTLIST]


def rerank(query: str, hits: Sequence[Hit], models: Models) -> list[Hit]:
    """Best first. What a later message corrects loses its place."""
    hits = shortlist(hits)
    if not hits or not models.reranker or not models.readers or is_foreign([query]):
        chances = _overlap(query, [hit.note for hit in hits])
        chances += 1e-3 * np.array([hit.at / len(hit.conversation) for hit in hits], dtype=np.float32)
    else:
        chances = sigmoid(models.reranker.score([(query, hit.passage()) for hit in hits])[:, 0])
        groups = {id(hit.conversation): hit.conversation for hit in hits}
        tags = {key: tag(group, models.readers.selector) for key, group in groups.items()}
        chances *= [1 - tags[id(hit.conversation)][hit.at, Tag.SUPERSEDED] for hit in hits]
    ranked = [replace(hit, score=float(chance)) for hit, chance in zip(hits, chances, strict=True)]
    return sorted(ranked, key=lambda hit: -hit.score)


def evidence(ranked: Sequence[Hit], least: float = ANSWERS) -> list[Hit]:
    """The best hit and any that adds to it, in the order said. None when nothing answers."""
    if not ranked or ranked[0].score < least:
        return []
    chosen = [ranked[0]]
    for hit in ranked[1:]:
        if len(chosen) == _MOST_EVIDENCE or _odds(hit.score) < _odds(ranked[0].score) / _RUNNER_UP:
            break
        if not any(_repeats(hit.note, other.note) for other in chosen):
            chosen.append(hit)
    groups = [id(hit.conversation) for hit in chosen]
    return sorted(chosen, key=lambda hit: (groups.index(id(hit.conversation)), hit.at))


def _odds(chance: float) -> float:
    return chance / (1.02 - chance)


def _repeats(note: Note, other: Note) -> bool:
    first, second = unpack([note.meaning, other.meaning])
    return bool(first @ second > _SAME_THING) or content(note.message.text) <= content(other.message.text)


def concerning(subject: str, notes: Sequence[Note], models: Models) -> list[tuple[Note, ...]]:
    """The conversations on a subject, best first, or those that an "@person" is part of."""
    if subject.startswith("@"):
        wanted = subject[1:].casefold()
        people = {note.message.author.id: note.message.author for note in notes}.values()
        meant = [
            each
            for each in people
            if wanted in (each.name.casefold(), *each.name.casefold().split()[:1])
            or each.id in (subject, subject[1:])
        ]
        return [
            group
            for group in reversed(conversations(notes))
            if any(
                note.message.author.id == each.id or names(note.message, each)
                for note in group
                for each in meant
            )
        ]
    hits = retrieve(subject, notes, models)
    near: dict[int, list[Hit]] = {}
    for hit in hits:
        if hit.score >= max(0.33, 0.8 * hits[0].score):
            near.setdefault(id(hit.conversation), []).append(hit)
    return [_around(found) for found in near.values()]


def _around(hits: Sequence[Hit]) -> tuple[Note, ...]:
    """A conversation from where it turns to the subject. One that begins with it is kept whole."""
    conversation, start = hits[0].conversation, min(hit.at for hit in hits)
    return conversation if start < _TURN else conversation[start : max(hit.at for hit in hits) + _TURN]
