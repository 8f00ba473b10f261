"""One timeline event in the bot's words. Servers pass on content of any shape, so every type is checked."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import dropwhile
from typing import Any

from summbot.chat import MAX_MESSAGE_CHARS, Active, Command, Deleted, Edited, Message, Person, Posted
from summbot.platforms.matrix.markup import plain

Json = dict[str, Any]
Translated = Posted | Edited | Deleted | Command | Active

COMMAND = re.compile(r"!summari[sz]e(?:\s+|$)", re.IGNORECASE)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST_MILLISECOND = 2**47  # In the year 6429.
POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
SPOKEN = ("m.room.message", "m.sticker", *POLLS)
MEDIA = ("m.image", "m.file", "m.audio", "m.video")


def dig(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping(value: object, *path: str) -> Json:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def items(value: object, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def string(value: object, *path: str) -> str:
    found = dig(value, *path)
    # JSON can carry half of a surrogate pair, which UTF-8, and so SQLite, cannot.
    return found[:MAX_MESSAGE_CHARS].encode(errors="replace").decode() if isinstance(found, str) else ""


def is_time(value: object) -> bool:
    return type(value) is int and 0 <= value < LAST_MILLISECOND


def moment(milliseconds: int) -> datetime:
    return EPOCH + timedelta(milliseconds=milliseconds)


def well_formed(event: object) -> bool:
    named = all(string(event, key) for key in ("event_id", "sender", "type"))
    return named and is_time(dig(event, "origin_server_ts"))


def localpart(identifier: str) -> str:
    return identifier[1:].partition(":")[0] or identifier


def server_of(identifier: str) -> str:
    return identifier.partition(":")[2]


def display_name(member: Json) -> str:
    """From a member event. One that ends a membership has the name only in the content that it replaced."""
    name = string(member, "content", "displayname") or string(
        member, "unsigned", "prev_content", "displayname"
    )
    return name_of(string(member, "state_key"), name)


def name_of(person: str, chosen: str) -> str:
    return " ".join(chosen.split()) or localpart(person)


def translate(event: Json, room: str, names: Mapping[str, str], *, live: bool = True) -> Translated | None:
    """None for a malformed event, and for one that means nothing to the bot."""
    if not well_formed(event) or "state_key" in event:
        return None
    kind, id_, sender = event["type"], string(event, "event_id"), string(event, "sender")
    time, content = moment(event["origin_server_ts"]), mapping(event, "content")
    relation = mapping(content, "m.relates_to")
    relation_type, target = string(relation, "rel_type"), string(relation, "event_id")
    if kind == "m.room.redaction":
        redacts = string(event, "redacts") or string(content, "redacts")
        return Deleted(room, redacts) if redacts else None
    if relation_type == "m.annotation":
        return Active(room, sender, time)
    if kind not in (*SPOKEN, "m.room.encrypted") or not content:  # A redacted event has no content.
        return None

    notice = content.get("msgtype") == "m.notice"
    author = Person(sender, names.get(sender) or localpart(sender), is_bot=notice)
    unreadable = kind == "m.room.encrypted" or content.get("msgtype") == "m.bad.encrypted"
    if relation_type == "m.replace":
        new = mapping(content, "m.new_content")
        if unreadable or not new or not target:
            return None
        text, mentions = _read(kind, new, author, names)
        return Edited(room, target, sender, text, time, mentions, revision=id_)

    thread = target if relation_type == "m.thread" and target else None
    quoted = string(relation, "m.in_reply_to", "event_id") or None
    reply_to = None if thread and relation.get("is_falling_back") is True else quoted
    if unreadable:
        if relation_type == "m.reference":  # A vote or the like.
            return None
        return Posted(Message(id_, room, author, "", time, thread, reply_to, unreadable=True), live)
    text, mentions = _read(kind, content, author, names)
    if not notice and (command := COMMAND.match(text)):
        return Command(id_, sender, text[command.end() :], time, room, thread)
    return Posted(Message(id_, room, author, text, time, thread, reply_to, mentions), live) if text else None


def _read(kind: str, content: Json, author: Person, names: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    text, linked = _body(content, names)
    message_type = string(content, "msgtype")
    if kind in POLLS:
        text = _poll(content)
    elif kind == "m.sticker":
        text = "[sticker]"
    elif message_type == "m.emote":
        text = f"{author.name} {text}"
    elif message_type in MEDIA and string(content, "filename") in ("", string(content, "body")):
        text = f"[{message_type.removeprefix('m.')}: {text}]"  # The body is a file name, not a caption.
    elif message_type == "m.key.verification.request":
        text = ""
    listed = items(content, "m.mentions", "user_ids") if "m.mentions" in content else linked
    mentions = dict.fromkeys(filter(None, map(string, listed)))
    return text.strip()[:MAX_MESSAGE_CHARS], tuple(mentions)


def _body(content: Json, names: Mapping[str, str]) -> tuple[str, list[str]]:
    if content.get("format") == "org.matrix.custom.html" and (html := string(content, "formatted_body")):
        try:
            return plain(html, names)
        except AssertionError:  # How html.parser refuses a broken "<![" section.
            pass
    lines = string(content, "body").split("\n")
    if mapping(content, "m.relates_to", "m.in_reply_to") and lines[0].startswith(("> <@", "> * <@")):
        lines = list(dropwhile(lambda line: line.startswith(">"), lines))  # Older clients quote the parent.
    return "\n".join(lines), []


def _poll(content: Json) -> str:
    def label(part: object) -> str:
        stable = next(iter(items(part, "m.text")), None)
        return string(stable, "body") or string(part, "org.matrix.msc1767.text") or string(part, "body")

    poll = mapping(content, "m.poll") or mapping(content, POLLS[1])
    question = label(poll.get("question"))
    return f"Poll: {question} ({' / '.join(map(label, items(poll, 'answers')))})" if question else ""
