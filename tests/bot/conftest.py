from contextlib import AsyncExitStack

import pytest

from tests.bot.harness import running


@pytest.fixture
async def start(tmp_path):
    """Starts a bot that is in #ops, with Ana, Ben and Cy."""
    async with AsyncExitStack() as stack:

        async def start(**options):
            world = await stack.enter_async_context(running(tmp_path / "data", **options))
            await world.room("ops")
            return world

        yield start


@pytest.fixture
async def world(start):
    return await start()
