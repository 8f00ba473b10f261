"""What the bot knows of a room. It is committed with the sync token, so it always matches the timeline."""

from collections import Counter
from dataclasses import dataclass, field

from summbot.chat import Joined, Left, Room
from summbot.platforms.matrix.translate import (
    Json,
    display_name,
    localpart,
    mapping,
    moment,
    server_of,
    string,
)

DIRECT_WITH = "summbot.direct_with"  # In the creation event of a chat that the bot opened.
VISIBILITY, ENCRYPTION, MEMBER = "m.room.history_visibility", "m.room.encryption", "m.room.member"


@dataclass
class RoomState:
    id: str
    joined: int  # When the bot last joined, in the server's milliseconds.
    peer: str | None = None  # In a direct chat, the person.
    spoke: int = 0  # When the peer last gave a command here.
    name: str = ""
    alias: str = ""
    visibility: str = "shared"
    encrypted: bool = False
    members: dict[str, str] = field(default_factory=dict)  # Their names, by id.
    # Events whose key has not come, by id: sender, session, and whether the event was live.
    locked: dict[str, tuple[str, str, bool]] = field(default_factory=dict)

    @property
    def room(self) -> Room:
        return Room(
            self.id,
            self.name or localpart(self.alias) or self.id,
            public=self.visibility == "world_readable" and not self.encrypted,
            encrypted=self.encrypted,
            shares_history=self.visibility in ("shared", "world_readable") and not self.encrypted,
        )

    def servers(self) -> list[str]:
        return [server for server, _ in Counter(map(server_of, self.members)).most_common(3)]

    def apply(self, event: Json) -> Joined | Left | None:
        """Take in a state event. Taking it in again changes nothing."""
        kind, key = event["type"], event.get("state_key")
        if kind == MEMBER and (person := string(key)):
            known, time = person in self.members, moment(event["origin_server_ts"])
            if membership(event) == "join":
                self.members[person] = display_name(event)
                return None if known else Joined(self.id, person, time)
            self.members.pop(person, None)
            if membership(event) == "invite":  # They may come to read a card that is posted from now on.
                return Joined(self.id, person, time)
            was_invited = string(event, "unsigned", "prev_content", "membership") == "invite"
            return Left(self.id, person, time) if known or was_invited else None
        if key != "":
            return None
        if kind == "m.room.name":
            self.name = " ".join(string(event, "content", "name").split()).removeprefix("#")
        elif kind == "m.room.canonical_alias":
            self.alias = string(event, "content", "alias")
        elif kind == VISIBILITY:
            self.visibility = string(event, "content", "history_visibility")
        elif kind == ENCRYPTION:
            self.encrypted = True
        return None

    def rewind(self, state: list[Json], earlier: list[Json]) -> None:
        """Take the settings from before `earlier`, given the `state` after it. Doubt counts as closed."""
        was_encrypted = self.encrypted
        for event in state:
            if event["type"] != MEMBER:
                self.apply(event)
        first = {event["type"]: event for event in reversed(earlier) if event.get("state_key") == ""}
        if VISIBILITY in first:
            self.visibility = string(first[VISIBILITY], "unsigned", "prev_content", "history_visibility")
        if ENCRYPTION in first:
            self.encrypted = was_encrypted or bool(
                mapping(first[ENCRYPTION], "unsigned").keys() & {"prev_content", "replaces_state"}
            )


def membership(event: Json) -> str:
    return string(event, "content", "membership")


def current(events: list[Json]) -> dict[tuple[str, str], Json]:
    """The last event for each piece of state."""
    return {(event["type"], string(event, "state_key")): event for event in events if "state_key" in event}
