"""What the linker sees: a new message beside each of those before it. Its weights depend on this order."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from summbot.chat import Message, Note
from summbot.digest.interfaces import Floats
from summbot.digest.vectors import unpack
from summbot.digest.words import URL, content, is_pleasantry, words

LINK_WINDOW = 100  # How many of a room's latest notes a new message may continue.
_SUBSTANCE, _ASKS, _BOT, _THREADED = 1, 2, 5, 6  # Columns of the traits.

Flags = NDArray[np.bool_]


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


class Timeline:
    """A room's notes as arrays. `topic` is filled in as they are linked."""

    def __init__(self, notes: Sequence[Note]) -> None:
        self.messages = messages = [note.message for note in notes]
        self.meaning = unpack([note.meaning for note in notes])
        self.traits = np.array([_traits(message) for message in messages], dtype=np.float32)
        self.minute = np.array([each.time.timestamp() // 60 if each.time else 0 for each in messages])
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
            if content(handle := "".join(words(message.author.name)[:1])):
                speaker_by_handle[handle] = self.author[at]
            for word in content(message.text):
                self.holders[word].append(at)


class Window:
    """A row for each message that a new one may continue, and a last row for itself, to begin a topic."""

    def __init__(self, timeline: Timeline, at: int) -> None:
        span = slice(max(0, at - LINK_WINDOW), at + 1)
        self.topic = timeline.topic[span].copy()
        self.topic[-1] = at
        self.is_bot = timeline.traits[span, _BOT] > 0
        self._size = size = len(self.topic)
        self._untimed = timeline.messages[at].time is None
        self._author, self._addressee = timeline.author[span], timeline.addressee[span]
        self._meaning, self._traits = timeline.meaning[span], timeline.traits[span]
        self._back = np.arange(size)[::-1]
        self._itself = self._back == 0
        self._minutes = np.maximum(timeline.minute[at] - timeline.minute[span], 0)
        self._mine = (self._author == self._author[-1]) & ~self._itself
        self._named = _among(self._author, timeline.named[at])
        self._similarity = np.where(self._itself, 0, self._meaning @ self._meaning[-1])
        together = (self.topic[:, None] == self.topic) & (self._itself[:, None] == self._itself)
        self._members = together.astype(np.float32)
        self._first, self._last = together.argmax(axis=1), _last_true(together)
        self._ends_topic = self._last == np.arange(size)
        self._topic_size = self._members.sum(axis=1)
        said = sorted(content(timeline.messages[at].text))[:60]
        self._shared = np.zeros((size, len(said)), dtype=np.float32)  # Who holds each of the new words.
        for column, holders in enumerate(timeline.holders[word] for word in said):
            found = holders[bisect_left(holders, span.start) : bisect_left(holders, at)]
            self._shared[np.array(found, dtype=int) - span.start, column] = 1

    def inputs(self) -> dict[str, Floats]:
        pair = np.array(self._of_each_message(), dtype=np.float32).T
        in_topic = np.log1p(np.maximum(self._members @ pair, 0))
        around = np.array([*self._of_its_place(), *self._of_its_topic()]).T
        rows = np.hstack([pair, in_topic, pair[self._last], around, self._traits]).astype(np.float32)
        return {"rows": rows, "room": np.array(self._of_the_room(), np.float32), "meaning": self._meaning}

    def untrained_scores(self) -> Floats:
        """Without a model: shared rare words, being named, and closeness in order and time."""
        _, overlap, _, _, _, named, _, to_me, *_, near, soon = map(np.asarray, self._of_each_message())
        scores = 3 * np.minimum(overlap, 2) + 4 * named + to_me + 4 * near * np.sqrt(soon)
        scores[-1] = 2 + 3 * self._traits[-1, _SUBSTANCE]  # The more it says, the likelier it begins one.
        return np.asarray(3 * scores, dtype=np.float32)

    def _of_each_message(self) -> list[ArrayLike]:
        author, addressee, earlier = self._author, self._addressee, ~self._itself
        to_me = addressee == author[-1]
        return [
            self._similarity,
            self._shared @ (1 / np.maximum(self._shared.sum(axis=0), 1)),
            self._mine,
            _latest(self._mine),
            self._named,
            _latest(self._named),
            to_me,
            _latest(to_me),
            (addressee == addressee[-1]) & (addressee >= 0) & earlier,
            _among(author, addressee[self._mine & (addressee >= 0)]),
            _among(author, author[to_me]),
            self._back == 1,
            self._back == 2,
            np.exp(-self._back / 8) * earlier,
            np.exp(-self._minutes / 3) * earlier,
        ]

    def _of_its_place(self) -> list[ArrayLike]:
        row = np.arange(self._size)
        return [
            self._itself,
            np.log1p(self._back) / 4,
            np.log1p(self._minutes) / 5,
            np.log1p(self._minutes[self._last]) / 5,
            np.log1p(self._back[self._last]) / 4,
            np.log1p(self._ends_topic[::-1].cumsum()[::-1][self._last]) / 2,
            self._addressee >= 0,
            _last_true(self._author[:, None] == self._author) == row,
            self._ends_topic,
            self._first == row,
        ]

    def _of_its_topic(self) -> list[ArrayLike]:
        members, mine, traits, similarity = self._members, self._mine, self._traits, self._similarity
        # What the whole room talks about tells its conversations apart no better than chance.
        distinct = self._meaning - self._meaning.sum(axis=0) / (self._size + 5)
        distinct /= np.linalg.norm(distinct, axis=1, keepdims=True) + 1e-6
        likeness = np.where(self._itself, 0, distinct @ distinct[-1])
        centres = members @ (distinct * (0.1 + traits[:, [_SUBSTANCE]]))
        to_centre = np.where(
            self._itself, 0, centres @ distinct[-1] / (np.linalg.norm(centres, axis=1) + 1e-6)
        )
        holds_word = (members @ self._shared) > 0
        topics_with_word = np.maximum(holds_word[self._ends_topic].sum(axis=0), 1)
        recency = np.exp(-self._back / 12)
        my_last_topic = members[mine][-1] > 0 if mine.any() else mine
        return [
            np.log(self._topic_size) / 3,
            to_centre,
            to_centre - to_centre.max(),
            similarity - similarity.max(),
            similarity[self._first],
            (members * similarity).max(axis=1),
            np.log1p(holds_word @ (1 / topics_with_word**2)),
            members @ mine / self._topic_size,
            members @ traits[:, _THREADED] > 0,
            traits[self._last, _ASKS],
            likeness,
            likeness[self._last],
            likeness[self._first],
            (members * likeness).max(axis=1),
            (members * np.maximum(likeness, 0) ** 2).sum(axis=1),
            members @ (likeness * recency) / (members @ recency),
            members @ (mine * recency) / (members @ recency),
            members @ (recency * ~self._itself) / 4,
            members @ traits[:, _SUBSTANCE] / 10,
            _among(self._author, self._author[my_last_topic]),
        ]

    def _of_the_room(self) -> list[ArrayLike]:
        return [
            self._untimed,
            len(set(self._author.tolist())) / 30,
            (self._addressee >= 0).mean(),
            self._traits[:, _THREADED].mean(),
            self._size / LINK_WINDOW,
            np.log1p(self._minutes[-20:][0]) / 5,
            np.log1p(self._minutes[-2:][0]) / 5,
            self._mine.any(),
            self._addressee[-1] >= 0,
            *self._traits[-1],
        ]


def _among(people: NDArray[np.int64], chosen: ArrayLike) -> Flags:
    return np.asarray((people[:, None] == np.asarray(chosen)).any(axis=1))  # np.isin is slow on few values.


def _latest(flags: Flags) -> Flags:
    return np.asarray(flags & (flags[::-1].cumsum()[::-1] == 1))


def _last_true(square: Flags) -> NDArray[np.int64]:
    return np.asarray(len(square) - 1 - square[:, ::-1].argmax(axis=1))
