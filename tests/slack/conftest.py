import pytest

from summbot.platforms.slack import api, connection
from tests.slack.harness import RecordingInbox, running
from tests.slack.server import SlackServer, until


@pytest.fixture
async def slack(monkeypatch):
    for module in (api, connection):
        monkeypatch.setattr(module, "FIRST_PAUSE_SECONDS", 0.02)
    async with SlackServer() as server:
        yield server


@pytest.fixture
def ana(slack):
    return slack.add_user("Ana", tz="Europe/Berlin")


@pytest.fixture
def ben(slack):
    return slack.add_user("Ben")


@pytest.fixture
def room(slack, ana, ben):
    return slack.add_channel("release", [ana, ben])


@pytest.fixture
def inbox():
    return RecordingInbox()


@pytest.fixture
async def platform(slack, inbox, room):
    """Running, and through both passes over the room's history."""
    async with running(slack, inbox) as platform:
        await until(lambda: slack.count("conversations.history") == 2)
        yield platform
