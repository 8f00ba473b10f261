"""Most tests share one bot that serves both platforms. Each brings its own people and rooms."""

import re
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio

from tests.e2e.chats import Matrix, Slack
from tests.e2e.process import WATCHED, Process
from tests.matrix.fixtures import homeserver  # noqa: F401
from tests.matrix.homeserver import PASSWORD

PRIVATE = re.compile(rf"certificate|candidate|xylophon|xoxb-|xapp-|ticket=|syt_|{PASSWORD}", re.IGNORECASE)


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def shared(homeserver, tmp_path_factory):  # noqa: F811
    rooms = {"town-hall": {"delivery": "room"}, "whispers": {"delivery": "ephemeral"}}
    bot = Process(tmp_path_factory.mktemp("bot"), WATCHED, rooms=rooms)
    async with AsyncExitStack() as stack:
        slack, matrix = await Slack.open(bot, stack), await Matrix.open(bot, stack, homeserver)
        stack.push_async_callback(bot.kill)

        async def start():
            await bot.start()
            await slack.ready()
            await matrix.ready()

        await start()
        yield SimpleNamespace(
            bot=bot, start=start, slack=slack, matrix=matrix, encrypted=matrix.with_encryption()
        )


@pytest_asyncio.fixture(loop_scope="package")
async def world(shared):
    """Whatever a test does, the bot logs no secret, contacts only its servers and keeps its files private."""
    bot = shared.bot
    if bot.child.returncode is not None:
        await shared.start()
    before = len(bot.log)
    yield shared
    log = bot.log[before:]
    assert not [line for line in log.splitlines() if PRIVATE.search(line) or "Traceback" in line]
    assert set(re.findall(r"Contacts (\S+:\d+)", bot.log)) == shared.slack.addresses | shared.matrix.addresses
    assert set(re.findall(r"Looks up ([\w.:-]+)", bot.log)) <= {"127.0.0.1"}
    assert not bot.files_open_to_others()
    assert {code for _, code in shared.slack.server.errors} <= {
        "ratelimited",
        "not_in_channel",
        "channel_not_found",
    }


@pytest.fixture(params=["slack", "matrix", "encrypted"])
def chat(request, world):
    return getattr(world, request.param)


@pytest_asyncio.fixture(loop_scope="package")
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def own_bot(stack, tmp_path):
    """Not yet started, and on no platform."""
    bot = Process(tmp_path)
    stack.push_async_callback(bot.kill)
    return bot
