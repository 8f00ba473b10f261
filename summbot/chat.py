"""What happens in chat, in the same words for every platform. Times are UTC."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

MAX_MESSAGE_CHARS = 65_536  # No platform delivers a longer one.


class UserError(Exception):
    """Something that the user can put right. Its text names the remedy."""


def first_of(group: ExceptionGroup[Exception]) -> Exception:
    """The one error to report when tasks fail together: a `UserError` if there is any."""
    first: Exception = group.subgroup(UserError) or group
    while isinstance(first, ExceptionGroup):
        first = first.exceptions[0]
    return first


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    zone: str | None = None  # IANA name, where the platform knows it.
    is_bot: bool = False


@dataclass(frozen=True, slots=True)
class Room:
    id: str
    name: str  # Without a leading "#".
    public: bool = False  # Anyone on the workspace or server may read it.
    encrypted: bool = False
    shares_history: bool = True  # Members may read what is sent now even if they join later.


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    room: str
    author: Person
    text: str  # Plain: markup is resolved, a mention reads "@Name", code stands in backticks.
    time: datetime | None = None  # Only files may lack it.
    thread: str | None = None  # The root's id, on replies in a thread.
    reply_to: str | None = None
    mentions: tuple[str, ...] = ()  # Ids of people.
    unreadable: bool = False  # Could not be decrypted, so `text` is empty.


@dataclass(frozen=True, slots=True)
class Note:
    """A message with what the pipeline learned of it on arrival. The vectors are empty without a model."""

    message: Message
    topic: str  # The id of the message that began its conversation.
    meaning: bytes = b""  # A unit vector times 127, as int8.
    role: bytes = b""  # Opaque outside the pipeline.


@dataclass(frozen=True, slots=True)
class Export:
    """One room of an exported file, oldest message first."""

    room: Room
    messages: tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class RoomSeen:
    """The bot is in this room. Sent before its first message, and again when its name or settings change."""

    room: Room


@dataclass(frozen=True, slots=True)
class RoomGone:
    """The bot was removed, or the room deleted."""

    room: str


@dataclass(frozen=True, slots=True)
class RoomMoved:
    """The room goes on under a new id. On Slack its history moves too; on Matrix it stays behind."""

    room: str
    to: str
    with_history: bool


@dataclass(frozen=True, slots=True)
class Posted:
    """May be repeated. A readable copy replaces an unreadable one."""

    message: Message
    live: bool = True  # False for history from before the bot joined, which is no sign of anyone's presence.


@dataclass(frozen=True, slots=True)
class Edited:
    """Counts only when `author` wrote the message. The latest `time` wins."""

    room: str
    message: str
    author: str
    text: str
    time: datetime
    mentions: tuple[str, ...] = ()
    revision: str | None = None  # Matrix: the edit's own id. Deleting it brings back the text before.


@dataclass(frozen=True, slots=True)
class Deleted:
    room: str
    message: str  # Or a revision.


@dataclass(frozen=True, slots=True)
class Read:
    """A read receipt, given at `time`, for everything sent up to `upto`."""

    room: str
    person: str
    upto: datetime
    time: datetime


@dataclass(frozen=True, slots=True)
class Active:
    """Typing or a reaction in a room or, with no room, coming online."""

    room: str | None
    person: str
    time: datetime


@dataclass(frozen=True, slots=True)
class Joined:
    room: str
    person: str
    time: datetime


@dataclass(frozen=True, slots=True)
class Left:
    room: str
    person: str
    time: datetime


@dataclass(frozen=True, slots=True)
class Command:
    id: str  # The same when the platform delivers it again.
    person: str
    text: str  # What follows "/summarize" or "!summarize". A room reads "#name" or "#id", a person "@Name".
    time: datetime
    room: str | None = None  # None in a direct chat.
    thread: str | None = None


Button = Literal["caught_up", "mute", "useful", "not_useful", "more"]


@dataclass(frozen=True, slots=True)
class Pressed:
    """A button or reaction on a card."""

    id: str
    person: str
    card: str  # The handle that `Platform.send` returned.
    button: Button
    time: datetime


@dataclass(frozen=True, slots=True)
class HomeOpened:
    person: str
    time: datetime


RoomEvent = RoomSeen | RoomGone | RoomMoved | Joined | Left
MessageEvent = Posted | Edited | Deleted
Event = RoomEvent | MessageEvent | Read | Active | Command | Pressed | HomeOpened


class Inbox(Protocol):
    """The bot, as a platform sees it."""

    async def accept(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        """Commit the events together with the platform's own `state`, such as a sync token."""

    def set_connected(self, connected: bool) -> None:
        """Whether events can reach the bot."""

    async def recall(self, key: str) -> str | None:
        """A value of the platform's committed state."""

    async def rooms(self) -> Sequence[Room]: ...

    async def stored(self, room: str) -> Sequence[Message]:
        """The room's history as it is held, to compare with the server's after an outage."""

    async def awaited(self) -> Sequence[str]:
        """The people whom a card would reach if they came back now, largest backlog first."""
