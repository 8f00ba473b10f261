"""What a card says (`Card`), how it is laid out (`Page`), and what carries it (`Platform`)."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from summbot.chat import Button, Inbox, Message, Person, Room

Kind = Literal["summary", "quote"]
Mark = Literal["decision", "action", "question"]
Length = Literal["brief", "normal", "detailed"]
Audience = Literal["standard", "plain", "expert"]
Style = Literal["plain", "strong", "muted"]
Role = Literal["heading", "body", "footer"]


@dataclass(frozen=True, slots=True)
class Ref:
    """The target of a link. Links are built from these ids alone."""

    room: str
    message: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Line:
    text: str  # A written sentence begins with the speaker's name. A quote is the bare words.
    kind: Kind
    speaker: str
    source: Ref
    mark: Mark | None = None
    owner: str | None = None  # Of an action.
    handled_by: str | None = None  # Of a request that someone else has answered.
    also: tuple[Ref, ...] = ()  # The speaker's later messages that a written sentence rests on too.

    @property
    def sources(self) -> tuple[Ref, ...]:
        return self.source, *self.also

    @property
    def spoken(self) -> str:
        return self.text if self.kind == "summary" else f'{self.speaker}: "{self.text}"'


@dataclass(frozen=True, slots=True)
class Topic:
    title: str
    lines: tuple[Line, ...]  # Empty for small talk.
    people: tuple[str, ...]
    messages: tuple[str, ...]
    importance: float
    highlights: tuple[Line, ...] = ()  # Every decision, action and open question, in `lines` or not.
    details: tuple[Line, ...] = ()  # What a detailed card shows in place of `lines`.
    # Or why no model wrote for it. With "fallback", only the larger model failed.
    status: Literal["final", "pending", "failed", "foreign", "fallback"] = "final"


@dataclass(frozen=True, slots=True)
class RoomCard:
    room: Room
    since: datetime | None
    topics: tuple[Topic, ...]  # Most important first.
    other: tuple[str, ...]  # Ids of small talk, bot notices and unreadable messages.
    for_you: tuple[Line, ...] = ()
    unreadable: int = 0

    @property
    def message_count(self) -> int:
        return len(self.other) + sum(len(topic.messages) for topic in self.topics)


@dataclass(frozen=True, slots=True)
class Answer:
    lines: tuple[Line, ...]  # Empty when the messages do not answer.


@dataclass(frozen=True, slots=True)
class Card:
    rooms: tuple[RoomCard, ...] = ()  # Most important first.
    answer: Answer | None = None  # None when nothing was asked.
    notices: tuple[str, ...] = ()  # The bot's own words: what it could not do, how to stop it.


@dataclass(frozen=True, slots=True)
class Span:
    text: str  # Always literal, on one line.
    style: Style = "plain"
    link: Ref | None = None


@dataclass(frozen=True, slots=True)
class Section:
    """Lines that stay together. A page that is too long loses whole "body" sections, from the end."""

    lines: tuple[tuple[Span, ...], ...]
    role: Role = "body"


@dataclass(frozen=True, slots=True)
class Page:
    headline: str  # For notifications.
    sections: tuple[Section, ...]
    buttons: tuple[Button, ...] = ()
    notify: bool = True  # False for a reply that its reader is waiting for.


@dataclass(frozen=True, slots=True)
class Direct:
    person: str
    encrypted: bool = False  # The page draws on an encrypted room, so a plain chat will not do.


@dataclass(frozen=True, slots=True)
class InRoom:
    room: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Ephemeral:
    """In the room, for one person's eyes. Where a platform has no such thing, it is sent as `Direct`."""

    room: str
    person: str


@dataclass(frozen=True, slots=True)
class Home:
    person: str


Destination = Direct | InRoom | Ephemeral | Home


class TryLater(Exception):
    """The platform failed in a way that may pass."""

    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds  # The wait that the server asked for.


class Undeliverable(Exception):
    """The platform refused, and will refuse again."""


class Platform(Protocol):
    """A chat service, as the bot sees it. Its calls raise only `TryLater` and `Undeliverable`."""

    name: str
    command: str  # "/summarize" or "!summarize".
    greets: bool  # Whether the bot says what it stores on joining a room.

    async def run(self, inbox: Inbox) -> None:
        """Feed the inbox until cancelled. Raises `UserError` when the credentials are refused."""

    async def me(self) -> Person: ...

    async def person(self, person: str) -> Person: ...

    async def may_read(self, room: str, person: str) -> bool:
        """Whether the server, asked now, counts this person as a member.

        Waits until the room has caught up, so that the store holds nothing that was deleted meanwhile.
        """

    def fits(self, page: Page) -> bool: ...

    async def send(self, to: Destination, page: Page, key: str, *, again: bool = False) -> str | None:
        """Send once per `key`, and return a handle if the card can be updated or pressed.

        `again` says that an earlier try with this key may have arrived.
        """

    async def update(self, handle: str, page: Page) -> None: ...


def link_to(message: Message) -> Ref:
    return Ref(message.room, message.id, message.thread)
