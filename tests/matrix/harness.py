"""The platform, running against an inbox that records what it is given."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from summbot.cards import Page, Section, Span
from summbot.chat import Posted, RoomSeen
from summbot.config import MatrixSettings
from summbot.platforms.matrix.platform import MatrixPlatform
from tests.matrix.homeserver import PASSWORD, eventually


def page(text, **more):
    return Page(text, (Section(((Span(text),),)),), **more)


class Bot:
    def __init__(self, account, folder):
        self.account, self.id, self.folder = account, account.id, folder
        self.events, self.state, self.task = [], {}, None
        self.failing = False

    async def accept(self, events, state=None):
        if self.failing and events:
            raise OSError("disk full")
        self.events += events
        self.state |= state or {}

    def set_connected(self, connected):
        self.connected = connected

    async def recall(self, key):
        return self.state.get(key)

    def build(self, **changes):
        settings = {"homeserver": self.account.url, "user_id": self.id, "password": PASSWORD} | changes
        return MatrixPlatform(MatrixSettings(**settings), self.folder, timedelta(days=30))

    async def start(self, **changes):
        self.platform = self.build(**changes)
        self.task = asyncio.create_task(self.platform.run(self))
        await self.until(self.platform._caught_up.is_set)
        return self

    async def stop(self):
        if self.task and not self.task.done():
            self.task.cancel()
            with suppress(asyncio.CancelledError):
                await self.task

    async def until(self, probe):
        return await eventually(lambda: self.task.result() if self.task.done() else probe())

    def all(self, kind, **fields):
        found = (event for event in self.events if isinstance(event, kind))
        return [event for event in found if all(getattr(event, k) == v for k, v in fields.items())]

    async def first(self, kind, **fields):
        return (await self.until(lambda: self.all(kind, **fields)))[0]

    def texts(self):
        return [event.message.text for event in self.all(Posted)]

    async def hears(self, text):
        await self.until(lambda: text in self.texts())
        return self.all(Posted)[self.texts().index(text)]

    async def enter(self, host, room):
        before = len(self.all(RoomSeen))
        await host.invite(room, self.id)
        await self.until(lambda: any(seen.room.id == room for seen in self.all(RoomSeen)[before:]))
        return room

    def room_at(self, text):
        """The room's settings as they stood when this message was told."""
        told = self.events.index(self.all(Posted)[self.texts().index(text)])
        return [event.room for event in self.events[:told] if isinstance(event, RoomSeen)][-1]
