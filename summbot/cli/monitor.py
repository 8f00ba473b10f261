"""GET /health and /metrics. They have a thread of their own, to answer while the bot loads or is stuck."""

import asyncio
import logging
import socket
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from summbot.bot.bot import Bot
from summbot.chat import UserError
from summbot.config import MonitorSettings

log = logging.getLogger(__name__)
T = TypeVar("T")

DEFAULT_ADDRESS = MonitorSettings().listen
PATIENCE_SECONDS = 3


class Monitor:
    def __init__(self) -> None:
        self._bots: tuple[Bot, ...] = ()

    def watch(self, bot: Bot) -> None:
        """Call on the bot's event loop."""
        self._loop = asyncio.get_running_loop()
        self._bots += (bot,)

    def listen(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host.strip("[]"), int(port)), family=family)
        except OSError as error:
            problem = f"Cannot serve /health and /metrics on {address}: {error.strerror}."
            if address != DEFAULT_ADDRESS:
                raise UserError(f"{problem} Stop whatever uses it, or change monitor.listen.") from None
            log.warning("%s Going on without them. Give each bot its own monitor.listen.", problem)
            return
        serve = partial(web.run_app, sock=listener, handle_signals=False, print=None, access_log=None)
        threading.Thread(target=serve, args=[self.app()], name="summbot-monitor", daemon=True).start()
        bound = f"{host}:{listener.getsockname()[1]}"
        log.info("Serving /health and /metrics on %s", bound, extra={"event": "listening", "address": bound})

    def app(self) -> web.Application:
        app = web.Application()
        app.add_routes([web.get("/health", self._health), web.get("/metrics", self._metrics)])
        return app

    async def _health(self, _: web.Request) -> web.Response:
        found: dict[str, str]
        try:
            found = dict(await self._ask_each(Bot.condition))
        except TimeoutError:
            found = {bot.context.platform.name: "not responding" for bot in self._bots}
        states = set(found.values())
        status = "ok" if states == {"ok"} else "starting" if states <= {"ok", "connecting"} else "failing"
        return web.json_response(
            {"status": status, "platforms": found}, status=200 if status == "ok" else 503
        )

    async def _metrics(self, _: web.Request) -> web.Response:
        with suppress(TimeoutError, sqlite3.Error):  # The counters matter most just then.
            await self._ask_each(lambda bot: bot.context.record.levels(bot.context.store))
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _ask_each(self, question: Callable[[Bot], T]) -> dict[str, T]:
        """On the bots' own loop, so that an answer shows that it turns."""

        async def ask() -> dict[str, T]:
            return {bot.context.platform.name: question(bot) for bot in self._bots}

        if not self._bots:
            return {}
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(), self._loop))
