"""What is owed to someone, as it waits in the outbox."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import TypeAdapter

from summbot.cards import Audience, Length

MAX_MESSAGES = 2000  # Of one room, on one card.
MAX_ROOMS = 200  # In one overview or search.


@dataclass(frozen=True, slots=True)
class Stretch:
    room: str
    after: datetime | None = None


@dataclass(frozen=True, slots=True)
class Request:
    kind: Literal["card", "ask", "about", "home", "note", "settings", "why"]
    person: str
    time: datetime  # Later messages are left out.
    to: Literal["dm", "ephemeral", "room"] = "dm"
    here: str | None = None  # The room that it was asked in.
    stretches: tuple[Stretch, ...] = ()
    named: str | None = None  # A room that the person must be in, as they called it.
    thread: str | None = None
    since: str | None = None  # As typed: the person's time zone is looked up later.
    last: int | None = None
    text: str = ""  # The query, or the note.
    length: Length | None = None
    audience: Audience | None = None
    skip: int = 0  # Sections that an earlier card has shown.
    catches_up: bool = False  # It tells the person what they missed, so their positions move.
    asked: bool = True

    def dump(self) -> str:
        return json.dumps(_REQUEST.dump_python(self, exclude_defaults=True), default=datetime.isoformat)

    @staticmethod
    def load(stored: str) -> "Request":
        return _REQUEST.validate_python(json.loads(stored))


_REQUEST = TypeAdapter(Request)


def key_for(*parts: object) -> str:
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:32]
