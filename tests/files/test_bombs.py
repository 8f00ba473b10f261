"""Small or hostile files that would take gigabytes or minutes, read under a cap on both."""

import json
import subprocess
import sys
import zipfile

import pytest

CAPPED = """
import resource, sys
from pathlib import Path
from summbot.chat import UserError
from summbot.platforms.files.formats import read_chat
resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20, -1))
resource.setrlimit(resource.RLIMIT_CPU, (15, -1))
try:
    print(len(read_chat(Path(sys.argv[1]))[0].messages), "messages")
except UserError as error:
    print(error)
"""


def read_capped(path):
    return subprocess.check_output([sys.executable, "-c", CAPPED, path], text=True)


@pytest.mark.parametrize("name", ["general/2026-03-02.json", "chat/export.json"])
def test_a_small_zip_of_countless_values_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, b"[" + b"{}," * 10_000_000 + b"{}]")
    assert "more than 5,000,000 JSON values" in read_capped(tmp_path / "bomb.zip")


def test_one_endless_line_is_refused(tmp_path):
    (tmp_path / "chat.jsonl").write_bytes(b'{"author": "kim", "text": "' + b"x" * 90_000_000 + b'"}\n')
    assert "line 1 is longer" in read_capped(tmp_path / "chat.jsonl")


def test_messages_of_unfinished_tags_are_read(tmp_path):
    content = {"msgtype": "m.text", "format": "org.matrix.custom.html", "formatted_body": "<a " * 21_000}
    event = {"sender": "@a:x", "type": "m.room.message", "origin_server_ts": 1, "content": content}
    events = [event | {"event_id": f"${number}"} for number in range(20)]
    (tmp_path / "chat.json").write_text(json.dumps({"messages": events}))
    assert read_capped(tmp_path / "chat.json") == "20 messages\n"
