"""`summbot demo`: a bundled room, played through the real bot, with the terminal as the platform."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rich.console import Console

from summbot.bot import serve
from summbot.cards import Destination, Page
from summbot.chat import Active, Export, Inbox, Joined, Person, Posted, RoomSeen
from summbot.cli.render import print_page
from summbot.cli.wiring import load_pipeline
from summbot.config import Settings
from summbot.digest.pipeline import Pipeline
from summbot.platforms.files.formats import read_chat
from summbot.store import Store

ROOM_FILE = Path(__file__).with_name("demo.jsonl")
RETURNING = "Ana"
_PATIENCE_SECONDS = 600


class Terminal:
    """A platform with one room, whose last message was sent a few minutes ago."""

    name = "terminal"
    command = "/summarize"
    greets = False

    def __init__(self, export: Export) -> None:
        self._export = export
        self.sent: asyncio.Future[str] = asyncio.Future()  # The card's key.
        self.page = Page("", ())

    async def run(self, inbox: Inbox) -> None:
        room, messages, now = self._export.room, self._export.messages, datetime.now(UTC)
        times = [message.time for message in messages if message.time]
        shift = now - timedelta(minutes=5) - times[-1]
        people = {message.author.id for message in messages}
        await inbox.accept(
            [RoomSeen(room), *(Joined(room.id, each, now - timedelta(days=7)) for each in people)]
        )
        for message, time in zip(messages, times, strict=True):
            await inbox.accept([Posted(replace(message, time=time + shift))])
        await inbox.accept([Active(room.id, RETURNING, now)])

    async def me(self) -> Person:
        return Person("summbot", "summbot", is_bot=True)

    async def person(self, person: str) -> Person:
        return Person(person, person)

    async def may_read(self, room: str, person: str) -> bool:
        return any(message.author.id == person for message in self._export.messages)

    def fits(self, page: Page) -> bool:
        return True

    async def send(self, to: Destination, page: Page, key: str, *, again: bool = False) -> str:
        self.page = page
        self.sent.set_result(key)
        return key

    async def update(self, handle: str, page: Page) -> None:
        self.page = page


async def play(export: Export, pipeline: Pipeline, notices: Sequence[str] = ()) -> Page:
    """The returning member's card, once the bot has finished updating it."""
    terminal = Terminal(export)
    with tempfile.TemporaryDirectory() as folder:
        # Built without validation, so that the SUMMBOT_ variables of a real installation play no part.
        settings = Settings.model_construct(data_dir=Path(folder))
        async with asyncio.timeout(_PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
            bot = tasks.create_task(serve(settings, [terminal], pipeline, notices))
            key = await terminal.sent
            with closing(Store(settings.data_dir, terminal.name)) as store:
                while (entry := store.outbox.get(key)) and entry.stage != "done":  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
            bot.cancel()
    return terminal.page


def show_demo() -> None:
    [export] = read_chat(ROOM_FILE)
    progress = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    progress.print("Loading the models. The first time, they are downloaded and converted.")
    pipeline, notices = load_pipeline(answering=False)
    progress.print(f"Playing {len(export.messages)} messages through the bot, from {ROOM_FILE}")
    progress.print(f"{RETURNING} leaves #{export.room.name}, comes back hours later, and is sent this:\n")
    with progress.status("Summarising…"):
        page = asyncio.run(play(export, pipeline, notices))
    print_page(page, Console())
