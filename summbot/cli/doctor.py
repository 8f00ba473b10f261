"""`summbot doctor`: whether the bot can run. It takes no lock and changes no data, so one may be running."""

import asyncio
import inspect
import logging
import os
import shutil
import stat
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel, SecretStr

from summbot.chat import UserError
from summbot.cli.fetch import prepare_models
from summbot.cli.logs import printable
from summbot.cli.settings import load_settings, read_file, require_platform
from summbot.cli.worker import check_broker, check_workers
from summbot.config import Settings
from summbot.models.endpoint import Endpoint
from summbot.platforms.doubt import Doubt
from summbot.platforms.matrix import checks as matrix
from summbot.platforms.slack import checks as slack

Check = Callable[[], str | Awaitable[str]]  # Says what is well, or raises `UserError` or `Doubt`.

LEAST_FREE_BYTES = 500 * 10**6
PATIENCE_SECONDS = 30


def examine(config: Path | None) -> bool:
    """Prints a line for each check, and tells whether all passed."""
    logging.getLogger("summbot").setLevel(logging.ERROR)  # The warnings would repeat the findings.
    try:
        settings = load_settings(config)
    except UserError as error:
        _report("FAIL", "Config", error)
        return False
    passed = [all(_passes(*check) for check in chain.items()) for chain in _chains(settings, config)]
    return all(passed)


def _chains(settings: Settings, config: Path | None) -> Iterator[dict[str, Check]]:
    """In a chain, a check is tried only when those before it have passed."""
    yield {"Config": partial(_check_config, settings, config)}
    yield {"Disk": partial(_check_disk, settings.data_dir)}
    if settings.slack:
        yield {
            "Slack token": partial(slack.check_bot_token, settings.slack),
            "Slack scopes": partial(slack.check_scopes, settings.slack),
        }
        yield {"Slack events": partial(slack.check_events, settings.slack)}
    if settings.matrix:
        yield {
            "Matrix login": partial(matrix.check_login, settings.matrix, settings.data_dir / "matrix"),
            "Matrix keys": partial(matrix.check_keys, settings.matrix, settings.data_dir / "matrix"),
        }
    yield {"Models": partial(prepare_models, settings.model.name, settings.endpoint)}
    if settings.model.device != "cpu" and not settings.model.broker:
        yield {"GPU": _check_gpu}
    if settings.endpoint:
        yield {"Endpoint": Endpoint(settings.endpoint).check}
    if settings.model.broker:
        yield {
            "Broker": partial(check_broker, settings.model),
            "Workers": partial(check_workers, settings.model),
        }


def _passes(name: str, check: Check) -> bool:
    try:
        found = check()
        if inspect.isawaitable(found):
            found = asyncio.run(asyncio.wait_for(found, PATIENCE_SECONDS))
    except Doubt as doubt:
        _report("warn", name, doubt)
    except Exception as error:
        _report("FAIL", name, _remedy(error))
        return False
    else:
        _report("ok", name, found)
    return True


def _remedy(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"No answer came in {PATIENCE_SECONDS} s. Check the address and the network."
    if isinstance(error, OSError) and error.filename:
        return (
            f"Cannot use {error.filename}: {error.strerror}. Run this as the bot's user, or change data_dir."
        )
    # Its text may quote a token.
    return f"Stopped by an unexpected {type(error).__name__}. Look for stray characters in these settings."


def _report(verdict: str, name: str, finding: object) -> None:
    print(f"{verdict:<5} {name:<13} {printable(str(finding))}", flush=True)


def _check_config(settings: Settings, config: Path | None) -> str:
    require_platform(settings)
    if not config:
        return "from the environment alone"
    written = read_file(config)
    holds_secrets = any(
        isinstance(value, SecretStr) and key in written.get(name, ())
        for name, section in settings
        if isinstance(section, BaseModel)
        for key, value in section
    )
    if holds_secrets and config.stat().st_mode & stat.S_IROTH:
        raise Doubt(f"Every user can read the secrets in it. Run: chmod 600 {config}")
    return str(config)


def _check_gpu() -> str:
    from summbot.models.gpu import require_gpu  # torch takes seconds to import.

    require_gpu()
    return "torch finds one"


def _check_disk(data_dir: Path) -> str:
    nearest = next(folder for folder in (data_dir, *data_dir.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        raise UserError(f"Cannot write in {nearest}. Set data_dir to a folder of yours.")
    for path in data_dir.rglob("*"):
        if not os.access(path, os.R_OK | os.W_OK) and path.exists():  # SQLite's journals come and go.
            raise UserError(f"Cannot write {path}. Give {data_dir} to the bot's user with chown -R.")
    # Erasing rewrites a database through a temporary copy and the write-ahead log.
    needed = LEAST_FREE_BYTES + 2 * sum(path.stat().st_size for path in data_dir.glob("*.db"))
    free = shutil.disk_usage(nearest).free
    if free < needed:
        raise UserError(
            f"{data_dir} has {free // 10**6:,} MB free and needs {needed // 10**6:,}. "
            "Free some, move data_dir, or shorten retention."
        )
    return f"{data_dir}, {free / 10**9:,.1f} GB free"
