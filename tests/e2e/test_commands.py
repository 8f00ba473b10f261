"""Everything that a person can ask for."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import pytest_asyncio

from summbot.platforms.slack.connection import ACKNOWLEDGEMENT
from tests.e2e.chats import unique
from tests.e2e.scripts import CERTIFICATE, HIRING, LUNCH, long_lunch, turns

pytestmark = [pytest.mark.asyncio(loop_scope="package"), pytest.mark.usefixtures("subscribers")]
either = pytest.mark.parametrize("chat", ["slack", "matrix"], indirect=True)
BERLIN = ZoneInfo("Europe/Berlin")


@pytest_asyncio.fixture(scope="module", loop_scope="package")
async def subscribers(shared):
    """They subscribe before the other tests here, which pass the time until their digests are due."""

    async def subscribe(chat, form, lines):
        ana, ben = await chat.people("Ana", "Ben")
        room = await chat.room("design", ana, ben)
        said = await chat.talk(room, turns([ben], lines))
        soon = datetime.now(UTC) + timedelta(seconds=80)  # Cut to the minute, it is at least 20 s away.
        assert "digest is scheduled" in (await chat.ask(room, ana, f"{soon:{form}}")).text
        return chat, ana, said

    async def subscribe_and_be_removed(chat):
        ben, dee = await chat.people("Ben", "Dee")
        finance, general = (
            await chat.room("finance", ben, dee, private=True),
            await chat.room("all", ben, dee),
        )
        await chat.say(finance, ben, "We decided that the offer is 4 million")
        said = await chat.talk(general, turns([ben], HIRING))
        form = f"daily {datetime.now(UTC) + timedelta(seconds=80):%H:%M}"
        for where in (finance, None):  # One digest of that room, and one of all her rooms.
            assert "digest is scheduled" in (await chat.ask(where, dee, form)).text
        await chat.remove(finance, ben, dee)
        return chat, dee, said

    return [
        await subscribe_and_be_removed(shared.slack),
        await subscribe_and_be_removed(shared.matrix),
        await subscribe(shared.slack, "weekly %a %H:%M", HIRING),
        await subscribe(shared.slack, "daily %H:%M", []),
        await subscribe(shared.matrix, "daily %H:%M", HIRING),
        await subscribe(shared.encrypted, "weekly %a %H:%M", HIRING),
    ]


async def test_ranges_and_lengths(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room(name := unique("ops"), ana, ben, cy)
    said = await chat.talk(room, turns([ben, cy], CERTIFICATE))
    cards = {}
    for form in ("2h", "since monday", "yesterday", "last 200", "1h brief", "1h detailed"):
        cards[form] = card = await chat.ask(room, ana, form)
        assert card.text.startswith(f"#{name} · 6 messages"), form
        assert set() < set(card.links) <= set(said), form
    assert len(cards["1h brief"].links) < len(cards["1h detailed"].links)
    assert (await chat.ask(room, ana, "last 2")).text.startswith(f"#{name} · 2 messages")
    await chat.ask(room, ana, "always brief")
    assert (await chat.ask(room, ana, "1h")).links == cards["1h brief"].links
    assert (await chat.ask(room, ana, "again")).links == cards["1h brief"].links
    assert (await chat.ask(None, ana, f"#{name} 1h")).links == cards["1h brief"].links
    assert await chat.news(ana, room) == []


async def test_times_are_the_readers_and_reach_the_latest_message(chat):
    ana, ben = await chat.people("Ana", "Ben")
    room = await chat.room("ops", ana, ben)
    await chat.ask(room, ana, "zone europe/berlin")
    rollback = await chat.say(room, ben, "Rollback finished, the payments service is healthy again")
    before = datetime.now(BERLIN)
    hour, today = [await chat.ask(room, ana, form) for form in ("1h", "today")]
    assert hour.links == today.links == [rollback]
    assert re.search(r"since \w+ 00:00", today.text)
    starts = [before + timedelta(minutes=late - 60) for late in range(5)]
    assert any(f"since {start:%a %H:%M}" in hour.text for start in starts)


async def test_preferences_help_and_hints(chat):
    [ana] = await chat.people("Ana")
    room = await chat.room("ops", ana)
    for form in ("follow backups", "quiet 19:00-08:00", "mute", "off"):
        await chat.ask(room, ana, form)
    chosen = (await chat.ask(room, ana, "settings")).text
    assert all(each in chosen for each in ("Cards are off", "19:00-08:00", "backups", "Muted: #ops"))
    for form in ("unfollow backups", "quiet off", "unmute", "ON"):
        await chat.ask(room, ana, form)
    assert len((await chat.ask(None, ana, "settings")).text.strip().splitlines()) == 2
    assert f"{chat.prefix} forget me" in (await chat.ask(room, ana, "help")).text
    assert "Did you mean detailed?" in (await chat.ask(room, ana, "detaild")).text


async def test_a_command_is_acknowledged_where_it_was_typed(world):
    slack, matrix = world.slack, world.matrix
    [ana] = await slack.people("Ana")
    slack.server.answers.clear()
    await slack.ask(await slack.room("ops", ana), ana, "1h")
    assert slack.server.answers == [ACKNOWLEDGEMENT]

    [ana] = await matrix.people("Ana")
    room = await matrix.room("ops", ana)
    command = await ana.say(room, "!summarize 1h")
    await matrix.settled()
    [receipts] = (await ana.call("GET", "sync"))["rooms"]["join"][room]["ephemeral"]["events"][-1:]
    assert matrix.account.id in receipts["content"][command]["m.read"]


async def test_an_overview_of_many_rooms_asks_slack_once_who_may_read(world):
    slack = world.slack
    ana, ben = await slack.people("Ana", "Ben")
    for number in range(20):
        await slack.say(await slack.room(f"team-{number}", ana, ben), ben, "morning")
    await slack.settled()
    slack.server.calls.clear()
    assert "20 messages in 20 rooms" in (await slack.ask(None, ana, "all")).text
    asked = [call for call in slack.server.calls if call[0] == "users.conversations"]
    assert len(asked) <= 2 * (1 + slack.server.count("chat.update")) + 1  # A slow version is checked twice.


@either
async def test_the_overview_puts_a_request_first_and_a_busy_room_on_one_line(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    social, release = [await chat.room(name, ana, ben, cy) for name in ("social", "release")]
    await chat.talk(social, turns([ben, cy], LUNCH * 60 if chat.platform == "slack" else long_lunch()))
    await chat.say(release, cy, "The release candidate is built and has passed staging")
    request = await chat.say(release, ben, "we need your sign-off by noon", to=ana)
    card = await chat.ask(None, ana, "all")
    assert "302 messages in 2 rooms" in card.text
    assert card.links[0] == request
    *_, last = [line for line in card.text.splitlines() if "↗" in line or line.startswith("#")]
    assert last.startswith("#social · 300 messages"), card.text
    assert card.text.count("#social") == 1


async def test_a_question_gets_a_linked_answer_or_a_plain_no(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    around = turns([ben, cy], (CERTIFICATE + LUNCH + HIRING) * 3)[: 6 if chat.encrypted else 40]
    await chat.talk(room, around)
    backups = await chat.say(room, cy, "Backups now run at 03:00.")
    await chat.talk(room, around[:-1])
    nothing = await chat.ask(room, ana, "ask which Kafka version do we use?")
    assert ("I found nothing" in nothing.text, nothing.links) == (True, [])
    assert "Cy" in (await chat.ask(room, ana, "about @Cy")).text
    when = "ask when do the backups run?"
    for where, form in ((room, when), (None, when), (room, "about backups")):
        answer = await chat.ask(where, ana, form)
        assert backups in answer.links, (form, answer.text)
        assert "03:00" in answer.text, form


async def test_a_thread_alone_and_a_shared_card(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    root = await chat.say(room, ben, "Which queue do we use for the billing events?")
    said = await chat.talk(room, turns([ben, cy], HIRING))
    reply = await chat.say(room, cy, "Settled: we use RabbitMQ.", thread=root)
    assert (await chat.ask(room, ana, thread=root)).links == [root, reply]
    await chat.command(room, ana, "share")
    [card] = await chat.news(ben, room)
    assert reply in card.links
    assert set(said) & set(card.links)
    assert await chat.news(ana) == []


@either
async def test_a_followed_subject_comes_first(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    for first, *replies in (CERTIFICATE, HIRING):
        root = await chat.say(room, ben, first)
        for who, text in turns([cy, ben], replies):
            await chat.say(room, who, text, thread=root)
    last = (await chat.ask(room, ana, "1h")).topics[-1][1]
    await chat.ask(room, ana, "follow portfolio" if chat.stored(room)[last[0]] in HIRING else "follow DNS")
    assert (await chat.ask(room, ana, "1h")).topics[0][1] == last


@either
async def test_a_long_card_is_cut_between_topics_and_continued(chat):
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    said = []
    for number in range(60):  # In German, which is quoted and spares the writer.
        links = " ".join(
            f"https://wiki.example.org/seite/{number}/{each}/{'abschnitt-' * 20}" for each in "abc"
        )
        root = await chat.say(
            room, ben, f"Der Bericht für das Lager {number} ist jetzt fertig und liegt hier: {links}"
        )
        text = f"Ich habe den Bericht für das Lager {number} gelesen und schicke ihn heute an den Kunden."
        said.append({root, await chat.say(room, cy, text, thread=root)})
    pages = [await chat.ask(room, ana, "1h detailed")]
    assert f"{60 - len(pages[0].topics)} more topics did not fit" in pages[0].text
    while "did not fit" in pages[-1].text:
        await chat.press(pages[-1], ana, "more")
        pages += await chat.news(ana)
    topics = [set(links) for page in pages for _, links in page.topics]
    assert sorted(next(at for at, pair in enumerate(said) if links <= pair) for links in topics) == [
        *range(60)
    ]


@either
async def test_an_alert_says_what_was_fixed(chat):
    ana, ben, monitor = await chat.people("Ana", "Ben", "Monitor")
    room = await chat.room("alerts", ana, ben, monitor)
    await chat.say(room, ben, "Fixed it.", thread=await chat.alert(room, monitor, "Disk at 97% on db-2"))
    text = (await chat.ask(room, ana, "1h")).text
    assert "db-2" in text.lower(), text
    assert "Fixed it" in text


async def test_a_deleted_and_an_unreadable_message_spoil_nothing(world):
    chat = world.encrypted
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room("ops", ana, ben, cy)
    lines = turns([ben, cy], CERTIFICATE + HIRING[:3])
    said = await chat.talk(room, lines[:6])
    sealed = {"algorithm": "m.megolm.v1.aes-sha2", "session_id": "withheld", "ciphertext": "AwgAEn"}
    await ben.call("PUT", "rooms", room, "send", "m.room.encrypted", "withheld", body=sealed)
    said += await chat.talk(room, lines[6:])
    await chat.delete(room, cy, said.pop(3))
    card = await chat.ask(room, ana, "1h")
    assert "#ops · 9 messages" in card.text
    assert "1 message that I could not decrypt" in card.text
    assert set() < set(card.links) <= set(said)


async def test_a_digest_comes_once_not_when_empty_and_without_a_room_that_was_left(world, subscribers):
    owed = """SELECT 1 WHERE (SELECT count(*) FROM outbox WHERE cause = 'schedule' AND recipient = ?1)
        = (SELECT count(*) FROM schedules WHERE person = ?1)"""
    for chat, ana, _ in subscribers:
        await world.bot.until(lambda chat=chat, ana=ana: chat.rows(owed, ana.id))
        await chat.settled()
    await world.bot.stop()
    await world.start()
    for chat, ana, said in subscribers:
        digests = await chat.news(ana)
        assert len(digests) == (1 if said else 0)
        assert all(set() < set(digest.links) <= set(said) for digest in digests)
        assert not any(re.search("million|finance", digest.text) for digest in digests)
        assert "digest is stopped" in (await chat.ask(None, ana, "daily off")).text
