"""Messages stored, linked and embedded a second, and what a room's size does to the cost of one."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.common import arriving, default_models, memory_bot, messages, until
from summbot.chat import Joined, Posted, Read
from summbot.digest.pipeline import Pipeline

BURST = 4000
SIZED = 1000


async def feed(world, room: str, said) -> tuple[float, float]:
    """Seconds until all is stored, and until all is linked. One commit a message, as on Slack."""
    start = time.perf_counter()
    for message in arriving(world, room, said):
        await world.feed(Posted(message))
        await asyncio.sleep(0)  # The linker works meanwhile.
    stored = time.perf_counter() - start
    await until(lambda: not world.store.notes.rooms_to_read())
    return stored, time.perf_counter() - start


async def measure(data: Path) -> None:
    said, pipeline = messages(data), Pipeline(replace(default_models(), writer=None))
    async with memory_bot(pipeline) as world:
        await world.room("burst")
        stored, linked = await feed(world, "burst", said[:BURST])
        print(f"{BURST} messages: {BURST / stored:.0f}/s stored, {BURST / linked:.0f}/s linked and embedded")
        await world.room("warm")
        await feed(world, "warm", said[:SIZED])  # So that both sizes find the word caches alike.
        for size in (10, 10_000):
            room, people = f"of-{size}", [f"member-{number}" for number in range(size)]
            await world.room(room)
            await world.feed(*(Joined(room, person, world.now) for person in people))
            await world.feed(*(Read(room, person, world.now, world.now) for person in people))
            stored, linked = await feed(world, room, said[:SIZED])
            print(
                f"A message in a room of {size}: {1000 * stored / SIZED:.2f} ms to store, "
                f"{1000 * linked / SIZED:.2f} ms with linking"
            )


def main(data: Path) -> None:
    asyncio.run(measure(data))
