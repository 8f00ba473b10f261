"""`summbot run`: the bot, on every platform that the settings name."""

import asyncio
import logging
import os
import sys
import traceback
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path

from summbot.bot import serve
from summbot.cards import Platform
from summbot.chat import UserError
from summbot.cli.stopping import exit_now, exit_on_signals
from summbot.cli.trimming import keep_trimming
from summbot.cli.wiring import load_pipeline
from summbot.cli.worker import remote_writer
from summbot.config import Settings, load_settings
from summbot.models.seq2seq import load_seq2seq
from summbot.platforms.matrix.platform import MatrixPlatform
from summbot.platforms.slack.platform import SlackPlatform

log = logging.getLogger(__name__)


def run_bot(config: Path | None) -> None:
    settings = load_settings(config)
    if not (settings.slack or settings.matrix):
        raise UserError(
            "No platform is set up. Fill in `slack` or `matrix` as config.example.yaml shows, "
            "and pass that file with --config."
        )
    keep_trimming()
    log.info("Loading the models.")
    model = settings.model
    load_writer = (lambda *_, **__: remote_writer(model)) if model.broker else load_seq2seq
    pipeline, notices = load_pipeline(model.name, threads=model.threads, load_writer=load_writer)
    os.umask(0o077)  # Whatever is written from here on may hold messages or keys.

    async def start() -> None:
        platforms = _platforms(settings)
        log.info("Starting on %s.", " and ".join(platform.name.title() for platform in platforms))
        await serve(settings, platforms, pipeline, notices)

    exit_now(_outcome(start()))


def _platforms(settings: Settings) -> list[Platform]:
    platforms: list[Platform] = []
    if settings.slack:
        platforms.append(SlackPlatform(settings.slack, settings.retention))
    if settings.matrix:
        platforms.append(MatrixPlatform(settings.matrix, settings.data_dir / "matrix", settings.retention))
    return platforms


def _outcome(bot: Coroutine[None, None, None]) -> int:
    try:
        asyncio.run(_until_signalled(bot))
    except UserError as error:
        log.error("%s", error)
        return 2
    except Exception as error:
        traceback.print_tb(error.__traceback__, file=sys.stderr)  # The error's own text may quote a message.
        log.error("Stopped by an unexpected %s.", type(error).__name__)
        return 1
    log.info("Stopped.")
    return 0


async def _until_signalled(bot: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(bot)
    exit_on_signals(lambda: task.get_loop().call_soon_threadsafe(task.cancel))
    with suppress(asyncio.CancelledError):
        await task
