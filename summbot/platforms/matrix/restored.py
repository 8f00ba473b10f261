"""Readies a key store that comes from a backup. `Crypto` does the rest, once it can reach the server."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nio.crypto import OlmAccount

RENEWED = "renewed"  # A table that a restored store has until all its channels are new: with whom they are.


def has_all_of(present: Path, saved: Path) -> bool:
    """Whether `present` is sound, is the same device's, and holds every message key that `saved` does."""
    try:
        (identity, keys), (saved_identity, saved_keys) = _contents(present), _contents(saved)
    except Exception:  # A missing or damaged file fails in SQLite or vodozemac, each in its own way.
        return False
    return identity == saved_identity and keys >= saved_keys


def mark_restored(store: Path) -> None:
    with closing(sqlite3.connect(store)) as db:
        db.executescript(f"DROP TABLE IF EXISTS {RENEWED}; CREATE TABLE {RENEWED} (person TEXT)")


def _contents(store: Path) -> tuple[str, set[str]]:
    with closing(sqlite3.connect(f"{store.resolve().as_uri()}?mode=ro", uri=True)) as db:
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        [(account,)] = db.execute("SELECT account FROM accounts")
        keys = {key for (key,) in db.execute("SELECT session_id FROM megolminboundsessions")}
    return OlmAccount.from_pickle(account).identity_keys["ed25519"], keys
