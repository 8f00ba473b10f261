"""The bot is killed again and again while its server misbehaves. `--kills 50` makes it the full run."""

import asyncio
import random
from contextlib import suppress

import pytest

from tests.e2e.chats import Matrix, Slack
from tests.e2e.process import MIN_AWAY
from tests.e2e.proxy import FAULTS, Proxy
from tests.e2e.scripts import backlog
from tests.matrix.homeserver import Homeserver, eventually

pytestmark = pytest.mark.asyncio(loop_scope="package")

FAULT_RATE = 0.08
KILLS_A_SERVER_RESTART = 10
COMMANDS_EACH = 20  # As many subjects as one person may follow.


class BadSlack:
    async def open(self, bot, stack, seed):
        self.dice = random.Random(seed)
        chat = await Slack.open(bot, stack, seed=seed, retry_after=[2] * 300)
        self.server = chat.server
        return chat

    def misbehave(self):
        self.server.duplicate_rate, self.server.reorder_seconds = 0.2, 0.2
        for _ in range(100_000):
            self.server.fail("*", self.dice.choice(FAULTS) if self.dice.random() < FAULT_RATE else None)

    def behave(self):
        self.server.heal()

    def sends(self):
        return self.server.count("chat.postMessage")

    async def restart(self):
        await self.server.restart(down=0.5)


class BadMatrix:
    async def open(self, bot, stack, seed):
        self.server = await asyncio.to_thread(Homeserver(bot.folder, on_disk=True).start)
        stack.callback(self.server.stop)
        self.proxy = await stack.enter_async_context(Proxy(self.server.url, seed))
        return await Matrix.open(bot, stack, self.server, encrypted=True, url=self.proxy.url)

    def misbehave(self):
        self.proxy.fault_rate = FAULT_RATE

    def behave(self):
        self.proxy.fault_rate = 0

    def sends(self):
        return len(self.proxy.sent)

    async def restart(self):
        self.server.stop()
        await asyncio.to_thread(self.server.start)


@pytest.mark.parametrize("trouble", [BadSlack, BadMatrix], ids=["slack", "matrix"])
async def test_nothing_is_lost_or_repeated(own_bot, stack, pytestconfig, trouble):
    kills, seed = pytestconfig.getoption("kills"), pytestconfig.getoption("fault_seed")
    bot, trouble, dice = own_bot, trouble(), random.Random(seed)
    chat = await trouble.open(bot, stack, seed)
    await bot.start()
    await chat.ready()
    ben, cy = await chat.people("Ben", "Cy")
    readers = await chat.people(*["Ana"] * kills)
    askers = await chat.people(*["Dee"] * (kills // COMMANDS_EACH + 1))
    room = await chat.room("ops", ben, cy, *readers)
    for asker in askers:
        await chat.ask(None, asker, "help")

    async def visit(number):
        """One reader leaves and comes back, and one command is given."""
        await chat.say(room, readers[number], "off to a meeting")
        await asyncio.sleep(MIN_AWAY / 2)
        said = await chat.talk(room, [*backlog(ben, cy), (ben, "Oops, wrong room")])
        await chat.edit(room, ben, said[0], f"The TLS certificate for gateway {number} expires on Monday")
        await chat.delete(room, ben, said[-1])
        await chat.type_to_bot(askers[number // COMMANDS_EACH], f"follow subject-{number}")
        await asyncio.sleep(MIN_AWAY)
        await chat.say(room, readers[number], "back again")

    async def kill(seconds, sends_to_wait):
        """After a random time, or just as a message is on its way."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for _ in range(sends_to_wait):
                    sends = trouble.sends()
                    while trouble.sends() == sends:  # noqa: ASYNC110
                        await asyncio.sleep(0.002)
        assert bot.child.returncode is None, bot.log[-3000:]
        await bot.kill()

    trouble.misbehave()
    for number in range(kills):
        if number % KILLS_A_SERVER_RESTART == 1:
            await trouble.restart()
        await asyncio.gather(visit(number), kill(dice.uniform(0, 5), dice.choice([1, 2, 100, 100])))
        await bot.start()
    trouble.behave()

    await chat.settled()
    history = await chat.history(room, ben)
    assert len(history) == 10 * kills
    with suppress(TimeoutError):
        await eventually(lambda: chat.stored(room) == history)
    assert chat.stored(room) == history
    cards = [await chat.news(reader) for reader in readers]
    assert [len(each) for each in cards] == [1] * kills
    assert not [card for [card] in cards if "Quotes for now" in card.text or not card.links]
    replies = [reply.text.split()[2] for asker in askers for reply in await chat.news(asker)]
    assert sorted(replies) == sorted(f"subject-{number}" for number in range(kills))
    assert "Traceback" not in bot.log
    await bot.stop()
