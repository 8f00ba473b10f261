import time

import pytest

from summbot.platforms.files.formats import read_chat


@pytest.fixture(autouse=True)
def local_zone(monkeypatch):
    """UTC, unless a test calls this with another zone."""

    def choose(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    choose("UTC")
    yield choose
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def read(tmp_path):
    """The messages of a file with this content."""

    def read(content, name="room.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [message for export in read_chat(tmp_path / name) for message in export.messages]

    return read
