"""What every part of one platform's bot works with."""

import sqlite3
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from summbot.bot.record import Record
from summbot.bot.request import Request
from summbot.cards import Platform
from summbot.config import Settings
from summbot.store import Store
from summbot.store.outbox import Cause

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True)
class Context:
    settings: Settings
    platform: Platform
    store: Store
    now: Clock

    @property
    def record(self) -> Record:
        return Record(self.platform.name)

    def zone(self, person: str) -> ZoneInfo:
        return self.store.people.preferences(person).zone(self.settings.timezone)

    def owe(self, key: str, cause: Cause, request: Request, recipient: str | None = None) -> None:
        self.store.outbox.add(key, recipient or request.person, cause, request.dump(), self.now())


def describe(error: BaseException) -> str:
    """For the log: an error's own text may quote a message."""
    if isinstance(error, sqlite3.Error) and hasattr(error, "sqlite_errorname"):
        return str(error.sqlite_errorname)
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + (
        f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    )
