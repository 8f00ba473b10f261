"""Finished summaries, in diskcache. Whatever goes wrong here costs time and nothing else."""

import logging
import shutil
import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import diskcache
from diskcache.core import MODE_RAW
from prometheus_client import Counter

from summbot.store.changes import WHOLE_ROOM, Changes
from summbot.store.database import private_folder

log = logging.getLogger(__name__)
T = TypeVar("T")

LIFETIME = timedelta(days=14)
_LOOKUPS = Counter("summbot_cache_lookups", "Lookups in the cache of summaries.", ["result"])
_FAULTS = (sqlite3.Error, OSError, ValueError, TypeError, diskcache.Timeout)


class _StringsOnly(diskcache.Disk):  # type: ignore[misc]
    """diskcache would unpickle what it finds (CVE-2025-69872), and keep long values in files of their own."""

    def put(self, key: object) -> tuple[str, bool]:
        return _string(key), True

    def get(self, key: object, raw: bool) -> str:
        return _string(key)

    def store(self, value: object, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, MODE_RAW, None, _string(value)

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> str:
        return _string(value)


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("the cache holds only strings")
    return value


def _tag(room: str, topic: str) -> str:
    return f"{room}\n{topic}"


class Cache:
    def __init__(self, folder: Path, changes: Changes, lifetime: timedelta = LIFETIME) -> None:
        self._folder = folder
        self._changes = changes
        self._seconds = lifetime.total_seconds()
        self._lock = threading.Lock()
        self._cache: Any = None
        self.version = 0  # Rises with each entry.
        self._swept = 0  # So the first sweep also finishes whatever a crash interrupted.

    def _open(self) -> Any:
        private_folder(self._folder)
        (self._folder / diskcache.core.DBNAME).touch(0o600)
        return diskcache.Cache(
            self._folder,
            timeout=5,
            disk=_StringsOnly,
            tag_index=True,
            size_limit=2**28,
            sqlite_journal_mode="truncate",  # A write-ahead log would keep erased text.
            sqlite_secure_delete=1,
            sqlite_synchronous=0,
            sqlite_mmap_size=0,
        )

    def _use(self, action: Callable[[Any], T]) -> T | None:
        with self._lock:
            for _ in range(2):
                try:
                    if self._cache is None:
                        self._cache = self._open()
                    return action(self._cache)
                except _FAULTS as error:
                    log.warning("The summary cache failed (%s). Starting it afresh.", type(error).__name__)
                    self._cache = None
                    shutil.rmtree(self._folder, ignore_errors=True)
            return None

    def memo(self) -> "Memo":
        """Take it before reading the messages that it will be used for."""
        return Memo(self, self._changes.mark())

    def get(self, key: str) -> str | None:
        value: str | None = self._use(lambda cache: cache.get(key))
        _LOOKUPS.labels("miss" if value is None else "hit").inc()
        return value

    def put(self, key: str, value: str, room: str, topic: str, mark: int) -> None:
        _string(value)
        if self._changes.touched(mark, {(room, topic)}):
            return
        self._use(lambda cache: cache.set(key, value, expire=self._seconds, tag=_tag(room, topic)))
        with self._lock:
            self.version += 1
        if self._changes.touched(mark, {(room, topic)}):  # Its sweep may have come just before our write.
            self._use(lambda cache: cache.delete(key))

    def sweep(self) -> None:
        """Drop what was made from text that has since been edited or erased."""
        mark = self._changes.mark()
        if mark == self._swept:
            return
        stale = [(room, topic) for room, topic in self._changes.since(self._swept) if topic is not None]
        if any(topic == WHOLE_ROOM for _, topic in stale):  # Entries are not indexed by room.
            self._use(lambda cache: cache.clear())
        elif stale:
            self._use(lambda cache: [cache.evict(_tag(*key)) for key in stale])
        self._swept = mark

    def expire(self) -> None:
        self._use(lambda cache: cache.expire())

    def compact(self) -> None:
        def vacuum(_: object) -> None:
            with closing(sqlite3.connect(self._folder / diskcache.core.DBNAME)) as connection:
                connection.execute("VACUUM")

        self._use(vacuum)

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()


@dataclass(frozen=True, slots=True)
class Memo:
    """The cache, for one piece of work. It refuses a summary whose messages changed after `mark`."""

    cache: Cache
    mark: int

    def get(self, key: str) -> str | None:
        return self.cache.get(key)

    def put(self, key: str, value: str, room: str, topic: str) -> None:
        self.cache.put(key, value, room, topic, self.mark)
