"""From an `ask` command to its answer, in a room of 100,000 messages, with the default models."""

import asyncio
import statistics
import time
from datetime import timedelta
from pathlib import Path

from benchmarks import workspace
from benchmarks.common import arriving, default_models, logs, memory_bot, until
from summbot.chat import Posted
from summbot.digest.pipeline import Pipeline

REAL, COPIES = 1000, 99
QUESTIONS = 12


def questions(said) -> list[str]:
    """What people in the room asked of nobody in particular, so that many have an answer there."""
    texts = [message.text for message in said if not message.mentions]
    asked = [text for text in texts if text.endswith("?") and 6 <= len(text.split()) <= 20]
    return asked[:: len(asked) // QUESTIONS][:QUESTIONS]


async def measure(data: Path) -> None:
    # What is asked about is there once. Copies of it would crowd the answers out.
    said, filler, *_ = (log.messages[:REAL] for log in logs(data))
    async with memory_bot(Pipeline(default_models())) as world:
        for room, lines in (("filler", filler), ("large", said)):
            await world.room(room)
            await world.feed(*map(Posted, arriving(world, room, lines)))
        await until(lambda: not world.store.notes.rooms_to_read())
        workspace.repeat(world.store, "filler", "large", COPIES, timedelta(hours=3))
        world.store.db.empty_log(wait=True)
        times, answered = [], 0
        for question in questions(said):
            start = time.perf_counter()
            reply = await world.ask(f"ask {question}", "large")
            times.append(time.perf_counter() - start)
            lines = [line for section in reply.versions[-1].sections for line in section.lines]
            answered += any(span.link for line in lines for span in line)
        held = world.store.db.value("SELECT count(*) FROM messages WHERE room = 'large'")
        print(
            f"{len(times)} questions in a room of {held:,} messages, {answered} answered: "
            f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s"
        )


def main(data: Path) -> None:
    asyncio.run(measure(data))
