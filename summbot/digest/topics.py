"""Splits a room into conversations, one message at a time, looking back a fixed distance."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from summbot.chat import Message, Note
from summbot.digest.interfaces import Floats, Head
from summbot.digest.vectors import unpack
from summbot.digest.words import URL, content, is_pleasantry, words

LINK_WINDOW = 100  # How many of a room's latest notes a new message may continue.


def _traits(message: Message) -> list[float]:
    text = message.text
    return [
        np.log1p(len(words(text))) / 3,
        np.log1p(len(content(text))) / 3,
        "?" in text,
        bool(URL.search(text)),
        is_pleasantry(text),
        message.author.is_bot,
        message.thread is not None,
        text.startswith("!"),
    ]


def _handle(name: str) -> str:
    return "".join(words(name)[:1])


class Timeline:
    """A room's notes as arrays. `topic` is filled in as they are linked."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self.messages = messages = [note.message for note in notes]
        self.meaning = unpack([note.meaning for note in notes])
        self.traits = np.array([_traits(message) for message in messages], dtype=np.float32)
        self.minute = np.array(
            [message.time.timestamp() // 60 if message.time else 0 for message in messages]
        )
        self.topic = np.arange(len(notes))
        people: dict[str, int] = {}
        self.author = np.array([people.setdefault(message.author.id, len(people)) for message in messages])
        self.addressee = np.full(len(notes), -1)
        self.named: list[list[int]] = []
        self.holders: defaultdict[str, list[int]] = defaultdict(list)
        speaker_by_handle: dict[str, int] = {}
        for at, message in enumerate(messages):
            named = [people[person] for person in message.mentions if person in people]
            named += [speaker_by_handle[word] for word in words(message.text) if word in speaker_by_handle]
            self.named.append([person for person in named if person != self.author[at]])
            self.addressee[at] = next(iter(self.named[at]), -1)
            if content(handle := _handle(message.author.name)):
                speaker_by_handle[handle] = self.author[at]
            for word in content(message.text):
                self.holders[word].append(at)

    def candidates(self, at: int) -> dict[str, Floats]:
        """A row for each message in the window, and a last one for the new message, which begins a topic."""
        window = slice(max(0, at - LINK_WINDOW), at + 1)
        author, addressee, topic = self.author[window], self.addressee[window], self.topic[window].copy()
        meaning, traits, size = self.meaning[window], self.traits[window], at + 1 - window.start
        topic[-1] = -1
        itself = topic == -1
        back = np.arange(size)[::-1]
        minutes = np.maximum(self.minute[at] - self.minute[window], 0)
        together = topic[:, None] == topic
        mine = (author == author[-1]) & ~itself
        named = _among(author, self.named[at])
        to_me = addressee == author[-1]
        my_partners = addressee[mine & (addressee >= 0)]
        similarity = np.where(itself, 0, meaning @ meaning[-1])
        shared = self._shared_words(at, window)
        rarity = 1 / np.maximum(shared.sum(axis=0), 1)
        last_of_topic = _is_last(together)
        last_of_author = _is_last(author[:, None] == author)

        def latest(rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
            return np.asarray(rows & (rows[::-1].cumsum()[::-1] == 1))

        between = [
            similarity,
            shared @ rarity,
            mine,
            latest(mine),
            named,
            latest(named),
            to_me,
            latest(to_me),
            (addressee == addressee[-1]) & (addressee >= 0) & ~itself,
            _among(author, my_partners),
            _among(author, author[to_me]),
            back == 1,
            back == 2,
            np.exp(-back / 8) * ~itself,
            np.exp(-minutes / 3) * ~itself,
        ]
        pair = np.array(between, dtype=np.float32).T
        members = together.astype(np.float32)
        count = members.sum(axis=1)
        weighted = members @ (meaning * (0.1 + traits[:, 1:2]))
        centre = np.where(itself, 0, weighted @ meaning[-1] / (np.linalg.norm(weighted, axis=1) + 1e-6))
        first = together.argmax(axis=1)
        last = size - 1 - together[:, ::-1].argmax(axis=1)
        topic_words = (members @ shared) > 0
        topics_with_word = np.maximum(topic_words[last_of_topic].sum(axis=0), 1)
        around = [
            itself,
            np.log1p(back) / 4,
            np.log1p(minutes) / 5,
            np.log1p(minutes[last]) / 5,
            np.log1p(back[last]) / 4,
            np.log1p(last_of_topic[::-1].cumsum()[::-1][last]) / 2,
            addressee >= 0,
            last_of_author,
            last_of_topic,
            first == np.arange(size),
            np.log(count) / 3,
            centre,
            centre - centre.max(),
            similarity - similarity.max(),
            similarity[first],
            (members * similarity).max(axis=1),
            np.log1p(topic_words @ (1 / topics_with_word**2)),
            members @ mine / count,
            members @ traits[:, 6] > 0,
            traits[last, 2],
        ]
        room = [
            self.messages[at].time is None,
            len(set(author.tolist())) / 30,
            (addressee >= 0).mean(),
            traits[:, 6].mean(),
            size / LINK_WINDOW,
            np.log1p(minutes[max(0, size - 20)]) / 5,
            np.log1p(minutes[max(0, size - 2)]) / 5,
            mine.any(),
            addressee[-1] >= 0,
            *traits[-1],
        ]
        features = np.hstack(
            [pair, np.log1p(np.maximum(members @ pair, 0)), pair[last], np.array(around).T, traits]
        )
        return {
            "rows": features.astype(np.float32),
            "room": np.array(room, dtype=np.float32),
            "meaning": meaning,
        }

    def _shared_words(self, at: int, window: slice) -> Floats:
        """Which earlier messages hold each word of the new one."""
        said = sorted(content(self.messages[at].text))[:60]
        shared = np.zeros((at + 1 - window.start, len(said)), dtype=np.float32)
        for column, word in enumerate(said):
            holders = self.holders[word]
            found = holders[bisect_left(holders, window.start) : bisect_left(holders, at)]
            shared[np.array(found, dtype=int) - window.start, column] = 1
        return shared

    def guess(self, at: int, linker: Head | None) -> int:
        inputs = self.candidates(at)
        return self.choose(at, linker.run(inputs) if linker else _untrained_scores(inputs["rows"]))

    def choose(self, at: int, scores: Floats) -> int:
        """The topic that holds most of the probability."""
        window = slice(at + 1 - len(scores), at + 1)
        weights = np.exp(scores - scores.max())
        if self.messages[at].author.is_bot:  # Notices would chain up, and bury the one that somebody answers.
            weights[:-1] *= 1 - self.traits[window, 5][:-1]
        topics, rows = np.unique(self.topic[window], return_inverse=True)
        return int(topics[np.bincount(rows, weights).argmax()])


def _among(people: NDArray[np.int64], chosen: ArrayLike) -> NDArray[np.bool_]:
    return np.asarray((people[:, None] == np.asarray(chosen)).any(axis=1))  # np.isin is slow on few values.


def _is_last(same: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(same[:, ::-1].argmax(axis=1) == np.arange(len(same))[::-1])


def _untrained_scores(rows: Floats) -> Floats:
    """Without a model: shared rare words, being named, and closeness in order and time."""
    overlap, named, to_me, near, soon = rows[:, 1], rows[:, 5], rows[:, 7], rows[:, 13], rows[:, 14]
    scores = 3 * np.minimum(overlap, 2) + 4 * named + to_me + 4 * near * np.sqrt(soon)
    scores[-1] = 2 + 3 * rows[-1, -7]  # The more a message says, the likelier it is to begin something.
    return np.asarray(3 * scores, dtype=np.float32)


def link(arrived: Sequence[Note], known: Sequence[Note], linker: Head | None) -> list[Note]:
    """The arrivals with their topics, after any known note that has moved.

    Only a thread's root ever moves: the first reply shows that it began a conversation of its own.
    """
    notes = [*known, *arrived]
    if not arrived:
        return []
    timeline = Timeline(notes)
    position = {note.message.id: at for at, note in enumerate(notes)}
    numbers = dict(position)

    def number(topic: str) -> int:
        return numbers.setdefault(topic, len(notes) + len(numbers))

    timeline.topic[: len(known)] = [number(note.topic) for note in known]
    for at in range(len(known), len(notes)):
        message = notes[at].message
        if message.thread:
            timeline.topic[at] = number(message.thread)
            if message.thread in position:
                timeline.topic[position[message.thread]] = timeline.topic[at]
        elif position.get(message.reply_to or "", at) < at:
            timeline.topic[at] = timeline.topic[position[message.reply_to or ""]]
        else:
            timeline.topic[at] = timeline.guess(at, linker)
    topics = {value: topic for topic, value in numbers.items()}
    linked = [
        replace(note, topic=topics.get(timeline.topic[at], note.message.id)) for at, note in enumerate(notes)
    ]
    return [new for new, old in zip(linked, known, strict=False) if new != old] + linked[len(known) :]
