"""Restarts, and failing models, disks and credentials."""

import resource
import socket
import sqlite3
from contextlib import closing

import pytest

from summbot.platforms.slack.connection import ACKNOWLEDGEMENT
from tests.e2e.chats import Matrix, Slack
from tests.e2e.process import WATCHED
from tests.e2e.proxy import Proxy
from tests.e2e.scripts import CERTIFICATE, HIRING, backlog, turns
from tests.slack.server import SIGNING_SECRET

pytestmark = pytest.mark.asyncio(loop_scope="package")

OUTAGE = [
    "The zeppelin hangar lost its power supply for the whole night",
    "The zeppelin hangar has power again",
]


async def three_threads(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    for first, *replies in (CERTIFICATE, OUTAGE, HIRING):
        root = await chat.say(room, ben, first)
        for who, text in turns([cy, ben], replies):
            await chat.say(room, who, text, thread=root)
    return room, ana


async def test_a_model_that_throws_spoils_one_topic(world):
    (throw := world.bot.folder / "throw").write_text("zeppelin")
    for chat in (world.slack, world.matrix):
        card = await chat.ask(*await three_threads(chat), "1h")
        assert len(card.topics) == 3
        [failed] = [text for text, _ in card.paragraphs if " · quoted\n" in text]
        assert "zeppelin" in failed
        assert "The model failed" in card.text
    throw.unlink()
    assert "zeppelin" not in world.bot.log


async def test_a_model_that_hangs_leaves_marked_quotes_and_lets_the_bot_stop(own_bot, stack):
    own_bot.program, own_bot.settings["model"] = WATCHED, {"timeout": "3s"}
    (own_bot.folder / "hang").write_text("")
    slack = await Slack.open(own_bot, stack)
    await own_bot.start()
    await slack.ready()
    card = await slack.ask(*await three_threads(slack), "1h")
    assert "The writer hangs." in own_bot.log
    assert "The model failed" in card.text
    assert "zeppelin hangar" in card.text
    own_bot.child.terminate()
    assert await own_bot.ended() == 0


async def test_a_restart_finds_what_was_missed_repeats_nothing_and_rebuilds_the_cache(world):
    scenes = []
    for chat in (world.slack, world.matrix, world.encrypted):
        ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
        room = await chat.room("ops", ana, ben, cy)
        question = await chat.say(room, ben, "Which queue do we use for the billing events?")
        assert (await chat.ask(room, ana, "1h")).links == [question]
        scenes.append((chat, room, question, ana, ben, cy))
    await world.bot.stop()
    for cache in world.bot.data.glob("summaries-*/cache.db"):
        cache.write_bytes(b"garbage" * 999)
    world.slack.server.lose_events = True
    decisions = []
    for chat, room, question, _, ben, cy in scenes:
        await chat.talk(room, turns([ben, cy], HIRING[:4]))
        decisions.append(await chat.say(room, cy, "Settled: we use RabbitMQ.", thread=question))
    world.slack.server.lose_events = False
    await world.start()

    for (chat, room, _, ana, *_), decision in zip(scenes, decisions, strict=True):
        assert await chat.news(ana) == []
        card = await chat.ask(room, ana)
        assert "#ops · 5 messages" in card.text
        assert decision in card.links
        [told] = [text for text, links in card.paragraphs if decision in links]
        assert ("Cy" in told, "RabbitMQ" in told, "queue" in told.lower()) == (True, True, True), told
        history = await chat.history(room, ana)
        assert chat.stored(room) == history
        await chat.remove(room, ana)
        await chat.bot.until(lambda chat=chat, room=room: not chat.stored(room))
        await chat.invite_bot(room, ana)
        await chat.bot.until(
            lambda chat=chat, room=room, history=history: history.items() <= chat.stored(room).items()
        )
        assert await chat.news(ana) == []


async def test_a_card_that_waited_through_a_crash_lacks_what_was_deleted_meanwhile(
    own_bot, stack, homeserver
):
    proxy = await stack.enter_async_context(Proxy(homeserver.url))
    slack, matrix = (
        await Slack.open(own_bot, stack),
        await Matrix.open(own_bot, stack, homeserver, url=proxy.url),
    )
    await own_bot.start()
    await slack.ready()
    scenes = []
    for chat in (slack, matrix):
        ana, ben = await chat.people("Ana", "Ben")
        room = await chat.room("ops", ana, ben)
        kept = await chat.say(room, ben, "The invoice run for March finished without errors.")
        scenes.append(
            (chat, room, ana, ben, kept, await chat.say(room, ben, "We decided to buy Xylophonic."))
        )
        await chat.settled()
    slack.server.fail("chat.postMessage", 500, 1000)
    proxy.refused = "/send/"
    for chat, room, ana, *_ in scenes:
        await chat.command(room, ana, "1h")
        await own_bot.until(lambda chat=chat: chat.rows("SELECT 1 FROM outbox WHERE failures > 0"))
    await own_bot.kill()
    slack.server.lose_events = True
    for chat, room, _, ben, _, secret in scenes:
        await chat.delete(room, ben, secret)
    slack.server.heal()
    slack.server.calls.clear()
    slack.server.fail("apps.connections.open", 429, 2)
    proxy.refused = "/sync"
    failed_syncs = own_bot.log.count("Matrix: the homeserver")
    await own_bot.start()
    await own_bot.until(lambda: own_bot.log.count("Matrix: the homeserver") >= failed_syncs + 2)
    proxy.refused = None

    for chat, _, ana, _, kept, _ in scenes:
        [card] = await chat.news(ana)
        assert card.links == [kept]
    assert "Xylophonic" not in str(slack.server.calls) + proxy.sent


async def test_a_full_disk_loses_nothing(world):
    scenes = []
    for chat in (world.slack, world.encrypted):
        ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
        scenes.append((chat, await chat.room("ops", ana, ben, cy), ana, backlog(ben, cy)))
        await chat.settled()
    bot, before = world.bot, len(world.bot.log)
    usual = resource.prlimit(bot.child.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(bot.child.pid, resource.RLIMIT_FSIZE, (0, usual[1]))  # No write to any file succeeds.
    try:
        for (chat, room, _, lines), complaint in zip(
            scenes, ["the database", "keys cannot be written"], strict=True
        ):
            await chat.talk(room, lines)
            await bot.until(lambda complaint=complaint: complaint in bot.log[before:])
    finally:
        resource.prlimit(bot.child.pid, resource.RLIMIT_FSIZE, usual)
    assert "Is the disk full?" in bot.log[before:]
    for chat, room, ana, lines in scenes:
        assert "8 messages" in (await chat.ask(room, ana, "1h")).text
        assert sorted(chat.stored(room).values()) == sorted(text for _, text in lines)


async def test_a_second_bot_on_the_folder_is_refused(world):
    status, output = await world.bot.call("run")
    assert status == 2
    assert "Another summbot is using" in output
    await world.matrix.heard()


@pytest.mark.parametrize("reason", ["is damaged", "newer summbot"])
async def test_a_database_that_cannot_be_used_stops_the_bot_untouched(world, own_bot, stack, reason):
    await Slack.open(own_bot, stack)
    own_bot.data.mkdir()
    path = own_bot.data / "history-slack.db"
    with (
        closing(sqlite3.connect(world.bot.data / path.name)) as source,
        closing(sqlite3.connect(path)) as copy,
    ):
        source.backup(copy)
        copy.execute(f"PRAGMA user_version = {999 if 'newer' in reason else 1}")
    if "damaged" in reason:
        path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\xff"))
    before = path.read_bytes()
    status, output = await own_bot.call("run")
    assert (status, reason in output, "Traceback" in output) == (2, True, False)
    assert path.read_bytes() == before


async def test_http_mode_serves_until_the_token_is_revoked(own_bot, stack):
    slack = await Slack.open(own_bot, stack)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    own_bot.settings["slack"] |= {"app_token": None, "signing_secret": SIGNING_SECRET, "listen": listen}
    await own_bot.start()
    await own_bot.until(lambda: "Listening for Slack" in own_bot.log)
    slack.server.request_url = f"http://{listen}/slack/events"
    room, ana = await three_threads(slack)
    card = await slack.ask(room, ana, "1h")
    assert len(card.topics) == 3
    assert slack.server.answers == [ACKNOWLEDGEMENT]
    await slack.press(card, ana, "mute")
    assert ["Muted" in reply.text for reply in await slack.news(ana)] == [True]
    slack.server.revoke()
    assert await own_bot.ended() == 2
    assert "slack.bot_token" in own_bot.log.splitlines()[-1]


async def test_lost_keys_and_a_revoked_token_stop_the_bot_with_the_remedy(own_bot, stack, homeserver):
    matrix = await Matrix.open(own_bot, stack, homeserver)
    await own_bot.start()
    await matrix.ready()
    await own_bot.stop()
    [keys] = own_bot.data.glob("matrix/keys-*.db")
    keys.unlink()
    status, output = await own_bot.call("run")
    assert (status, "delete data/matrix/login.json" in output) == (2, True)

    (own_bot.data / "matrix/login.json").unlink()
    await own_bot.start()
    chat = matrix.with_encryption()
    await chat.ready()
    card = await chat.ask(*await three_threads(chat), "1h")
    assert len(card.topics) == 3
    await matrix.account.call("POST", "logout", "all", body={})
    assert await own_bot.ended() == 2
    assert "does not accept the token" in own_bot.log.splitlines()[-1]
