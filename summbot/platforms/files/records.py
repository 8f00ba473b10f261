"""Messages as records with `author` and `text`: the lines of a JSON Lines file, or a caller's mappings."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import accumulate

from summbot.chat import MAX_MESSAGE_CHARS, Export, Message, Person, Room, UserError
from summbot.platforms.files.bots import mark_bots
from summbot.platforms.files.stamps import read_stamps

MAX_LINE_CHARS = 2**20
MAX_DEPTH = 100
_KEYS = ("id", "time", "room", "author", "text", "thread", "reply_to")
_SHAPE = 'Each message needs the form {"author": "kim", "text": "ship it"}.'
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


def read_json_lines(lines: Iterable[str], room: str) -> list[Export]:
    numbered = ((number, _parse(line, number)) for number, line in enumerate(lines, 1) if line.strip())
    return read_records(numbered, room, "line")


def read_records(records: Iterable[tuple[int, object]], room: str, unit: str) -> list[Export]:
    """Each record comes with the number that an error gives it. `room` is for those that name none."""
    fields = {number: _fields(record, f"{unit} {number}") for number, record in records}
    times = read_stamps({number: each["time"] for number, each in fields.items() if each["time"]}, unit)
    rooms: defaultdict[str, dict[str, tuple[int, Message]]] = defaultdict(dict)
    for position, (number, each) in enumerate(fields.items()):
        message = Message(
            each["id"] or str(position),
            each["room"].removeprefix("#") or room,
            Person(each["author"], each["author"]),
            each["text"],
            times.get(number),
            each["thread"] or None,
            each["reply_to"] or None,
        )
        if message.thread == message.id:
            message = replace(message, thread=None)
        first, held = rooms[message.room].setdefault(message.id, (number, message))
        if held != message:
            raise UserError(
                f"{unit} {number}: the id {message.id[:40]!r} is taken by a different message, at {unit} "
                f"{first}. Give every message of a room its own id."
            )
    return [
        Export(Room(name, name), mark_bots(_oldest_first([message for _, message in held.values()])))
        for name, held in rooms.items()
    ]


def _oldest_first(messages: list[Message]) -> list[Message]:
    """A message with no time stays behind the one before it."""
    start = datetime.min.replace(tzinfo=UTC)
    times = list(accumulate(messages, lambda last, message: message.time or last, initial=start))[1:]
    return [messages[at] for at in sorted(range(len(messages)), key=times.__getitem__)]


def _parse(line: str, number: int) -> object:
    if len(line) > MAX_LINE_CHARS:
        raise UserError(f"line {number} is longer than {MAX_LINE_CHARS:,} characters. {_SHAPE}")
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", _STRING.sub("", line)))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        raise UserError(f"line {number} is nested more than {MAX_DEPTH} levels deep. {_SHAPE}")
    try:
        # Numbers keep their digits, since 1467.000100 may be an id. Data frames write NaN for "none".
        return json.loads(
            line, parse_int=str, parse_float=Decimal, parse_constant=lambda _: None, strict=False
        )
    except (ValueError, ArithmeticError) as error:
        cause = (
            f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else "a number"
        )
        raise UserError(
            f"line {number} is not valid JSON ({cause}). Put one whole object on each line."
        ) from None


def _fields(record: object, where: str) -> dict[str, str]:
    if not isinstance(record, Mapping):
        raise UserError(f"{where} is not an object. {_SHAPE}")
    spelled = {re.sub(r"[\s_-]", "", str(key)).lower(): value for key, value in record.items()}
    values = {key: record.get(key, spelled.get(key.replace("_", ""))) for key in _KEYS}
    fields = {key: _text(value, f'{where}: "{key}"') for key, value in values.items()}
    if not fields["author"] or values["text"] is None:
        raise UserError(f'{where} has no "{"text" if fields["author"] else "author"}". {_SHAPE}')
    return fields


def _text(value: object, what: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal | date | None):
        raise UserError(f"{what} must be a string or a number.")
    if isinstance(value, float | Decimal):  # Data frames turn the id 7 into 7.0.
        value = str(value).removesuffix(".0").removeprefix("nan")
    text = "" if value is None else str(value)
    if len(text) > MAX_MESSAGE_CHARS:
        raise UserError(f"{what} is longer than {MAX_MESSAGE_CHARS:,} characters. Shorten it.")
    return text.strip().encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.
