"""From a return signal to the card, through the real Slack and Matrix adapters, with 500 messages unread.

Slack is the tests' loopback server, and its small share stays in the figures. Matrix is Synapse: the
clock starts when a sync brings the signal, and stops for every other request. Its cards are encrypted.
"""

import asyncio
import statistics
import tempfile
import threading
import time
from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from benchmarks import workspace
from benchmarks.common import BACKLOG, default_models, logs, until
from summbot.bot import serve
from summbot.config import Settings
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.interfaces import NoMemo
from summbot.digest.pipeline import Pipeline
from summbot.platforms.matrix.platform import MatrixPlatform
from summbot.platforms.matrix.server import Server
from summbot.platforms.slack.markup import escape
from summbot.platforms.slack.platform import SlackPlatform
from summbot.store import Store
from summbot.store.positions import Position
from tests.matrix.homeserver import PASSWORD, Homeserver, User
from tests.slack.server import SlackServer

READERS, RETURNS = 10, 40


class Slack:
    async def open(self, stack, folder, said) -> dict:
        self.server = server = await stack.enter_async_context(SlackServer(minute=0.1))
        self._people = {name: server.add_user(name) for name in {each.author.name for each in said}}
        self.readers = [server.add_user(f"Reader{number}") for number in range(READERS)]
        self.room = server.add_channel("ubuntu", [*self._people.values(), *self.readers])
        self._posted, answer = [], server._answer

        def noting(method, *rest):
            self._posted += [time.perf_counter()] * (method == "chat.postMessage")
            return answer(method, *rest)

        server._answer = noting
        return {"slack": server.settings}

    def platform(self, settings):
        return SlackPlatform(settings.slack, settings.retention)

    async def talk(self, said) -> None:
        await self.server.connected()
        for message in said:
            self._last = self.server.post(self.room, self._people[message.author.name], escape(message.text))
            await asyncio.sleep(0.002)

    async def come_back(self, reader: str) -> float:
        self._posted, start = [], time.perf_counter()
        self.server.react(self.room, self._last, reader)
        await until(lambda: self._posted)
        return self._posted[0] - start


class Matrix:
    async def open(self, stack, folder, said) -> dict:
        homeserver = Homeserver(Path(tempfile.mkdtemp(dir=folder))).start()
        stack.callback(homeserver.stop)

        async def register(name, **options):
            user = await User.register(homeserver, "user", **options)
            stack.push_async_callback(user.close)
            await user.rename(name)
            return user

        bot, host = await register("Summbot"), await register("Host")
        self._people = {name: await register(name) for name in {each.author.name for each in said}}
        readers = [await register(f"Reader{number}", keys=True) for number in range(READERS)]
        self.readers = {reader.id: reader for reader in readers}
        self.room = await host.create_room("ubuntu", *self._people.values(), *readers)
        self._bot, self._host, self._calls, call = bot, host, [], Server.call

        async def noting(server, method, path, body, query):
            start, answer = time.perf_counter(), {}
            try:
                answer = await call(server, method, path, body, query)
                return answer
            finally:
                self._calls.append((start, time.perf_counter(), path, answer))

        stack.enter_context(patch.object(Server, "call", noting))
        return {"matrix": {"homeserver": homeserver.url, "user_id": bot.id, "password": PASSWORD}}

    def platform(self, settings):
        return MatrixPlatform(settings.matrix, settings.data_dir / "matrix", settings.retention)

    async def talk(self, said) -> None:
        await self._host.invite(self.room, self._bot.id)
        await self._host.wait_for_member(self.room, self._bot.id)
        for message in said:
            await self._people[message.author.name].say(self.room, message.text)

    async def come_back(self, reader: str) -> float:
        self._calls = calls = []
        await self.readers[reader].typing(self.room)
        await until(lambda: any("send" in path for _, _, path, _ in calls))
        await self.readers[reader].typing(self.room, on=False)
        clock = next(end for _, end, path, sync in calls if path == ("sync",) and reader in _typing(sync))
        sent, ours = next(start for start, _, path, _ in calls if "send" in path), 0.0
        for start, end in sorted(call[:2] for call in calls if call[2] != ("sync",) and call[0] <= sent):
            ours += max(0, start - clock)
            clock = max(clock, end)
        return ours


def _typing(sync: dict) -> list[str]:
    rooms = sync.get("rooms", {}).get("join", {}).values()
    events = [event for room in rooms for event in room.get("ephemeral", {}).get("events", [])]
    return [person for event in events for person in event["content"].get("user_ids", [])]


@contextmanager
def busy(pipeline: Pipeline, excerpts: list[Excerpt]):
    """The model writes for another room without a pause, as it does when preparing summaries."""
    stop = threading.Event()

    def write() -> None:
        while not stop.is_set():
            pipeline.summarize(excerpts[:4], NoMemo())
            excerpts[:] = excerpts[4:] + excerpts[:4]

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Trial:
    def __init__(self, chat, store: Store) -> None:
        self._chat, self._store, self._left = chat, store, datetime.now(UTC)

    async def card(self, number: int = 0) -> float:
        """Seconds to the first card of a reader who has missed everything. Waits for its last update."""
        chat, reader = self._chat, list(self._chat.readers)[number % READERS]
        self._store.positions.save(Position(chat.room, reader, self._left, self._left - timedelta(days=1)))
        seconds = await chat.come_back(reader)
        await until(lambda: not self._store.db.row("SELECT 1 FROM outbox WHERE stage != 'done'"))
        return seconds

    async def ready(self, label: str) -> None:
        times = [1000 * await self.card(number) for number in range(RETURNS)]
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"  {label}: median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms of {RETURNS}")

    async def cold(self, label: str) -> None:
        self._store.cache._use(lambda cache: cache.clear())
        start = time.perf_counter()
        first = await self.card()
        print(f"  {label}: first card {1000 * first:.0f} ms, last update {time.perf_counter() - start:.1f} s")


async def measure(chat, folder: Path, pipeline: Pipeline, said, elsewhere: list[Excerpt]) -> None:
    async with AsyncExitStack() as stack:
        # Real returns are rarely seconds apart, so none may use the reading of the one before.
        stack.enter_context(patch("summbot.bot.readings._KEPT", 0))
        triggers = {"cooldown": "0", "daily_cap": 1000}
        settings = Settings(data_dir=folder, triggers=triggers, **await chat.open(stack, folder, said))
        store = Store(settings.data_dir, (platform := chat.platform(settings)).name)
        bot = asyncio.create_task(serve(settings, [platform], pipeline))
        stack.push_async_callback(asyncio.wait, [bot])
        stack.callback(bot.cancel)
        trial = Trial(chat, store)
        await chat.talk(said)
        await until(lambda: store.db.value("SELECT count(reader) FROM notes") == len(said))
        print(f"{platform.name}, {store.db.value('SELECT count(DISTINCT topic) FROM notes')} topics")
        await trial.cold("Nothing written")
        store.db.run("UPDATE notes SET reader = NULL, topic = NULL")
        await trial.cold("Nothing written or linked")
        for large in (False, True):
            if large:
                await asyncio.to_thread(workspace.fill, store, chat.room, list(chat.readers))
            stored = f"{store.db.value('SELECT count(*) FROM messages'):,} stored"
            await trial.ready(f"Ready, {stored}")
            with busy(pipeline, elsewhere):
                await trial.ready(f"Ready, {stored}, model busy")


def main(data: Path) -> None:
    pipeline, (here, there, *_) = Pipeline(default_models()), logs(data)
    elsewhere = [Excerpt(group) for group in conversations(pipeline.link(there.messages[:BACKLOG], []))]
    said = [message for message in here.messages if message.text.strip()][:BACKLOG]
    for chat in (Slack(), Matrix()):
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(chat, Path(folder), pipeline, said, elsewhere))
