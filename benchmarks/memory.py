"""Resident memory of `summbot run` while it stores, links, writes and answers, and its CPU when idle."""

import asyncio
import statistics
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from benchmarks.common import messages, until
from tests.e2e.chats import Slack
from tests.e2e.process import Process

ROUNDS = 40
ROUND = 100  # Messages, to one of the rooms. Then a reader comes back to it.
ROOMS = 4
IDLE_SECONDS = 15


async def soak(slack: Slack, process: psutil.Process, said) -> list[float]:
    people = {name: await slack.person(name) for name in {message.author.name for message in said}}
    reader, sizes = await slack.person("Reader"), []
    rooms = [await slack.room(f"room-{number}", reader, *people.values()) for number in range(ROOMS)]
    for number in range(ROUNDS):
        room, part = rooms[number % ROOMS], said[number * ROUND : (number + 1) * ROUND]
        sent = await slack.talk(room, [(people[each.author.name], each.text) for each in part])
        await slack.command(room, reader, "ask how do I fix the boot loader?")
        await slack.look(room, reader, sent[-1])
        await slack.settled()
        sizes.append(process.memory_info().rss / 1e6)
    return sizes


async def measure(data: Path, folder: Path) -> None:
    bot = Process(folder, triggers={"min_away": "1s", "daily_cap": ROUNDS})
    async with AsyncExitStack() as stack:
        slack = await Slack.open(bot, stack, minute=0.1)
        stack.push_async_callback(bot.kill)
        await bot.start()
        await slack.ready()
        process = psutil.Process(bot.child.pid)
        print(f"At the start: {process.memory_info().rss / 1e6:.0f} MB")
        sizes, quarter = await soak(slack, process, messages(data)[: ROUNDS * ROUND]), ROUNDS // 4
        means = (statistics.mean(sizes[at : at + quarter]) for at in range(0, ROUNDS, quarter))
        print(
            f"Over {ROUNDS * ROUND} messages and {slack.server.count('chat.postMessage')} cards and answers, "
            f"by quarter: {', '.join(f'{mean:.0f}' for mean in means)} MB; at most {max(sizes):.0f} MB"
        )
        await until(lambda: process.cpu_percent(2) < 20)  # It has finished preparing summaries.
        process.cpu_percent()
        await asyncio.sleep(IDLE_SECONDS)
        print(f"Idle for {IDLE_SECONDS} s: {process.cpu_percent():.1f}% of a core")


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(data, Path(folder)))
