"""Labelled conversations, one a line. `docs/training.md` describes the format."""

import lzma
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError, model_validator

from summbot.chat import Message, Person, UserError
from summbot.digest.words import content
from summbot.training.irc import LinkedRoom, read_logs

BUNDLED = Path(__file__).parent / "data"
_START = datetime(2026, 3, 2, 9, tzinfo=UTC)
Question = tuple[str, set[str]]  # With the ids of the messages that answer it.
Record = TypeVar("Record", bound=BaseModel)


class Turn(BaseModel):
    author: str
    text: str
    place: int | None = None  # Among all the messages of its room.
    minute: int | None = None


class Conversation(BaseModel):
    """Numbers count its messages from 0. A label that is None was never given."""

    id: str = ""
    split: str = "train"
    room: str | None = None
    messages: list[Turn] = []
    status: str | None = None
    title: str | None = None
    summary: str | None = None
    sentence: str | None = None  # Reports the opening message alone. Without it, the summary's first does.
    evidence: list[int] = []
    opening: int | None = None
    outcome: list[int] | None = None
    superseded: list[int] | None = None
    decisions: list[int] | None = None
    actions: list[tuple[int, str]] | None = None
    open_questions: list[int] | None = None
    requests: list[tuple[int, str, bool]] | None = None  # To whom, and whether anybody dealt with it.
    query: str | None = None
    answer: str | None = None
    answer_evidence: list[int] = []
    unanswerable: list[str] = []  # Questions that its whole room does not answer.
    questions: list[tuple[str, list[int]]] = []  # More, each with the places in the room that answer it.

    @model_validator(mode="after")
    def _numbers_name_messages(self) -> Self:
        if self.opening is None and self.evidence:
            self.opening = min(self.evidence)
        numbers = [self.opening or 0, *self.evidence, *self.answer_evidence]
        if self.messages and not all(0 <= number < len(self.messages) for number in numbers):
            raise ValueError("a label names a message that is not there (they count from 0)")
        return self

    @property
    def is_chatter(self) -> bool:
        return self.title is None

    def answering(self) -> list[int]:
        """The messages that answer the query: as labelled, or else the one that the answer draws on most."""
        if self.answer_evidence or not (answer := self.answer):
            return self.answer_evidence
        likeness = [
            (answer.startswith(turn.author), len(content(turn.text) & content(answer)))
            for turn in self.messages
        ]
        return [likeness.index(max(likeness))]

    def chat(self) -> list[Message]:
        return [
            Message(
                f"{self.id}/{number}",
                self.room or self.id,
                Person(
                    turn.author, turn.author, is_bot=turn.author.lower().endswith(("bot", "ubottu", "ubotu"))
                ),
                turn.text,
                None if turn.minute is None else _START + timedelta(minutes=turn.minute),
            )
            for number, turn in enumerate(self.messages)
        ]


def read_records(path: Path, kind: type[Record]) -> Iterator[Record]:
    """From JSON Lines, plain or in xz."""
    opener = lzma.open if path.suffix == ".xz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            lines = list(file)
    except (OSError, EOFError, UnicodeError, lzma.LZMAError) as error:
        raise UserError(f"Cannot read {path} as UTF-8 JSON Lines: {error}") from None
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield kind.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            where = " ".join(map(str, first["loc"]))
            raise UserError(f"{path}, line {number}: {where} {first['msg']}") from None


def read_conversations(path: Path) -> list[Conversation]:
    """From a file, or from every .jsonl and .jsonl.xz file in a folder."""
    files = sorted([*path.glob("*.jsonl"), *path.glob("*.jsonl.xz")]) if path.is_dir() else [path]
    return [conversation for file in files for conversation in read_records(file, Conversation)]


def team_conversations(split: str) -> list[Conversation]:
    """The model-written rooms that come with summbot."""
    name = "rooms-test" if split == "test" else "rooms"
    return [each for each in read_conversations(BUNDLED / f"{name}.jsonl.xz") if each.split == split]


def corpus(data: Path) -> list[Conversation]:
    """All that the shipped weights learn from, train and dev. The bundled IRC labels meet their text here."""
    known = {each.id: each for each in read_conversations(data / "chats")}
    logged = {
        f"{log.name}:{topic}": messages
        for log in read_logs(data, "train")
        for topic, messages in log.conversations().items()
    }
    for labels in read_conversations(BUNDLED / "irc-labels.jsonl.xz"):
        if labels.id in known:
            known[labels.id] = known[labels.id].model_copy(update=labels.model_dump(exclude_unset=True))
        else:
            turns = [Turn(author=message.author.name, text=message.text) for message in logged[labels.id]]
            known[labels.id] = labels.model_copy(update={"messages": turns})
    return [*known.values(), *read_conversations(BUNDLED / "rooms.jsonl.xz")]


def by_room(conversations: Iterable[Conversation]) -> dict[str, list[Conversation]]:
    rooms: dict[str, list[Conversation]] = {}
    for conversation in conversations:
        if conversation.room:
            rooms.setdefault(conversation.room, []).append(conversation)
    return rooms


def questions(room: Sequence[Conversation]) -> list[Question]:
    ids = {
        turn.place: message.id
        for each in room
        for turn, message in zip(each.messages, each.chat(), strict=True)
    }
    return [
        *((each.query, {each.chat()[at].id for at in each.answering()}) for each in room if each.query),
        *((query, {ids[place] for place in places}) for each in room for query, places in each.questions),
        *((query, set()) for each in room for query in each.unanswerable),
    ]


def as_written(name: str, conversations: Iterable[Conversation]) -> LinkedRoom:
    """A room's conversations, interleaved in their original order."""
    placed = [
        (turn.place or 0, message, conversation.id)
        for conversation in conversations
        for turn, message in zip(conversation.messages, conversation.chat(), strict=True)
    ]
    placed.sort(key=lambda each: each[0])
    return LinkedRoom(
        name, [message for _, message, _ in placed], {m.id: topic for _, m, topic in placed}, {}
    )
