"""How often the model is asked: on replays of real logs, with nobody away, and for many readers."""

import asyncio
import time
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.common import BACKLOG, Counting, arriving, default_models, logs, memory_bot, until
from summbot.chat import Posted, Read
from summbot.digest.pipeline import Pipeline
from summbot.platforms.files.formats import read_chat

ROOM = "room"
TICK = timedelta(seconds=20)
REPLAYED = 600


async def settle(world) -> None:
    """Until the bot has done all that is due at its clock's present time."""
    precompute, now = world.bot._precompute, world.now.timestamp()
    await until(lambda: not world.store.notes.rooms_to_read(), 0.001)
    precompute._wake.set()
    await until(
        lambda: not precompute._preparing and all(due > now for due, _ in precompute._due.values()), 0.001
    )


async def replay(models, said, *, away: bool) -> Counting:
    """At the log's own pace on a simulated clock. Without `away`, everybody reads along."""
    writer = Counting(models.writer, silent=True)
    async with memory_bot(Pipeline(replace(models, writer=writer))) as world:
        clock = SimpleNamespace(monotonic=lambda: world.now.timestamp())

        async def wait_until(moment) -> None:
            while world.bot._precompute._due and world.now + TICK < moment:
                world.now += TICK
                await settle(world)
            world.now = moment

        with patch("summbot.bot.precompute.time", clock):
            await world.room(ROOM)
            await world.read(ROOM)
            shift, people = world.wait(seconds=1) - said[0].time, {"ana"}
            for moment, group in groupby(said, lambda message: message.time + shift):
                await wait_until(moment)
                posts = [Posted(replace(message, room=ROOM, time=moment)) for message in group]
                people |= {post.message.author.id for post in posts}
                await world.feed(*posts, *(Read(ROOM, each, moment, moment) for each in people if not away))
                await settle(world)
            await wait_until(world.now + timedelta(hours=1))
    return writer


async def readers(models, said, count: int) -> str:
    """All come back at once, before anything has been prepared."""
    writer, people = Counting(models.writer), [f"reader-{number}" for number in range(count)]
    async with memory_bot(Pipeline(replace(models, writer=writer))) as world:
        await world.room(ROOM, people)
        await world.feed(*(Read(ROOM, person, world.now, world.now) for person in people))
        start = time.process_time()
        await world.feed(*map(Posted, arriving(world, ROOM, said)))
        await until(lambda: not world.store.notes.rooms_to_read())
        now = world.wait(hours=3)
        await world.feed(*(Read(ROOM, person, now, now) for person in people))
        await until(lambda: not any(world.store.outbox.due(stage, now, 1) for stage in ("send", "update")))
        assert len(world.platform.sent) == count
        return f"{writer.prompts} prompts, {time.process_time() - start:.1f} s of CPU"


async def measure(data: Path) -> None:
    models, busy = default_models(), logs(data)[0].messages
    for name in ("Ubuntu", "rust", "mediawiki"):
        said = busy if name == "Ubuntu" else read_chat(data / f"irc/other/{name}.0.ascii.txt")[0].messages
        said = said[:REPLAYED]
        writer, hours = await replay(models, said, away=True), (said[-1].time - said[0].time) / 3600
        print(
            f"{name}, {len(said)} messages in {hours.total_seconds():.0f} h, someone away: "
            f"{len(said) / writer.calls:.1f} messages a call, {len(said) / writer.prompts:.1f} a prompt"
        )
    print(f"Nobody away: {(await replay(models, busy[:200], away=False)).calls} calls")
    for count in (1, 100):
        print(f"{count} reading {BACKLOG} messages: {await readers(models, busy[:BACKLOG], count)}")


def main(data: Path) -> None:
    asyncio.run(measure(data))
