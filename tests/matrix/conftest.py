import pytest

from tests.matrix.fixtures import homeserver, register  # noqa: F401
from tests.matrix.harness import Bot


@pytest.fixture
async def idle_bot(register, tmp_path):  # noqa: F811
    bot = Bot(await register("Summbot"), tmp_path / "matrix")
    yield bot
    await bot.stop()


@pytest.fixture
async def bot(idle_bot):
    return await idle_bot.start()
