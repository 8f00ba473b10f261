import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from summbot.chat import UserError
from summbot.platforms.files import formats
from summbot.platforms.files.formats import read_chat

SLACK_DAY = json.dumps([{"type": "message", "user": "U1", "text": "ship it", "ts": "1772442840.000100"}])
EVENT = {"event_id": "$1", "sender": "@kim:x", "type": "m.room.message", "origin_server_ts": 1772442840000}
ELEMENT = {
    "room_name": "release",
    "messages": [EVENT | {"content": {"msgtype": "m.text", "body": "ship it"}}],
}


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


SAMPLES = {
    "slack zip": zipped("release/2026-03-02.json", SLACK_DAY),
    "element": json.dumps(ELEMENT, indent=2).encode(),
    "element on one line": json.dumps(ELEMENT).encode(),
    "element zip": zipped("chat/export.json", json.dumps(ELEMENT)),
    "json lines": b'{"author": "kim", "text": "ship it", "messages": []}',
    "json lines from windows": b'\xef\xbb\xbf\r\n{"author": "kim", "text": "ship it"}\r\n\r\n',
    "log": b"[09:14] <kim> ship it\r",
    "log from windows": b"\xef\xbb\xbfkim: ship it\r\n",
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_content_tells_the_format_in_a_file_and_in_a_pipe(read, monkeypatch, sample):
    assert [each.text for each in read(SAMPLES[sample], "any.dat")] == ["ship it"]
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(SAMPLES[sample])))
    assert [each.text for each in read_chat(Path("-"))[0].messages] == ["ship it"]


def test_a_folder_is_a_slack_export(tmp_path):
    (tmp_path / "release").mkdir()
    (tmp_path / "release/2026-03-02.json").write_text(SLACK_DAY)
    assert [export.room.name for export in read_chat(tmp_path)] == ["release"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "holds no messages"),
        (SLACK_DAY.encode(), "JSON list"),
        (b'# from Monday\n{"author": "kim", "text": "a"}', "line 1 is not valid JSON"),
        ("kim: a".encode("utf-16"), "Save it as UTF-8"),
        ("kim: a\nZoë: b".encode("latin-1"), "line 2 is not UTF-8"),
        (SAMPLES["slack zip"][:50], "damaged ZIP"),
        (b"\n" * (formats.MAX_LINES + 1), "more than 1,000,000 lines"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_endless_input_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 2**20)
    with pytest.raises(UserError, match="larger than 1 MiB"):
        read_chat(Path("/dev/zero"))
