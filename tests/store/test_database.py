import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, time
from pathlib import Path

import pytest

from summbot.bot.request import Request
from summbot.chat import UserError
from summbot.store import Store, database
from summbot.store.notes import View
from summbot.store.schema import MIGRATIONS


@pytest.fixture
def path(tmp_path):
    """A database that version 0.1.0 wrote."""
    return Path(shutil.copy(Path(__file__).parent / "schema-1.sqlite", tmp_path / "history-test.db"))


def test_the_first_releases_database_opens_whole(path):
    with closing(Store(path.parent, "test")) as store:
        notes = store.notes.latest(View("ops"), 100)
        assert len(notes) == 6
        assert notes[0].message.text == "The certificate expires on Saturday"
        assert all(note.topic for note in notes)
        assert store.db.rows("SELECT rowid FROM search WHERE search MATCH 'saturday'") == [(1,)]
        assert store.recall("token") == "s42"
        assert store.positions.get("ops", "ana").upto > datetime(2026, 3, 2, tzinfo=UTC)
        assert store.people.preferences("ana").follows == ("hiring",)
        assert store.people.preferences("ana").audience == "standard"
        assert store.people.muted("ana") == {"ops"}
        assert [plan.at for plan in store.people.schedules("ana")] == [time(9)]
        assert Request.load(store.outbox.last_card("ana").request).stretches[0].room == "ops"


def test_a_migration_runs_once_and_wholly_or_not_at_all(path, monkeypatch):
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, "CREATE TABLE extra (a); SELECT nonsense"])
    with pytest.raises(UserError):
        Store(path.parent, "test")
    monkeypatch.setattr(database, "MIGRATIONS", [*MIGRATIONS, "CREATE TABLE extra (a)"])
    for _ in range(2):
        with closing(Store(path.parent, "test")) as store:
            assert store.db.rows("SELECT * FROM extra") == []


def set_pragma(path, pragma):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA {pragma}")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: set_pragma(path, "user_version = 999"), "newer summbot"),
        (lambda path: set_pragma(path, "application_id = 1"), "not a summbot database"),
        (lambda path: path.write_bytes(b"garbage" * 999), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:30_000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-40_960] + b"\xff" * 40_960), "damaged"),
    ],
)
def test_a_database_that_is_refused_stays_untouched(path, spoil, reason):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(UserError, match=reason):
        Store(path.parent, "test")
    assert path.read_bytes() == before
