"""Read a Slack export, zipped or unpacked."""

import json
import re
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

from summbot.chat import Export, Message, Person, Room, UserError
from summbot.platforms.bounds import check_values
from summbot.platforms.slack.translate import MALFORMED, Json, time_of, to_message, to_person

MAX_FILE_BYTES = 128 * 2**20
MAX_TOTAL_BYTES = 2 * 2**30
MAX_FILES = 500_000

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_USER_LISTS = ("org_users.json", "users.json")
_ROOM_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_SMALLER = "Export a shorter date range, or keep only the channels that you need."

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _File:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]


def read_export(path: Path) -> list[Export]:
    """Every room that has messages, by name. `path` may also be one channel's folder."""
    try:
        if path.is_dir():
            return _read(path, _folder_files(path.resolve()))
        with zipfile.ZipFile(path) as archive:
            return _read(path, _zip_files(archive))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UserError(f"{path} is not a readable ZIP file ({error}). Download the export again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


def _folder_files(folder: Path) -> Iterator[_File]:
    # A channel's folder finds its names one level up.
    beside = [folder.parent / name for name in (*_USER_LISTS, *_ROOM_LISTS)]
    for pattern in ("*", "*/*", "*/*/*"):
        for file in folder.glob(pattern):
            if pattern == "*" and _DAY.match(file.name) and file.is_file():
                yield from map(_on_disk, filter(Path.is_file, beside))
                beside = []
            if file.is_file():
                yield _on_disk(file)


def _on_disk(file: Path) -> _File:
    return _File(PurePosixPath(file.as_posix()), file.stat().st_size, lambda: file.open("rb"))


def _zip_files(archive: zipfile.ZipFile) -> Iterator[_File]:
    for entry in archive.infolist():
        # Python cannot bound the memory that other methods take to unpack.
        if entry.flag_bits & 0x1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError(
                f"{archive.filename} has a password or unusual compression. Unpack it and pass the folder."
            )
        name = entry.filename
        if not entry.flag_bits & 0x800:  # Slack writes UTF-8 names without saying so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        yield _File(PurePosixPath(name.replace("\\", "/")), entry.file_size, partial(archive.open, entry))


def _read(path: Path, found: Iterator[_File]) -> list[Export]:
    lists: dict[str, list[_File]] = defaultdict(list)
    days: dict[str, list[_File]] = defaultdict(list)
    total = 0
    for count, file in enumerate(found, 1):
        name = file.path.name.lower()
        if count > MAX_FILES:
            raise UserError(f"{path} holds more than {MAX_FILES:,} files. {_SMALLER}")
        if name in _USER_LISTS + _ROOM_LISTS:
            lists[name].append(file)
        elif _DAY.match(name) and name.endswith(".json"):
            days[file.path.parent.name or path.stem].append(file)
        else:
            continue
        if file.size > MAX_FILE_BYTES:
            raise UserError(f"{file.path} is larger than {MAX_FILE_BYTES // 2**20} MiB. {_SMALLER}")
        if (total := total + file.size) > MAX_TOTAL_BYTES:
            raise UserError(f"{path} unpacks to more than {MAX_TOTAL_BYTES // 2**30} GiB. {_SMALLER}")
    if not days:
        raise UserError(f"{path} is not a Slack export: it has no files like general/2026-03-02.json.")

    people = {
        person.id: person for name in _USER_LISTS for file in lists[name] for person in _each(file, to_person)
    }
    rooms = {
        _key(room.name): room
        for name in _ROOM_LISTS
        for file in lists[name]
        for room in _each(file, partial(_listed_room, public=name == "channels.json"))
    }
    channels = {room.id: room.name for room in rooms.values() if room.public}
    exports = [
        _read_room(rooms.get(_key(folder), Room(folder, folder)), files, people, channels)
        for folder, files in days.items()
    ]
    return sorted((export for export in exports if export.messages), key=lambda export: export.room.name)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS decomposes the names of folders.


def _listed_room(raw: Json, public: bool) -> Room:
    return Room(str(raw["id"]), str(raw.get("name") or raw["id"]), public)  # A direct chat has no name.


def _read_room(
    room: Room, files: list[_File], people: Mapping[str, Person], channels: Mapping[str, str]
) -> Export:
    deleted: set[str | None] = set()

    def translate(raw: Json) -> Message | None:
        # Exports that keep history add records of changes. The message itself has the final text.
        if raw.get("subtype") == "message_deleted":
            deleted.add(raw.get("deleted_ts") or raw.get("original_ts"))
        time_of(raw["ts"])  # Even a notice has one, so anything without is not Slack's.
        return to_message(raw, room.id, people, channels)

    in_order = sorted(files, key=lambda file: file.path)
    messages = {message.id: message for file in in_order for message in _each(file, translate) if message}
    return Export(room, tuple(messages[ts] for ts in sorted(messages.keys() - deleted, key=float)))


def _each(file: _File, translate: Callable[[Json], T]) -> Iterator[T]:
    with file.open() as stream:
        data = stream.read(file.size)
    check_values(data, file.path, _SMALLER)
    with _blaming(f"{file.path} is not valid JSON"):
        entries = json.loads(data, parse_float=str)  # A `ts` is an id: keep its digits.
    if not isinstance(entries, list):
        raise UserError(f"{file.path} should hold a JSON list. Download the export again.")
    for number, entry in enumerate(entries, 1):
        with _blaming(f"Entry {number} of {file.path} is not in Slack's format"):
            translated = translate(entry)
        yield translated


@contextmanager
def _blaming(problem: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise UserError(f"{problem} ({cause}). Repair it, or download the export again.") from None
