import json
import subprocess
import sys
import unicodedata
import zipfile

import pytest

from summbot.chat import Room, UserError
from summbot.platforms.slack import export
from summbot.platforms.slack.export import read_export

DAY = "café/2026-03-02.json"
FILES = {
    "users.json": [{"id": "U1", "name": "ana", "profile": {"real_name": "Ana"}}],
    "channels.json": [{"id": "C1", "name": "café"}, {"id": "C2", "name": "silent"}],
    "groups.json": [{"id": "G1", "name": "finance"}],
    "integration_logs.json": {"not": "messages"},
    DAY: [
        {"user": "U1", "text": "regretted", "ts": "1772440002.000000"},
        {"user": "U1", "text": "<@U1> in <#C1>?", "ts": "1772440001.000100"},
        {"user": "U1", "text": "joined", "subtype": "channel_join", "ts": "1772440000.000000"},
    ],
    "café/2026-03-03.json": [
        {"user": "U1", "text": "yes", "ts": "1772540000.000000", "thread_ts": "1772440001.000100"},
        {"subtype": "message_deleted", "original_ts": "1772440002.000000", "ts": "1772540001.000000"},
    ],
    "finance/2026-03-02.json": [{"user": "U9", "text": "4 million", "ts": "1772440000.000000"}],
}


def contents(encoding="utf-8"):
    return {
        name: json.dumps(value, indent=1, ensure_ascii=False).encode(encoding)
        for name, value in FILES.items()
    }


def folder(path, files):
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def zipped(path, files):
    with zipfile.ZipFile(path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path / "export.zip"


@pytest.fixture
def expected(tmp_path):
    return read_export(folder(tmp_path / "reference", contents()))


def test_rooms_names_threads_and_deletions(expected):
    cafe, finance = expected
    assert (cafe.room, finance.room) == (Room("C1", "café", public=True), Room("G1", "finance"))
    assert [(message.author.name, message.text, message.thread) for message in cafe.messages] == [
        ("Ana", "@Ana in #café?", None),
        ("Ana", "yes", "1772440001.000100"),
    ]
    assert cafe.messages[0].time.isoformat() == "2026-03-02T08:26:41.000100+00:00"


@pytest.mark.parametrize("pack", [folder, zipped])
@pytest.mark.parametrize(
    "files",
    [
        contents("utf-8-sig"),
        contents("utf-16"),
        {name: data.replace(b"\n", b"\r\n") for name, data in contents().items()},
        {unicodedata.normalize("NFD", name).upper(): data for name, data in contents().items()},
        {f"Acme/{name}": data for name, data in contents().items()} | {"__MACOSX/Acme/._users.json": b"\0"},
    ],
    ids=["bom", "utf-16", "crlf", "case and accents", "zipped again on a Mac"],
)
def test_saved_another_way_it_reads_the_same(tmp_path, expected, pack, files):
    (tmp_path / "other").mkdir()
    assert read_export(pack(tmp_path / "other", files)) == expected


def test_utf8_names_without_the_flag(tmp_path, expected):
    path = zipped(tmp_path, {name.replace("é", "@@"): data for name, data in contents().items()})
    path.write_bytes(path.read_bytes().replace(b"caf@@", "café".encode()))
    assert read_export(path) == expected


def test_one_channels_folder(tmp_path, expected):
    assert read_export(tmp_path / "reference/café") == expected[:1]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b'[{"ts": "1.0"', "not valid JSON.*line 1"),
        (b"[" * 100_000, "not valid JSON"),
        ('["é"]'.encode("cp1252"), "not valid JSON.*utf-8"),
        (b"{}", "JSON list"),
        (b'[{"ts": "1.0"}, {"text": "x"}]', "Entry 2 .*no 'ts'"),
        (b'[{"ts": "Monday"}]', "Entry 1 .*Monday"),
    ],
    ids=["cut short", "nested", "encoding", "object", "no ts", "bad ts"],
)
def test_a_broken_file_is_named(tmp_path, data, complaint):
    with pytest.raises(UserError, match=complaint) as caught:
        read_export(zipped(tmp_path, contents() | {DAY: data}))
    assert DAY in str(caught.value)


def test_what_is_no_export_is_refused(tmp_path):
    folder(tmp_path, {"notes.zip": b"not a zip"})
    for name, complaint in {
        "": "not a Slack export",
        "notes.zip": "ZIP",
        "absent.zip": "Cannot read",
    }.items():
        with pytest.raises(UserError, match=complaint):
            read_export(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_FILE_BYTES", 100), ("MAX_TOTAL_BYTES", 400), ("MAX_FILES", 3)]
)
def test_limits_are_checked_before_anything_is_read(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(export, limit, value)
    with pytest.raises(UserError, match="shorter date range"):
        read_export(zipped(tmp_path, contents() | {"users.json": b"broken"}))


def test_reading_an_export_loads_no_slack_library():
    code = f"import sys, {export.__name__}; print({{'slack_bolt', 'slack_sdk'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
