"""Matrix, as the bot sees it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from summbot.cards import Destination, Direct, Ephemeral, Home, Page, TryLater, Undeliverable
from summbot.chat import Inbox, Person
from summbot.config import MatrixSettings
from summbot.platforms.matrix.crypto import Crypto, KeysLost
from summbot.platforms.matrix.login import keys_lost, make_private, sign_in, signed_out
from summbot.platforms.matrix.render import fits, render
from summbot.platforms.matrix.rooms import RoomState
from summbot.platforms.matrix.sender import Sender
from summbot.platforms.matrix.server import Refused, Server, SignedOut
from summbot.platforms.matrix.signing import cross_sign
from summbot.platforms.matrix.sync import Follower
from summbot.platforms.matrix.translate import localpart, mapping, server_of

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
START_SECONDS = 10  # How long a call waits for the bot to catch up.
CHECKS_AT_ONCE = 8


class MatrixPlatform:
    name = "matrix"
    command = "!summarize"
    greets = True

    def __init__(self, settings: MatrixSettings, folder: Path, retention: timedelta) -> None:
        self._settings, self._folder, self._retention = settings, folder, retention
        self._rooms: dict[str, RoomState] = {}
        self._caught_up = asyncio.Event()
        self._checks = asyncio.Semaphore(CHECKS_AT_ONCE)

    async def run(self, inbox: Inbox) -> None:
        async with AsyncExitStack() as stack:
            server, crypto = await self._persist(lambda: stack.enter_async_context(self._connection()))
            follower = Follower(server, crypto, self._settings, self._retention, inbox, self._rooms)
            await self._persist(follower.resume)
            self._server, self._sender = server, Sender(server, crypto, self._settings.user_id, self._rooms)
            stack.callback(self._caught_up.clear)
            log.info("Connected to Matrix as %s", self._settings.user_id)
            while True:
                await self._persist(lambda: follower.step(self._caught_up))

    async def me(self) -> Person:
        return Person(self._settings.user_id, (await self.person(self._settings.user_id)).name, is_bot=True)

    async def person(self, person: str) -> Person:
        names = (room.members[person] for room in self._rooms.values() if person in room.members)
        return Person(person, next(names, localpart(person)))

    async def may_read(self, room: str, person: str) -> bool:
        await _started(self._caught_up)  # Or a card could quote a message that was deleted meanwhile.
        if room not in self._rooms or person not in self._rooms[room].members:
            return False  # What a newcomer may read is unknown until a sync has told of their joining.
        try:
            async with self._checks:
                return person in mapping(await self._server.get("rooms", room, "joined_members"), "joined")
        except Refused:
            return False

    def fits(self, page: Page) -> bool:
        return fits(render(page, self._via))

    async def send(self, to: Destination, page: Page, key: str, *, again: bool = False) -> str | None:
        if isinstance(to, Home):
            raise Undeliverable("Matrix has no Home tab")
        await _started(self._caught_up)  # Until then, a chat opened just before a crash is unknown.
        if isinstance(to, Ephemeral):
            to = Direct(to.person, encrypted=to.room not in self._rooms or self._rooms[to.room].encrypted)
        return await self._sender.send(to, render(page, self._via), key, again)

    async def update(self, handle: str, page: Page) -> None:
        await _started(self._caught_up)
        await self._sender.update(handle, render(page, self._via))

    def _via(self, room: str) -> list[str]:
        return self._rooms[room].servers() if room in self._rooms else [server_of(self._settings.user_id)]

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[tuple[Server, Crypto | None]]:
        settings, folder = self._settings, self._folder
        make_private(folder)
        async with AsyncExitStack() as stack:
            server, crypto = Server(settings.homeserver), None
            stack.push_async_callback(server.close)
            device = await sign_in(server, settings, folder)
            if settings.encryption:
                try:
                    crypto = Crypto(server, settings.user_id, device, folder)
                    stack.callback(crypto.close)
                    await crypto.publish()
                except KeysLost:
                    raise keys_lost(settings, folder, device) from None
                await cross_sign(server, settings, folder, device)
            yield server, crypto

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        pause = FIRST_PAUSE
        while True:
            try:
                return await attempt()
            except SignedOut:
                raise signed_out(self._settings, self._folder) from None
            except (TryLater, Refused) as error:
                seconds = error.seconds if isinstance(error, TryLater) and error.seconds else pause
                log.warning("Matrix: %s. Trying again in %.1f s", error, seconds)
                await asyncio.sleep(seconds)
                pause = min(2 * pause, LONGEST_PAUSE)


async def _started(stage: asyncio.Event) -> None:
    try:
        async with asyncio.timeout(START_SECONDS):
            await stage.wait()
    except TimeoutError:
        raise TryLater("the bot is not connected to Matrix") from None
