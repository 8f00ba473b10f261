"""`summbot run`: the bot, on every platform that the settings name."""

import asyncio
import logging
import os
import traceback
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path

from summbot.bot import serve
from summbot.cards import Platform
from summbot.chat import UserError
from summbot.cli.logs import choose_log_format
from summbot.cli.monitor import Monitor
from summbot.cli.settings import load_settings, require_platform
from summbot.cli.stopping import exit_now, exit_on_signals
from summbot.cli.trimming import keep_trimming
from summbot.cli.wiring import load_pipeline
from summbot.cli.worker import remote_writer
from summbot.config import Settings
from summbot.models.seq2seq import load_seq2seq
from summbot.platforms.matrix.platform import MatrixPlatform
from summbot.platforms.slack.platform import SlackPlatform

log = logging.getLogger(__name__)


def run_bot(config: Path | None) -> None:
    settings = load_settings(config)
    choose_log_format(settings.log_format)
    exit_now(_outcome(settings))


def _run(settings: Settings) -> None:
    require_platform(settings)
    keep_trimming()
    monitor = Monitor()
    if settings.monitor.enabled:
        monitor.listen(settings.monitor.listen)
    log.info("Loading the models.", extra={"event": "loading"})
    model = settings.model
    local = partial(load_seq2seq, device=model.device)
    load_writer = (lambda *_, **__: remote_writer(model)) if model.broker else local
    pipeline, notices = load_pipeline(
        model.name, threads=model.threads, load_writer=load_writer, endpoint=settings.endpoint
    )
    os.umask(0o077)  # Whatever is written from here on may hold messages or keys.

    async def start() -> None:
        platforms = _platforms(settings)
        names = " and ".join(platform.name.title() for platform in platforms)
        log.info("Starting on %s.", names, extra={"event": "starting"})
        await serve(settings, platforms, pipeline, notices, on_start=monitor.watch)

    asyncio.run(_until_signalled(start()))


def _platforms(settings: Settings) -> list[Platform]:
    platforms: list[Platform] = []
    if settings.slack:
        platforms.append(SlackPlatform(settings.slack, settings.retention))
    if settings.matrix:
        platforms.append(MatrixPlatform(settings.matrix, settings.data_dir / "matrix", settings.retention))
    return platforms


def _outcome(settings: Settings) -> int:
    try:
        _run(settings)
    except UserError as error:
        log.error("%s", error, extra={"event": "stopped", "status": 2})
        return 2
    except Exception as error:  # Its own text may quote a message.
        frames = traceback.extract_tb(error.__traceback__)
        trail = " > ".join(f"{'/'.join(Path(each.filename).parts[-2:])}:{each.lineno}" for each in frames)
        name = type(error).__name__
        log.error("Stopped by an unexpected %s at %s.", name, trail, extra={"event": "stopped", "status": 1})
        return 1
    log.info("Stopped.", extra={"event": "stopped", "status": 0})
    return 0


async def _until_signalled(bot: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(bot)
    exit_on_signals(lambda: task.get_loop().call_soon_threadsafe(task.cancel))
    with suppress(asyncio.CancelledError):
        await task
