"""Replacing data with a backup from before one of its platforms was set up."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from summbot.cli.backup import back_up, restore_from
from summbot.platforms.matrix.crypto import Crypto, key_store
from summbot.store import Store
from summbot.store.people import Preferences


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUMMBOT_DATA_DIR", str(data := tmp_path / "data"))
    data.mkdir()
    Store(data, "slack").close()
    back_up(tmp_path / "saved.zip", None)
    return data


def test_its_opt_outs_are_kept(data):
    with closing(Store(data, "matrix")) as store:
        store.people.prefer("ana", Preferences(off=True))
        store.eraser.person("ben", datetime.now(UTC))
    restore_from(data.with_name("saved.zip"), None, replace=True)
    with closing(Store(data, "matrix")) as store:
        assert store.people.preferences("ana").off
        assert store.db.rows("SELECT id FROM forgotten") == [("ben",)]


def test_its_login_and_sound_keys_are_kept(data):
    (folder := data / "matrix").mkdir()
    Crypto(None, "@bot:localhost", "SOUND", folder).close()
    key_store(folder, "DAMAGED").write_text("garbage" * 999)
    (folder / "login.json").write_text("{}")
    restore_from(data.with_name("saved.zip"), None, replace=True)
    assert sorted(path.name for path in folder.glob("*")) == ["keys-SOUND.db", "login.json"]
