"""The platform, run against the loopback server with an inbox that records."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from summbot.cards import Page, Section, Span
from summbot.chat import Deleted, Edited, Posted, RoomGone, RoomMoved, RoomSeen
from summbot.config import SlackSettings
from summbot.platforms.slack.platform import SlackPlatform

DAY = 86_400
RETENTION = timedelta(days=30)


class RecordingInbox:
    """Keeps history by the rules in `summbot.chat`: repeats are ignored and the latest edit wins."""

    def __init__(self):
        self.events, self.state, self.held_rooms, self.waiting = [], {}, {}, []
        self.open = asyncio.Event()
        self.open.set()
        self.failures = []
        self.entered = 0
        self._messages, self._edits, self._deleted = {}, {}, set()

    async def accept(self, events, state=None):
        self.entered += 1
        await self.open.wait()
        if self.failures:
            raise self.failures.pop()
        self.events += events
        self.state |= state or {}
        for event in events:
            match event:
                case RoomSeen(room):
                    self.held_rooms[room.id] = room
                case RoomGone(room):
                    self.held_rooms.pop(room, None)
                    self._messages.pop(room, None)
                case RoomMoved(room, to):
                    self.held_rooms[to] = replace(self.held_rooms.pop(room), id=to)
                    self._messages[to] = self._messages.pop(room, {})
                case Posted(message):
                    assert message.room in self.held_rooms
                    self._messages.setdefault(message.room, {}).setdefault(message.id, message)
                case Edited(message=id):
                    self._edits[id] = max(event, self._edits.get(id, event), key=lambda edit: edit.time)
                case Deleted(message=id):
                    self._deleted.add(id)

    def set_connected(self, connected):
        self.connected = connected

    async def recall(self, key):
        return self.state.get(key)

    async def rooms(self):
        return list(self.held_rooms.values())

    async def stored(self, room):
        texts = self.texts(room)
        return [replace(self._messages[room][id], text=text) for id, text in texts.items()]

    async def awaited(self):
        return self.waiting

    def texts(self, room):
        held = self._messages.get(room, {})
        return {id: self._edits.get(id, held[id]).text for id in held if id not in self._deleted}

    def of(self, *kinds):
        return [event for event in self.events if isinstance(event, kinds)]


def platform_for(slack, **settings):
    return SlackPlatform(SlackSettings(**slack.settings | settings), RETENTION)


@asynccontextmanager
async def running(slack, inbox, **settings):
    platform = platform_for(slack, **settings)
    task = asyncio.create_task(platform.run(inbox))
    try:
        if not slack.request_url:
            await slack.connected(20)
        yield platform
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        slack.drop_sockets()


def page(text="Ben shipped it", buttons=("caught_up", "mute")):
    return Page(text, (Section(((Span(text),),)),), buttons)
