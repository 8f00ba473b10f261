import json
import subprocess
import sys
import zipfile

import pytest

from summbot.chat import Room, UserError
from summbot.platforms.matrix import export
from summbot.platforms.matrix.export import read_export


def event(number, sender, content, kind="m.room.message", **more):
    base = {"event_id": f"${number}", "room_id": "!r:x", "sender": sender, "type": kind, "content": content}
    return base | {"origin_server_ts": 1_772_442_840_000 + number} | more


def say(number, sender, text):
    return event(number, sender, {"msgtype": "m.text", "body": text})


def edit(number, sender, target, text):
    relation = {"rel_type": "m.replace", "event_id": target}
    return event(number, sender, {"body": "*", "m.new_content": {"body": text}, "m.relates_to": relation})


DOCUMENT = {
    "room_name": "release",
    "messages": [
        event(
            0,
            "@ana:x",
            {"membership": "join", "displayname": "Ana Díaz"},
            "m.room.member",
            state_key="@ana:x",
        ),
        say(1, "@ana:x", "Launch on the 12th"),
        edit(2, "@ana:x", "$1", "Launch on the 19th"),
        edit(3, "@ben:x", "$1", "Not his to edit"),
        edit(4, "@ana:x", "$1", "Withdrawn"),
        event(5, "@ana:x", {"redacts": "$4"}, "m.room.redaction"),
        event(6, "@ben:x", {}),
        event(7, "@ben:x", {"msgtype": "m.bad.encrypted", "body": "** Unable to decrypt **"}),
        say(8, "@ben:x", "!summarize"),
        say(9, "@ben:x", "Fine"),
    ],
}


def saved(folder, data, zipped):
    path = folder / "chat"
    if zipped:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("matrix - release/files/export.json", "an attachment")
            archive.writestr("matrix - release/export.json", data)
    else:
        path.write_bytes(data)
    return path


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_is_read_as_its_members_saw_it(tmp_path, encoding, zipped):
    text = json.dumps(DOCUMENT, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (room,) = read_export(saved(tmp_path, text.encode(encoding), zipped))
    assert room.room == Room("!r:x", "release")
    assert [(m.id, m.author.name, m.text, m.unreadable) for m in room.messages] == [
        ("$1", "Ana Díaz", "Launch on the 19th", False),
        ("$7", "ben", "", True),
        ("$9", "ben", "Fine", False),
    ]
    assert room.messages[0].time.isoformat() == "2026-03-02T09:14:00.001000+00:00"


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"messages": [', "not valid JSON.*line 1"),
        (b"[]", 'no "messages" list'),
        ('{"room_name": "é"}'.encode("cp1252"), "not UTF-8"),
        (b'{"messages": [{"sender": "@a:x"}]}', "message 1 needs"),
        (b"[" * 150 + b"]" * 150, "nested"),
        (b"[" * 100_000, "nested"),
        (b" " * (2**20 + 1), "more than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_fault(tmp_path, monkeypatch, data, cause, zipped):
    monkeypatch.setattr(export, "MAX_BYTES", 2**20)
    with pytest.raises(UserError, match=cause):
        read_export(saved(tmp_path, data, zipped))


def test_reading_an_export_loads_no_client_library():
    code = (
        "import sys, summbot.platforms.matrix.export; sys.exit(bool({'nio', 'aiohttp'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
