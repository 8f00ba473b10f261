"""For any conftest.py: `from tests.matrix.fixtures import homeserver, register`."""

import pytest

from tests.matrix.homeserver import Homeserver, User

SHARED = pytest.StashKey[Homeserver]()


@pytest.fixture(scope="session")
def homeserver(pytestconfig, tmp_path_factory):
    # Each conftest.py that imports a fixture gets a copy of it, so the server is kept on the run itself.
    if SHARED not in pytestconfig.stash:
        pytestconfig.stash[SHARED] = Homeserver(tmp_path_factory.mktemp("synapse")).start()
        pytestconfig.add_cleanup(pytestconfig.stash[SHARED].stop)
    return pytestconfig.stash[SHARED]


@pytest.fixture
async def register(homeserver):
    """`await register("Ana", keys=True)` gives a `User` with an id of her own."""
    users = []

    async def register(name, *, keys=False):
        users.append(await User.register(homeserver, name, keys=keys))
        return users[-1]

    yield register
    for user in users:
        await user.close()
