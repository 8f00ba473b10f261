"""Slack's messages, users and channels, in the vocabulary of `summbot.chat`. No I/O."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from summbot.chat import MAX_MESSAGE_CHARS, Message, Person, Room
from summbot.platforms.slack import markup

Json = dict[str, Any]

# What reading a payload of the wrong shape raises.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)

# Every other subtype is a notice: a join, a new topic, a huddle, the tombstone of a deleted thread root.
_SPEECH = {None, "bot_message", "file_comment", "file_share", "me_message", "thread_broadcast"}


def time_of(ts: str) -> datetime:
    try:
        return datetime.fromtimestamp(float(ts), UTC)
    except OSError:
        raise ValueError("timestamp out of range") from None


def ts_of(time: datetime) -> str:
    return f"{max(time.timestamp(), 0):.6f}"


def to_room(channel: Json) -> Room:
    return Room(channel["id"], _clean(channel["name"]), public=not channel.get("is_private"))


def to_person(user: Json) -> Person:
    profile = user.get("profile") or {}
    names = (profile.get("display_name"), profile.get("real_name"), user.get("real_name"), user.get("name"))
    is_bot = bool(user.get("is_bot")) or user["id"] == "USLACKBOT"  # Slackbot denies it.
    return Person(user["id"], _clean(next(filter(None, names), user["id"])), user.get("tz"), is_bot)


def people_in(raw: Json) -> set[str]:
    """Whom `to_message` would like to find in `people`."""
    if not _is_speech(raw):
        return set()
    return set(filter(None, (_user(raw), *markup.mentions(_content(raw)))))


def to_message(
    raw: Json, room: str, people: Mapping[str, Person], channels: Mapping[str, str]
) -> Message | None:
    """None for a notice, and for a message that says nothing."""
    if not _is_speech(raw):
        return None
    content = _content(raw)
    text = _clean(markup.plain(content, people, channels))[:MAX_MESSAGE_CHARS]
    if not text:
        return None
    ts, root = _clean(raw["ts"]), _clean(raw.get("thread_ts") or raw["ts"])
    thread = root if root != ts else None
    return Message(ts, room, _author(raw, people), text, time_of(ts), thread, None, markup.mentions(content))


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode().strip()  # JSON can carry half a surrogate pair.


def _is_speech(raw: Json) -> bool:
    return raw.get("subtype") in _SPEECH


def _user(raw: Json) -> str | None:
    user = raw.get("user") or (raw.get("comment") or {}).get("user")
    return _clean(user) if user else None


def _author(raw: Json, people: Mapping[str, Person]) -> Person:
    user = _user(raw)
    if user and raw.get("subtype") != "bot_message":
        if user in people:
            return people[user]
        if not raw.get("bot_id"):
            profile = raw.get("user_profile") or {}  # People from other organisations bring their own.
            return to_person({"id": user, "name": profile.get("name"), "profile": profile})
    name = _clean(raw.get("username") or (raw.get("bot_profile") or {}).get("name") or "bot")
    return Person(user or _clean(raw.get("bot_id") or name), name, is_bot=True)


def _content(raw: Json) -> str:
    """All that a reader sees of the message, as markup."""
    text, blocks = raw.get("text") or "", raw.get("blocks") or []
    files = raw.get("files") or []
    if raw.get("file"):  # In old exports, `text` is Slack's sentence about the file.
        files = [raw["file"]]
        text = (raw.get("comment") or raw["file"].get("initial_comment") or {}).get("comment", "")
    # Beside an app's own layout, `text` is only what the notification says.
    if not text.strip() or any(block["type"] != "rich_text" for block in blocks):
        text = _lines(map(_block, blocks)) or text
    attachments = raw.get("attachments") or []
    content = _lines([text, *(_attachment(one) for one in attachments if not _is_preview(one))])
    content = content or _lines([*map(_file, files), *(_link(one.get("from_url")) for one in attachments)])
    return content[:MAX_MESSAGE_CHARS]


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(part for part in parts if part and part.strip())


def _link(url: str | None, label: str | None = None) -> str:
    return f"<{markup.escape(url)}|{markup.escape(label or '')}>" if url else ""


def _file(file: Json) -> str:
    title = file.get("title") or file.get("name")  # A file from another organisation may be a bare stub.
    return f"[file: {markup.escape(title)}]" if title else "[file]"


def _is_preview(attachment: Json) -> bool:
    """A preview of a page or of another message holds someone else's words."""
    return any(attachment.get(key) for key in ("from_url", "original_url", "is_msg_unfurl", "is_app_unfurl"))


def _attachment(attachment: Json) -> str:
    fields = [
        ": ".join(str(field[key]) for key in ("title", "value") if field.get(key) not in (None, ""))
        for field in attachment.get("fields") or []
    ]
    parts = [attachment.get(key) for key in ("pretext", "title", "text")]
    blocks = map(_block, attachment.get("blocks") or [])
    return _lines([*parts, *fields, *blocks]) or attachment.get("fallback") or ""


def _block(node: Json) -> str:
    """A block, or any element of one. Buttons, images and inputs say nothing."""
    children = [_block(child) for child in node.get("elements") or node.get("fields") or [] if child]
    match node["type"]:
        case "section" | "header":
            return _lines([_block(node["text"]) if node.get("text") else "", *children])
        case "rich_text" | "rich_text_list" | "context":
            return _lines(children)
        case "table":
            return _lines(" | ".join(_block(cell) for cell in row if cell) for row in node["rows"])
        case "rich_text_section":
            return "".join(children)
        case "rich_text_quote":
            return "&gt; " + "".join(children)
        case "rich_text_preformatted":
            return f"```{''.join(children)}```"
        case "mrkdwn" | "plain_text" | "markdown":
            return str(node["text"])
        case "text" | "raw_text":
            style = node.get("style") or {}
            mark = "`" if style.get("code") else "~" if style.get("strike") else ""
            return mark + markup.escape(node["text"]) + mark
        case "link":
            return _link(node["url"], node.get("text"))
        case "emoji":
            return f":{node['name']}:"
        case "user":
            return f"<@{node['user_id']}>"
        case "channel":
            return f"<#{node['channel_id']}>"
        case "usergroup":
            return f"<!subteam^{node['usergroup_id']}>"
        case "broadcast":
            return f"<!{node['range']}>"
        case "date":
            return markup.escape(node.get("fallback") or f"{time_of(node['timestamp']):%Y-%m-%d %H:%M} UTC")
    return ""
