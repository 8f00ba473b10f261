"""The one pipeline behind the terminal, the demo and both bots. Its calls block: keep them off the event loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from summbot.cards import Answer, RoomCard, Topic
from summbot.chat import Message, Note, Person, Room

LINK_WINDOW = 100  # How many of a room's latest notes `Pipeline.link` looks back on.


class Memo(Protocol):
    """Where finished work is kept. Keys cover content and model, so an entry is never stale."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str, room: str, topic: str) -> None:
        """`value` holds text from this topic, and must go when one of its messages is edited or deleted."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One topic as one reader meets it, oldest first. All of it must be readable by that reader."""

    new: tuple[Note, ...]
    earlier: tuple[Note, ...] = ()  # Context from before the reader's position.


class Pipeline:
    reader_id: str  # Notes made under another id must be read again.

    def link(self, messages: Sequence[Message], known: Sequence[Note]) -> list[Note]:
        """Give each new message of one room its topic and vectors.

        `known` is the room's last `LINK_WINDOW` notes, oldest first, preceded by the notes of any
        older messages that `messages` name as `thread` or `reply_to`.
        """
        raise NotImplementedError

    def reread(self, notes: Sequence[Note]) -> list[Note]:
        """Fresh vectors after an edit. The topic stays."""
        raise NotImplementedError

    def summarize(self, excerpts: Sequence[Excerpt], memo: Memo, *, write: bool = True) -> list[Topic]:
        """One topic for each excerpt. A model that fails gives quotes with the status "failed".

        Without `write` no slow model runs: what the memo lacks is quoted, with the status "pending".
        """
        raise NotImplementedError

    def compose(
        self,
        room: Room,
        excerpts: Sequence[Excerpt],
        topics: Sequence[Topic],
        *,
        reader: Person | None = None,
        since: datetime | None = None,
        follows: Sequence[str] = (),
    ) -> RoomCard:
        """Rank the topics for this reader and find what needs them. Quick."""
        raise NotImplementedError

    def meaning(self, query: str) -> bytes:
        """The query as a vector to compare with `Note.meaning`."""
        raise NotImplementedError

    def answer(self, query: str, notes: Sequence[Note]) -> Answer:
        """Answer from whole conversations, of any rooms, each oldest first. A few thousand notes are fine."""
        raise NotImplementedError

    def about(self, subject: str, notes: Sequence[Note]) -> list[Excerpt]:
        """The conversations among `notes` that concern a subject or an "@person", best first."""
        raise NotImplementedError
