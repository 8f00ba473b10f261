"""Splits a room into conversations, one message at a time, looking back a fixed distance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from summbot.chat import Note
from summbot.digest.interfaces import Floats, Head
from summbot.digest.timeline import Timeline, Window


def likeliest(window: Window, scores: Floats) -> int:
    """The topic that holds most of the probability."""
    weights = np.exp(scores.astype(float) - scores.max())
    if window.is_bot[-1]:  # Notices would chain up, and bury the one that somebody answers.
        weights[:-1] *= ~window.is_bot[:-1]
    topics, rows = np.unique(window.topic, return_inverse=True)
    return int(topics[np.bincount(rows, weights).argmax()])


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
            window = Window(timeline, at)
            scores = linker.run(window.inputs()) if linker else window.untrained_scores()
            timeline.topic[at] = likeliest(window, scores)
    topics = {value: topic for topic, value in numbers.items()}
    linked = [
        replace(note, topic=topics.get(timeline.topic[at], note.message.id)) for at, note in enumerate(notes)
    ]
    return [new for new, old in zip(linked, known, strict=False) if new != old] + linked[len(known) :]
