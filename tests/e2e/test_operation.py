"""Health, logs, backup and restore, as an operator meets them."""

import json
import re
import shutil

import aiohttp
import pytest

from tests.e2e.chats import Matrix, Slack
from tests.e2e.proxy import Proxy
from tests.matrix.homeserver import eventually

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_health_follows_both_servers_and_the_log_is_json(own_bot, stack, homeserver):
    own_bot.settings |= {"log_format": "json", "monitor": {"listen": "127.0.0.1:0"}}
    proxy = await stack.enter_async_context(Proxy(homeserver.url))
    slack = await Slack.open(own_bot, stack)
    matrix = await Matrix.open(own_bot, stack, homeserver, url=proxy.url)
    proxy.refused = "/sync"
    await own_bot.start()
    address = re.search(r'"address": "(.*?)"', own_bot.log)[1]
    http = await stack.enter_async_context(aiohttp.ClientSession(f"http://{address}"))

    async def reaches(code, status, **platforms):
        async def holds():
            async with http.get("/health") as response:
                return (response.status, await response.json()) == (code, expected)

        expected = {"status": status, "platforms": {"slack": "ok", "matrix": "ok"} | platforms}
        await eventually(holds)

    await reaches(503, "starting", matrix="connecting")
    proxy.refused = None
    await reaches(200, "ok")
    [ana] = await slack.people("Ana")
    room = await slack.room("ops", ana)
    await slack.say(room, ana, "The xylophone delivery is confirmed for Friday")
    await slack.ask(room, ana, "1h")
    async with http.get("/metrics") as response:
        assert 'summbot_ingest_lag_seconds_count{platform="slack"} 1.0' in await response.text()

    proxy.refused = "/sync"
    await matrix.account.create_room("ends the waiting sync")
    slack.server.fail("apps.connections.open", 500, 1000)
    slack.server.drop_sockets()
    await reaches(503, "failing", slack="disconnected", matrix="disconnected")
    slack.server.heal()
    slack.server.revoke()
    assert await own_bot.ended() == 2
    lines = [json.loads(line) for line in own_bot.log.splitlines()]
    assert {"starting", "connected", "card_sent", "disconnected"} <= {line.get("event") for line in lines}
    assert lines[-1].items() >= {"event": "stopped", "level": "error", "status": 2}.items()
    assert not re.search("xylophone|xoxb-1|xapp-1|syt_", own_bot.log)


async def test_after_a_wipe_the_same_device_reads_and_writes_again(own_bot, stack, homeserver):
    chat = await Matrix.open(own_bot, stack, homeserver, encrypted=True)
    await own_bot.start()
    ana, ben, cy, dee = await chat.people("Ana", "Ben", "Cy", "Dee")
    room = await chat.room("ops", ana, ben, cy)
    before = await chat.say(room, ben, "We decided that the launch is on the 12th")
    await chat.say(room, cy, "The xylophone is mine")
    await chat.ask(room, ana, "1h")
    assert (await own_bot.call("backup", "saved.zip"))[0] == 0

    # All this moves the keys on: the channel to Ana both ways, a new channel, and the one-time keys.
    since = await chat.say(room, ben, "We decided to move the launch to the 19th")
    await chat.ask(None, ana, "help")
    await chat.ask(room, cy, "forget me")
    await chat.ask(None, dee, "help")
    devices = await ana.call("POST", "keys", "query", body={"device_keys": {chat.account.id: []}})
    await own_bot.kill()
    shutil.rmtree(own_bot.data)
    assert (await own_bot.call("restore", "saved.zip"))[0] == 0
    await own_bot.start()

    assert [await chat.news(each) for each in (ana, cy, dee)] == [[], [], []]
    assert chat.stored(room).keys() == {before, since}
    [eli] = await chat.people("Eli")
    await ana.invite(room, dee.id)
    await ana.invite(room, eli.id)
    for newcomer in (dee, eli):
        await newcomer.join(room)
    after = [
        await chat.say(room, who, f"{who.name} will test the launch page") for who in (ana, ben, dee, eli)
    ]
    card = await chat.ask(room, ana, "1h")
    assert "#ops · 6 messages" in card.text
    assert "19th" in card.text
    assert all("launch page" in chat.stored(room)[message] for message in after)
    assert await ana.call("POST", "keys", "query", body={"device_keys": {chat.account.id: []}}) == devices
    assert not own_bot.files_open_to_others()
