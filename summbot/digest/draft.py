"""A topic told in quotes, and the writing that would make it read better."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from summbot.cards import Line, Mark, Topic, link_to
from summbot.chat import Message, Note
from summbot.digest import highlights
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import Readers
from summbot.digest.quotes import most_content, quote
from summbot.digest.retell import Assignment
from summbot.digest.secrets import hide_secrets
from summbot.digest.select import SUPERSEDED, afterthought, select
from summbot.digest.support import may_give_orders
from summbot.digest.tags import Tag, tag
from summbot.digest.titles import link_title, own_title
from summbot.digest.vectors import embed
from summbot.digest.words import content, is_foreign
from summbot.digest.write import Job, stands_alone

_WORDS = 38  # After the opening. A long topic gets more.
_DETAILED_WORDS = 120
_WRITER_WORDS = 60  # Of one message.
_CITABLE = 10  # Messages of one topic, for a larger model.
_CONTEXT = 12  # It also reads the latest.


class Draft:
    def __init__(self, excerpt: Excerpt, speakers: Mapping[str, str], readers: Readers | None) -> None:
        self._speakers = speakers
        self._wish = excerpt.wish
        self._ids = tuple(note.message.id for note in excerpt.new)
        self._notes = notes = [note for note in excerpt.notes if note.message.text.strip()]
        self._messages = [note.message for note in notes]
        self._first_new = sum(bool(note.message.text.strip()) for note in excerpt.earlier)
        self._foreign = is_foreign(note.message.text for note in notes[:50])
        self._readers = None if self._foreign else readers
        self._quotes: dict[int, str] = {}
        self._chosen: list[int] = []
        if len(notes) > self._first_new:
            self._tags = tag(notes, self._readers.selector if self._readers else None)
            extra = min(len(self._ids) // 3, 30)
            self._chosen = select(notes, self._tags, self._first_new, words=_WORDS + extra)

    def jobs(self) -> list[Job]:
        """A title unless a link gives one, and a sentence if the opening can be rewritten safely."""
        if not self._chosen or self._foreign:
            return []
        opening, jobs = self._chosen[0], []
        if not link_title(self._quote(opening)):
            jobs.append(
                title_job([self._spoken(at) for at in range(len(self._notes))[opening : opening + 6]])
            )
        if self._may_reword(opening):
            jobs.append(Job("sentence", (shortened(self._spoken(opening)),)))
        return jobs

    def assignment(self) -> Assignment | None:
        """For a larger model: the messages that the card would quote, if they still stand."""
        citable = [
            at
            for at in sorted({*self._chosen, *self._detailed})
            if self._may_reword(at)
            and self._tags[at, Tag.SUPERSEDED] < SUPERSEDED
            and not afterthought(self._messages, at)
            and not may_give_orders(self._spoken(at).author.name, self._messages[at].text)
        ][:_CITABLE]
        if not citable:
            return None
        span = range(self._chosen[0], len(self._notes))
        messages = tuple(shortened(self._spoken(at)) for at in span)
        shown = tuple(map(span.index, {*self._chosen, *citable, *span[-_CONTEXT:]}))
        return Assignment(messages, shown, tuple(map(span.index, citable)), self._wish.audience)

    def topic(self, title: str = "", sentence: str = "") -> Topic:
        if not self._chosen:
            return Topic("", (), (), self._ids, 0)
        new = range(self._first_new, len(self._notes))
        turns = Counter(self._speakers[self._messages[at].author.id] for at in new)
        found = tuple(self._highlight(at, mark) for at in new for mark in self._marks(at))
        opening = self._chosen[0]

        def lines(chosen: Sequence[int]) -> tuple[Line, ...]:
            quotes = [self._line(at, self._mark(at)) for at in sorted({*chosen})]
            return (
                (replace(quotes[0], text=sentence, kind="summary"), *quotes[1:])
                if sentence
                else tuple(quotes)
            )

        texts = [message.text for message in self._messages]
        title = link_title(self._quote(opening)) or title or own_title(self._quote(opening), texts)
        return Topic(
            title,
            lines(self._chosen),
            tuple(name for name, _ in turns.most_common()),
            self._ids,
            self._importance(len(turns)),
            found,
            lines(self._chosen + self._detailed) if self._wish.detailed else (),
            "foreign" if self._foreign else "final",
        )

    @cached_property
    def _detailed(self) -> list[int]:
        if not (self._chosen and self._wish.detailed):
            return []
        marked = [at for at in range(self._chosen[0] + 1, len(self._notes)) if self._mark(at)]
        return select(self._notes, self._tags, self._first_new, words=_DETAILED_WORDS) + marked

    def _may_reword(self, at: int) -> bool:
        """What is decided or promised stays in the speaker's words."""
        return stands_alone(self._spoken(at)) and self._mark(at) in (None, "question")

    def _importance(self, people: int) -> float:
        """Size counts for little, so that a small topic that settles something outranks a long ramble."""
        most = self._tags[self._first_new :].max(axis=0)
        settled = 2 * most[Tag.DECISION] + most[Tag.ACTION] + 0.5 * most[Tag.QUESTION]
        size = 0.3 * np.log(len(self._ids)) + 0.3 * np.log(people)
        return round(float((1 - 0.9 * most[Tag.CHATTER]) * (1 + settled + size)), 3)

    def _spoken(self, at: int) -> Message:
        return spoken(self._messages[at], self._speakers)

    def _marks(self, at: int) -> list[Mark]:
        return highlights.marks(self._messages, self._tags, at) if at >= self._first_new else []

    def _mark(self, at: int) -> Mark | None:
        return next(iter(self._marks(at)), None)

    def _line(self, at: int, mark: Mark | None) -> Line:
        message = self._messages[at]
        return Line(self._quote(at), "quote", self._speakers[message.author.id], link_to(message), mark)

    def _highlight(self, at: int, mark: Mark) -> Line:
        message = self._messages[at]
        if mark == "action":
            people = list({each.author.id: each.author for each in self._messages}.values())
            return replace(self._line(at, mark), owner=self._speakers[highlights.owner(message, people).id])
        return self._line(at, mark)

    def _quote(self, at: int) -> str:
        if at not in self._quotes:
            self._quotes[at] = quote(hide_secrets(self._messages[at].text), lambda runs: self._rank(at, runs))
        return self._quotes[at]

    def _rank(self, at: int, runs: Sequence[str]) -> list[float]:
        """How well each run of sentences would serve in place of the whole message."""
        if self._readers is None:
            return most_content(runs)
        start = max(0, at - 10)
        nearby, note = self._notes[start : at + 10], self._notes[at]
        purpose = Tag.OPENING if self._chosen[:1] == [at] else Tag.OUTCOME
        scores = []
        for run, role in zip(runs, embed(self._readers.role, runs), strict=True):
            nearby[at - start] = Note(replace(note.message, text=run), note.topic, note.meaning, role)
            tags = tag(nearby, self._readers.selector)[at - start]
            scores.append(float(tags[purpose] + tags[Tag.EVIDENCE] + tags[Tag.DECISION] - tags[Tag.CHATTER]))
        return [score + 0.02 * size for score, size in zip(scores, most_content(runs), strict=True)]


def spoken(message: Message, speakers: Mapping[str, str]) -> Message:
    """As a card may repeat it."""
    author = replace(message.author, name=speakers[message.author.id])
    return replace(message, author=author, text=hide_secrets(message.text))


def shortened(message: Message, words: int = _WRITER_WORDS) -> Message:
    return replace(message, text=quote(message.text, limit=words).strip("… "))


def title_job(messages: Sequence[Message]) -> Job:
    """From the opening and, when that says little, what follows. So the title holds as the topic grows."""
    chosen = [shortened(messages[0])]
    for message in messages[1:6]:
        if len(content(" ".join(each.text for each in chosen))) < 8 and content(message.text):
            chosen.append(shortened(message, 25))
    return Job("title", tuple(chosen))
