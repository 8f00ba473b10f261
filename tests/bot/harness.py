"""The real bot and store, between a platform that lives in memory and a clock that moves when told."""

import asyncio
import itertools
import threading
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from summbot.bot import serve
from summbot.cards import Destination, Page
from summbot.chat import Command, Message, Person, Posted, Pressed, Read, Room, RoomSeen
from summbot.config import Settings
from summbot.digest.pipeline import Pipeline

START = datetime(2026, 3, 2, 9, tzinfo=UTC)  # A Monday.
TALK = [
    ("ben", "The wildcard certificate for the staging gateway expires on Friday"),
    ("cy", "I will renew the staging certificate this afternoon"),
    ("ben", "We decided to automate the certificate renewal from now on"),
    ("cy", "The hiring committee meets two backend candidates on Thursday"),
    ("ben", "Both backend candidates passed the hiring exercise"),
    ("cy", "Then the hiring committee makes one offer next week"),
]


def text_of(page):
    return "\n".join("".join(span.text for span in line) for part in page.sections for line in part.lines)


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@dataclass
class Sent:
    to: Destination
    versions: list[Page]
    handle: str

    @property
    def text(self):
        return text_of(self.versions[-1])


class Memory:
    name = "memory"
    command = "/summarize"
    greets = False

    def __init__(self):
        self.members = defaultdict(set)
        self.zones = {}
        self.sent = {}
        self.room_for_lines = 1000
        self.inbox = None

    async def run(self, inbox):
        self.inbox = inbox
        await asyncio.Event().wait()

    async def me(self):
        return Person("bot", "summbot", is_bot=True)

    async def person(self, person):
        return Person(person, person.title(), self.zones.get(person))

    async def may_read(self, room, person):
        return person in self.members[room]

    def fits(self, page):
        return sum(len(section.lines) for section in page.sections) <= self.room_for_lines

    async def send(self, to, page, key, *, again=False):
        assert self.fits(page)
        if not (again and key in self.sent):  # Like Slack, which repeats a post unless told to look first.
            key = key if key not in self.sent else f"{key} twice"
            self.sent[key] = Sent(to, [page], key)
        return key

    async def update(self, handle, page):
        assert self.fits(page)
        self.sent[handle].versions.append(page)


class Writer(Pipeline):
    """Stands in for a model: slow when `gate` is closed, and it marks what it writes."""

    def __init__(self):
        super().__init__()
        self.gate = threading.Event()
        self.gate.set()
        self.calls = []
        self.fails_on = None

    def summarize(self, excerpts, memo, *, write=True):
        topics = []
        for excerpt, topic in zip(excerpts, super().summarize(excerpts, memo), strict=True):
            said = " / ".join(note.message.text for note in excerpt.notes)
            if topic.lines and write and not memo.get(said):
                self.calls.append(said)
                self.gate.wait()
                if self.fails_on and self.fails_on in said:
                    raise RuntimeError(said)
                memo.put(said, said, excerpt.new[0].message.room, excerpt.new[0].topic)
            elif topic.lines and not memo.get(said):
                topics.append(replace(topic, status="pending"))
                continue
            lines = tuple(
                replace(line, text=f"Written from {said}", kind="summary") for line in topic.lines[:1]
            )
            topics.append(replace(topic, lines=lines, details=lines))
        return topics


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class World:
    def __init__(self, folder, pipeline=None, notices=(), platform=None, **settings):
        settings["triggers"] = {"min_unread": 5, "min_away": "30m"} | settings.get("triggers", {})
        self.settings = Settings(data_dir=folder, **settings)
        self.pipeline = pipeline or Pipeline()
        self.notices = notices
        self.platform = platform or Memory()
        self.now = START
        self._ids = itertools.count()
        self._seen = 0

    @property
    def bot(self):
        return self.platform.inbox

    @property
    def store(self):
        return self.bot.context.store

    async def start(self):
        self.platform.inbox = None
        self.task = asyncio.create_task(
            serve(self.settings, [self.platform], self.pipeline, self.notices, clock=lambda: self.now)
        )
        await until(lambda: self.bot or self.task.done())
        if self.task.done():
            await self.task

    async def stop(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task

    def wait(self, **duration):
        self.now += timedelta(**duration)
        return self.now

    async def feed(self, *events):
        await self.bot.accept(events)

    async def room(self, name, members=("ana", "ben", "cy"), **traits):
        self.platform.members[name] |= set(members)
        await self.feed(RoomSeen(Room(name, name, **traits)))

    def message(self, room, author, text, **extra):
        person = Person(author, author.title(), is_bot=author.endswith("bot"))
        return Message(f"m{next(self._ids)}", room, person, text, self.wait(seconds=1), **extra)

    async def say(self, room, author, text, **extra):
        message = self.message(room, author, text, **extra)
        await self.feed(Posted(message))
        return message

    async def talk(self, room, lines=TALK):
        messages = [self.message(room, author, text) for author, text in lines]
        await self.feed(*map(Posted, messages))
        return messages

    async def read(self, room, person="ana"):
        await self.feed(Read(room, person, self.now, self.wait(seconds=1)))

    async def miss(self, *rooms, lines=TALK):
        """Ana reads, leaves for an hour, and the others talk."""
        for room in rooms:
            await self.read(room)
        for room in rooms:
            await self.talk(room, lines)
        self.wait(hours=1)

    def command(self, text, room=None, person="ana", **extra):
        return Command(f"c{next(self._ids)}", person, text, self.wait(seconds=3), room, **extra)

    async def ask(self, text, room=None, person="ana", **extra):
        await self.feed(self.command(text, room, person, **extra))
        (reply,) = await self.news()
        return reply

    async def press(self, card, button, person="ana"):
        await self.feed(Pressed(f"p{next(self._ids)}", person, card.handle, button, self.wait(seconds=1)))
        return await self.news()

    async def linked(self):
        await until(lambda: not self.store.notes.rooms_to_read())

    async def news(self):
        """What has been sent since the last look, once nothing more is due."""
        await self.bot.send_digests()
        await until(
            lambda: not any(self.store.outbox.due(stage, self.now, 1) for stage in ("send", "update"))
        )
        sent = list(self.platform.sent.values())
        fresh, self._seen = sent[self._seen :], len(sent)
        return fresh


@asynccontextmanager
async def running(folder, **options):
    world = World(folder, **options)
    await world.start()
    try:
        yield world
    finally:
        if isinstance(world.pipeline, Writer):
            world.pipeline.gate.set()
        await world.stop()
