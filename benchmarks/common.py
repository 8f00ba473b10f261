"""Real conversations, the default models, and a bot to feed them to."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from summbot.chat import Export, Message
from summbot.cli.wiring import load_models
from summbot.config import TriggerSettings
from summbot.digest.interfaces import Models, Writer
from summbot.platforms.files.formats import read_chat
from tests.bot.harness import running

BACKLOG = 500


def logs(data: Path) -> list[Export]:
    """The Ubuntu IRC development logs, latest first, without the one that was profiled on."""
    return [read_chat(path)[0] for path in sorted(data.glob("irc/dev/*.ascii.txt"))[:0:-1]]


def messages(data: Path) -> list[Message]:
    return [message for log in logs(data) for message in log.messages]


def default_models(threads: int = 0) -> Models:
    models, failures = load_models("flan-t5", threads=threads)
    if failures:
        raise failures[0]
    return models


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


async def until(condition: Callable[[], object], pause: float = 0.05) -> None:
    async with asyncio.timeout(300):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(pause)


@asynccontextmanager
async def memory_bot(pipeline, **triggers):
    """The real bot and store with the default triggers, on a platform that lives in memory."""
    defaults = TriggerSettings().model_dump(include={"min_unread", "min_away"})
    with tempfile.TemporaryDirectory() as folder:
        async with running(Path(folder), pipeline=pipeline, triggers=defaults | triggers) as world:
            yield world


def arriving(world, room: str, said: Sequence[Message]):
    """The messages as if sent to the room, two seconds apart."""
    for number, message in enumerate(said):
        yield replace(message, id=str(number), room=room, time=world.wait(seconds=2))


class Counting:
    """Counts what a writer is asked. What is asked does not depend on the answers, so `silent` gives none."""

    def __init__(self, writer: Writer, *, silent: bool = False) -> None:
        self.identity, self.follows_instructions = writer.identity, writer.follows_instructions
        self.knows, self._writer, self._silent = writer.knows, writer, silent
        self.calls = self.prompts = 0
        self.seconds = 0.0

    def generate(self, prompts, **options):
        self.calls += 1
        self.prompts += len(prompts)
        start = time.perf_counter()
        written = [[] for _ in prompts] if self._silent else self._writer.generate(prompts, **options)
        self.seconds += time.perf_counter() - start
        return written
