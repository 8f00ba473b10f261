"""The unit of work: one topic as one reader meets it."""

from collections.abc import Iterable
from dataclasses import dataclass

from summbot.cards import Audience, Length
from summbot.chat import Note


@dataclass(frozen=True, slots=True)
class Wish:
    """How a reader wants a topic told."""

    audience: Audience = "standard"
    detailed: bool = True  # Without it, `Topic.details` stays empty.

    @staticmethod
    def of(length: Length | None, audience: Audience | None) -> "Wish":
        return Wish(audience or "standard", length == "detailed")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Oldest first. All of it must be readable by that reader."""

    new: tuple[Note, ...]
    earlier: tuple[Note, ...] = ()  # Context from before the reader's position.
    wish: Wish = Wish()

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.earlier + self.new


def conversations(notes: Iterable[Note]) -> list[tuple[Note, ...]]:
    grouped: dict[tuple[str, str], list[Note]] = {}
    for note in notes:
        grouped.setdefault((note.message.room, note.topic), []).append(note)
    return [tuple(group) for group in grouped.values()]
