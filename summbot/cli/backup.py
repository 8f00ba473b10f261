"""`summbot backup` and `summbot restore`. A backup is a ZIP of the databases and the Matrix secrets."""

import os
import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from summbot.chat import UserError
from summbot.cli.settings import load_settings
from summbot.config import Settings
from summbot.platforms.matrix import restored as keys
from summbot.store import Store, history_in, platforms_in
from summbot.store import restored as histories
from summbot.store.database import claim, is_corruption

MANIFEST = "summbot-backup.json"
_MAX_MANIFEST_BYTES = 100_000
_KEY_STORES, _SECRETS = "matrix/keys-*.db", "matrix/*.json"
# Histories first. Keys that are newer than the sync token do no harm, but older ones lose messages.
_SAVED = ("history-*.db", _KEY_STORES, _SECRETS)
_SAFE_NAME = re.compile(r"history-\w+\.db|matrix/(keys-[\w%.~-]+\.db|[\w-]+\.json)")
_REPLACED = ("matrix", "summaries-*", "history-*.db", "history-*.db-wal", "history-*.db-shm")
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)


class Manifest(BaseModel):
    format: Literal[1] = 1
    made: AwareDatetime
    matrix_user: str | None
    files: list[str]


def back_up(file: Path, config: Path | None) -> None:
    settings = load_settings(config)
    data_dir, made = settings.data_dir, datetime.now(UTC)
    with _private_work(f"Cannot back up to {file}"):
        if not platforms_in(data_dir):
            raise UserError(f"{data_dir} holds no history. Check data_dir.")
        if os.path.lexists(file):
            raise UserError(f"{file} exists. Give the name of a new file.")
        names = [path.relative_to(data_dir).as_posix() for path in _found(data_dir, _SAVED)]
        names = list(filter(_SAFE_NAME.fullmatch, names))
        manifest = Manifest(made=made, matrix_user=_matrix_user(settings), files=names)
        with tempfile.TemporaryDirectory(prefix=".summbot-", dir=file.parent) as scratch:
            draft, copy = Path(scratch, "draft"), Path(scratch, "copy")
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(MANIFEST, manifest.model_dump_json())
                for name in names:
                    (_snapshot if name.endswith(".db") else shutil.copyfile)(data_dir / name, copy)
                    archive.write(copy, name)
                    copy.unlink()
            _move_durably(draft, file)
    print(f"Backed up to {file}. It holds messages and keys, unencrypted: keep it private.")


def restore_from(file: Path, config: Path | None, *, replace: bool) -> None:
    settings = load_settings(config)
    data_dir = settings.data_dir
    with _private_work(f"Cannot restore {file}"), claim(data_dir), _scratch(data_dir) as staged:
        manifest = _unpack(file, staged)
        if len({manifest.matrix_user, _matrix_user(settings)} - {None}) > 1:
            raise UserError(f"{file} is of another bot, {manifest.matrix_user}. Check matrix.user_id.")
        present = _found(data_dir, _REPLACED)
        if present and not replace:
            raise UserError(f"{data_dir} already holds a bot's data. Add --replace to move that aside.")
        platforms = {*platforms_in(staged), *platforms_in(data_dir)}  # One may be newer than the backup.
        carried = [_ready(staged, data_dir, each, manifest) for each in sorted(platforms)]
        _ready_keys(staged, data_dir)
        if present:
            aside = Path(tempfile.mkdtemp(prefix=f"replaced-{datetime.now(UTC):%Y%m%d}-", dir=data_dir))
            print(f"Moving the present data to {aside}. Nothing erases it: delete it once the bot works.")
            for path in _found(data_dir, _REPLACED):  # Reading a history may have made its side files.
                path.rename(aside / path.name)
        for path in reversed(_found(staged, _SAVED)):
            _move_durably(path, data_dir / path.relative_to(staged))
    print(f"Restored the backup of {manifest.made:%Y-%m-%d %H:%M} UTC.")
    if any(carried):
        print("Erasures, `off` and `mute` that the replaced data knew of still hold.")
        print("If the bot had started afresh there, those from before that start may have been undone.")
    if not all(carried):
        print("If anything was erased since then, run summbot forget for it again, before summbot run.")
        print("Tell people that a later `forget me`, `off` or `mute` may have been undone.")


def _matrix_user(settings: Settings) -> str | None:
    return settings.matrix.user_id if settings.matrix else None


def _found(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


@contextmanager
def _private_work(failure: str) -> Iterator[None]:
    usual = os.umask(0o077)
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{failure}: {cause}. Check the paths, their owner and the free space.") from None
    finally:
        os.umask(usual)


@contextmanager
def _scratch(data_dir: Path) -> Iterator[Path]:
    """Under a fixed name, so that the next restore clears what a killed one has left."""
    folder = data_dir / "restoring"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _snapshot(database: Path, copy: Path) -> None:
    """Of one moment, whoever is writing, and without the free pages."""
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("VACUUM INTO ?", [str(copy.resolve())])
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            raise UserError(f"{database} is damaged. Restore an earlier backup, or move it away.") from None
        raise


def _move_durably(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        os.fsync(file.fileno())
    target.parent.mkdir(exist_ok=True)
    source.rename(target)


def _unpack(file: Path, folder: Path) -> Manifest:
    """Every file's checksum is tested on the way."""
    try:
        with zipfile.ZipFile(file) as archive, archive.open(MANIFEST) as listing:
            manifest = Manifest.model_validate_json(listing.read(_MAX_MANIFEST_BYTES))
            if not all(map(_SAFE_NAME.fullmatch, manifest.files)):
                raise ValueError
            size = sum(archive.getinfo(name).file_size for name in manifest.files)
            if size > shutil.disk_usage(folder).free:
                raise UserError(f"{file} needs {size / 1e6:,.0f} MB in data_dir. Make room for it.")
            archive.extractall(folder, manifest.files)
        if not platforms_in(folder):
            raise ValueError
    except _UNREADABLE:
        raise UserError(
            f"{file} is damaged, is not a summbot backup, or is from a newer summbot. Nothing was changed."
        ) from None
    return manifest


def _ready(staged: Path, data_dir: Path, platform: str, manifest: Manifest) -> bool:
    """Check one restored history and prepare it. Whether later opt-outs could be carried over to it."""
    try:
        store = Store(staged, platform)
    except UserError as error:
        raise UserError(f"The backup cannot be used, and nothing was changed. {error}") from None
    with closing(store):
        histories.mark_restored(store)
        if chosen := histories.opt_outs_in(history_in(data_dir, platform)):
            histories.carry_over(store, chosen, manifest.made)
    return chosen is not None


def _ready_keys(staged: Path, data_dir: Path) -> None:
    """What is present stays, where the backup lacks it or holds nothing more."""
    for present in _found(data_dir, (_KEY_STORES, _SECRETS)):
        saved = staged / present.relative_to(data_dir)
        saved.parent.mkdir(exist_ok=True)
        if present.match(_SECRETS):
            if not saved.exists():
                shutil.copyfile(present, saved)
        elif keys.has_all_of(present, saved if saved.exists() else present):
            saved.unlink(missing_ok=True)
            _snapshot(present, saved)
    for saved in staged.glob(_KEY_STORES):
        keys.mark_restored(saved)
