"""Tells a file's format from its content, and hands it to that format's reader."""

import re
import sys
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from summbot.chat import Export, UserError
from summbot.platforms.files.logs import read_log
from summbot.platforms.files.records import read_json_lines
from summbot.platforms.matrix import export as element
from summbot.platforms.slack import export as slack

MAX_BYTES = 200 * 2**20
MAX_LINES = 1_000_000
UNNAMED_ROOM = "chat"
_ZIP = b"PK\x03\x04"
# After any comment or code fence, so that the JSON reader gets to name that line.
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:(?:#|//|```).*+\s*+)*+\{")
_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*[{\]]")
_MESSAGES = re.compile(rb'"messages"\s*:\s*\[')
_AUTHOR = re.compile(rb'"author"\s*:', re.IGNORECASE)


def read_chat(path: Path) -> list[Export]:
    """The rooms that have messages. The path `-` is standard input."""
    label = "Standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            exports = _read_stream(sys.stdin.buffer, label, UNNAMED_ROOM)
        elif path.is_dir():
            exports = slack.read_export(path)
        elif path.is_file() and _is_export(_head(path)):
            exports = _read_export(path)
        else:
            with path.open("rb") as file:
                exports = _read_stream(file, label, path.stem)
    except OSError as error:
        raise UserError(f"Cannot read {label}: {error.strerror}. Check the path.") from None
    if not any(export.messages for export in exports):
        raise UserError(f"{label} holds no messages.")
    return [export for export in exports if export.messages]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def _is_export(head: bytes) -> bool:
    """A ZIP, or one JSON object around a list of messages."""
    listed = _OBJECT.match(head) and _MESSAGES.search(head)
    return head.startswith(_ZIP) or bool(listed and not _AUTHOR.search(head.lstrip().partition(b"\n")[0]))


def _read_export(path: Path) -> list[Export]:
    if not _head(path).startswith(_ZIP):
        return element.read_export(path)
    try:
        with zipfile.ZipFile(path) as archive:
            from_element = any(PurePosixPath(name).name == "export.json" for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise UserError(f"{path} is a damaged ZIP file. Download the export again.") from None
    return element.read_export(path) if from_element else slack.read_export(path)


def _read_stream(stream: BinaryIO, label: str, name: str) -> list[Export]:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError(f"{label} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
    if not _is_export(data[: 2**16]):
        try:
            return _read_text(data, name)
        except UserError as error:
            raise UserError(f"{label}: {error}") from None
    with tempfile.TemporaryDirectory() as folder:  # A pipe cannot be read twice, or from its end.
        copy = Path(folder, name)
        copy.write_bytes(data)
        try:
            return _read_export(copy)
        except UserError as error:
            raise UserError(str(error).replace(str(copy), label)) from None


def _read_text(data: bytes, name: str) -> list[Export]:
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise UserError(f"it has more than {MAX_LINES:,} lines. Split it.")
    if b"\0" in data[:8]:
        raise UserError("it is UTF-16, or not text at all. Save it as UTF-8.")
    try:
        lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig").rstrip("\r\n"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
    if _LIST.match(data):
        raise UserError(
            "it is a JSON list. Put one object on each line (jq -c '.[]' does that), "
            "or for a Slack export pass its folder."
        )
    if _OBJECT.match(data):
        return read_json_lines(lines, name)
    return read_log(lines, name) if any(map(str.strip, lines)) else []
