"""A card as `--format json` gives it."""

import json
from collections.abc import Sequence

from summbot.cards import Card, Length, Line, Mark, RoomCard, Topic
from summbot.digest.layout import lines_of

Json = dict[str, object]


def to_json(card: Card, length: Length, room_names: dict[str, str]) -> str:
    """All in ASCII, so that no character of a chat can act on a terminal."""
    document = {
        "rooms": [_room(room, length) for room in card.rooms],
        "answer": _answer(card.answer.lines, room_names) if card.answer and card.answer.lines else None,
        "notices": card.notices,
    }
    return json.dumps(document, indent=2)


def _room(room: RoomCard, length: Length) -> Json:
    def marked(mark: Mark) -> list[Line]:
        return [line for topic in room.topics for line in topic.highlights if line.mark == mark]

    return {
        "room": room.room.name,
        "message_count": room.message_count,
        "topics": [_topic(topic, lines_of(topic, length)) for topic in room.topics],
        "other": room.other,
        "for_you": [_highlight(line) | {"handled_by": line.handled_by} for line in room.for_you],
        "decisions": [_highlight(line) for line in marked("decision")],
        "actions": [_highlight(line) | {"owner": line.owner} for line in marked("action")],
        "open_questions": [_highlight(line) for line in marked("question")],
        "unreadable": room.unreadable,
    }


def _topic(topic: Topic, lines: Sequence[Line]) -> Json:
    return {
        "title": topic.title,
        "summary": _joined(lines),
        "people": topic.people,
        "messages": topic.messages,
        "status": topic.status,
    } | _telling(lines)


def _answer(lines: Sequence[Line], room_names: dict[str, str]) -> Json:
    """Ids mean something only within a room, so the answer keeps to the room of its best line."""
    room = lines[0].source.room
    lines = [line for line in lines if line.source.room == room]
    return {"text": _joined(lines), "room": room_names[room]} | _telling(lines)


def _joined(lines: Sequence[Line]) -> str:
    return " ".join(line.spoken for line in lines)


def _telling(lines: Sequence[Line]) -> Json:
    return {
        "kind": "summary" if any(line.kind == "summary" for line in lines) else "quote",
        "evidence": list(dict.fromkeys(source.message for line in lines for source in line.sources)),
        "lines": [_line(line) for line in lines],
    }


def _line(line: Line) -> Json:
    messages = [source.message for source in line.sources]
    return {"text": line.text, "kind": line.kind, "speaker": line.speaker, "messages": messages}


def _highlight(line: Line) -> Json:
    return {"message": line.source.message, "speaker": line.speaker, "text": line.text}
