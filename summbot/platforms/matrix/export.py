"""Read the JSON file, or the ZIP, that Element's "Export chat" writes."""

import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from summbot.chat import Deleted, Edited, Export, Message, Posted, Room, UserError
from summbot.platforms.bounds import check_values
from summbot.platforms.matrix.translate import Json, display_name, items, string, translate, well_formed

MAX_BYTES = 200 * 2**20  # Of the JSON, after unpacking. Attachments are never read.
MAX_DEPTH = 100
REMEDY = 'In Element, choose "Export chat" and the format JSON.'


def read_export(path: Path) -> list[Export]:
    document = _parse(path, _load(path))
    if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
        raise UserError(f'{path} has no "messages" list, so it is not an Element export. {REMEDY}')
    for number, event in enumerate(document["messages"], 1):
        if not well_formed(event):
            raise UserError(
                f'{path}: message {number} needs an "event_id", a "sender", a "type" and an '
                f'"origin_server_ts" in whole milliseconds. {REMEDY}'
            )
    events: list[Json] = sorted(items(document, "messages"), key=lambda event: event["origin_server_ts"])
    name = string(document, "room_name").strip().removeprefix("#") or path.stem
    room = next(filter(None, (string(event, "room_id") for event in events)), name)
    return [Export(Room(room, name), _messages(events, room))]


def _messages(events: list[Json], room: str) -> tuple[Message, ...]:
    names = {string(e, "state_key"): display_name(e) for e in events if e["type"] == "m.room.member"}
    messages: dict[str, Message] = {}
    edits: defaultdict[tuple[str, str], list[Edited]] = defaultdict(list)
    deleted: set[str] = set()
    for event in events:
        match translate(event, room, names):
            case Posted(message):
                messages.setdefault(message.id, message)
            case Edited() as edit:
                edits[edit.message, edit.author].append(edit)
            case Deleted(message=target):
                deleted.add(target)

    def current(message: Message) -> Message:
        standing = (edit for edit in edits[message.id, message.author.id] if edit.revision not in deleted)
        last = max(standing, key=lambda edit: (edit.time, edit.revision), default=None)
        return replace(message, text=last.text, mentions=last.mentions, unreadable=False) if last else message

    return tuple(current(message) for message in messages.values() if message.id not in deleted)


def _load(path: Path) -> bytes:
    try:
        if not zipfile.is_zipfile(path):
            _check_size(path, path.stat().st_size)
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            found = [
                item for item in archive.infolist() if PurePosixPath(item.filename).name == "export.json"
            ]
            if not found:
                raise UserError(f"{path} holds no export.json. {REMEDY}")
            entry = min(found, key=lambda item: item.filename.count("/"))  # An attachment may share the name.
            _check_size(path, entry.file_size)
            with archive.open(entry) as file:
                return file.read(MAX_BYTES)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}. Check the path, or export the chat again.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} holds more than {MAX_BYTES // 2**20} MB of JSON. Export fewer messages.")


def _parse(path: Path, data: bytes) -> object:
    check_values(data, path, "Export fewer messages.")
    too_deep = UserError(f"{path} is nested more than {MAX_DEPTH} levels deep. {REMEDY}")
    try:
        document = json.loads(data)
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8. Save it as UTF-8, or export the chat again.") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. {REMEDY}") from None
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        containers = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
        level = [child for container in containers for child in container]
    if level:
        raise too_deep
    return document
