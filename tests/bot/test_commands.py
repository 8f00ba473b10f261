from contextlib import suppress
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.bot.grammar import Order, parse
from summbot.bot.schedule import next_time
from summbot.cards import Direct, Ephemeral, InRoom
from summbot.chat import Posted, Pressed, RoomGone, UserError
from summbot.store.restored import mark_restored
from tests.bot.harness import START, TALK

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("  ", Order()),
        ("2H", Order(since="2h")),
        ("#ops since Monday brief", Order(room="#ops", since="monday", length="brief")),
        ("last 200", Order(last=200)),
        ("last 2 hours", Order(since="last 2 hours")),
        ("ALL detailed", Order(everywhere=True, length="detailed")),
        ("all ask: Is it all off?", Order("ask", everywhere=True, text="Is it all off?")),
        ("about #ops @Ben", Order("about", room="#ops", text="@Ben")),
        ("about #123 regression", Order("about", text="#123 regression")),
        ("share yesterday", Order(share=True, since="yesterday")),
        ("brief always", Order("always", length="brief")),
        ("daily at 9:00", Order("daily", times=(time(9),))),
        ("weekly on Fridays 4 pm #ops", Order("weekly", room="#ops", weekday=4, times=(time(16),))),
        ("daily off", Order("daily")),
        ("quiet 7pm – 08:00", Order("quiet", times=(time(19), time(8)))),
        ("Forget me.", Order("forget")),
    ],
)
def test_forms(text, order):
    assert parse(text, START) == order


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("hlep", "Did you mean help"),
        ("yesterdy", "Did you mean yesterday"),
        ("when is the release", "begin with ask"),
        ("ask", "Say what"),
        ("daily 25:00", "daily 9:00"),
        ("weekly 9:00", "weekly fri"),
        ("quiet 9", "quiet 19:00"),
        ("forget", "forget me"),
        ("share all", "one room"),
        ("last 0", "last 200"),
        ("always", "always brief"),
        ("ask " + "x" * 1000, "too long"),
    ],
)
def test_hints(text, hint):
    with pytest.raises(UserError, match=hint):
        parse(text, START)


WORDS = st.sampled_from(
    ["ask", "all", "share", "last", "since", "daily", "weekly", "quiet", "mute", "always", "fri", "#a", "off"]
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(WORDS | st.text("0123456789:-./apmhdw²", max_size=12) | st.text(max_size=8), max_size=5))
def test_any_text_gives_an_order_or_a_hint(words):
    with suppress(UserError):
        assert isinstance(parse(" ".join(words), START), Order)


async def test_ranges(world):
    await world.talk("ops")
    world.wait(days=2)
    await world.talk("ops", TALK[:2])
    for text, count in (("2h", 2), ("since monday", 8), ("yesterday", 2), ("last 3", 3), ("#OPS 1w", 8)):
        card = await world.ask(text, "ops")
        assert card.to == Direct("ana")
        assert f"#ops · {count} messages" in card.text


async def test_today_is_the_readers_day(world):
    world.platform.zones["ana"] = "Europe/Berlin"
    world.now = datetime(2026, 3, 2, 23, 30, tzinfo=UTC)
    await world.say("ops", "ben", "The rollback of the payment service finished")
    world.wait(hours=1)
    card = await world.ask("today", "ops")
    assert "rollback" in card.text
    assert "00:00" in card.text


async def test_a_mistake_gets_a_private_hint(world):
    reply = await world.ask("sumary", "ops")
    assert reply.to == Ephemeral("ops", "ana")
    assert "/summarize help" in reply.text
    assert "forget me" in (await world.ask("help")).text


async def test_a_thread_alone(world):
    root = await world.say("ops", "ben", "Should the backups move to the new storage cluster?")
    await world.talk("ops")
    await world.say("ops", "cy", "Yes, we decided that backups move on Monday", thread=root.id)
    card = await world.ask("", "ops", thread=root.id)
    assert "2 messages" in card.text
    assert "certificate" not in card.text


async def test_all_leaves_out_muted_rooms(world):
    await world.room("social")
    await world.miss("ops", "social")
    await world.ask("mute #social")
    assert (await world.ask("all")).text.startswith("#ops · 6 messages")
    assert "Muted: #social" in (await world.ask("settings")).text


async def test_ask_and_about(world):
    await world.room("infra")
    await world.talk("ops")
    await world.say("infra", "cy", "Backups now run at 03:00.")
    for text, room in (("ask when do backups run?", None), ("all about backups", "ops")):
        assert "03:00" in (await world.ask(text, room)).text
    for text in ("ask when do backups run?", "about Kafka", 'ask NEAR(kafka "*) OR text:^'):
        assert "found nothing" in (await world.ask(text, "ops")).text
    assert "candidates" in (await world.ask("about @Ben", "ops")).text


async def test_a_saved_length_applies_until_overridden(world):
    await world.talk("ops")
    normal = (await world.ask("1h", "ops")).text
    await world.ask("always brief")
    assert len((await world.ask("1h", "ops")).text) < len(normal)
    assert len((await world.ask("1h normal", "ops")).text) == len(normal)


async def test_a_followed_subject_comes_first(world):
    await world.talk("ops")
    for subject, other in (("hiring", "certificate"), ("certificate", "hiring")):
        await world.ask(f"follow {subject}")
        text = (await world.ask("1h", "ops")).text.lower()
        assert text.index(subject) < text.index(other)
        await world.ask(f"unfollow {subject}")


async def test_share_posts_only_in_the_room_itself(world):
    await world.room("other")
    await world.talk("ops")
    assert (await world.ask("share", "ops")).to == InRoom("ops")
    assert (await world.ask("share #ops", "other")).to == Ephemeral("other", "ana")


async def test_a_long_card_is_cut_between_topics_and_continued(world):
    world.platform.room_for_lines = 20
    for number in range(30):
        root = await world.say("ops", "ben", f"The widget{number}x service fails its health check again")
        await world.say("ops", "cy", f"I will restart widget{number}x today", thread=root.id)
    pages = [await world.ask("1h", "ops")]
    assert "more topics did not fit" in pages[0].text
    pages += await world.press(pages[0], "more")
    while "more" in pages[-1].versions[-1].buttons:
        pages.append(await world.ask("more"))
    assert all(sum(f"widget{number}x" in page.text for page in pages) == 1 for number in range(30))
    assert "all of it" in (await world.ask("more")).text


async def test_buttons(world):
    await world.miss("ops")
    card = await world.ask("", "ops")
    assert await world.press(card, "mute", person="ben") == []
    await world.press(card, "useful")
    await world.press(card, "not_useful")
    assert world.store.db.rows("SELECT person, useful FROM feedback") == [("ana", 0)]
    await world.press(card, "mute")
    assert (world.store.people.muted("ana"), world.store.people.muted("ben")) == ({"ops"}, set())
    assert (await world.ask("again")).text == card.text


async def test_a_command_never_runs_twice(world):
    messages = await world.talk("ops")
    command = world.command("1h", "ops")
    await world.feed(command, command)
    assert len(await world.news()) == 1
    await world.stop()
    await world.start()
    await world.feed(RoomGone("ops"))
    await world.room("ops")
    await world.feed(*map(Posted, messages * 2), command)
    assert await world.news() == []
    assert await world.bot.stored("ops") == messages


async def test_too_many_commands_get_one_refusal(start):
    world = await start(commands_per_minute=3)
    await world.feed(*(world.command("help") for _ in range(10)))
    replies = await world.news()
    assert ["Wait a little" in reply.text for reply in replies] == [False, False, False, True]
    world.wait(minutes=2)
    assert "I catch you up" in (await world.ask("help")).text


async def test_a_digest_is_sent_once_and_skipped_when_empty(world):
    world.platform.zones["ana"] = "Europe/Berlin"
    await world.ask("mute", "ops")
    assert "every Friday at 16:00" in (await world.ask("weekly fri 16:00", "ops")).text
    await world.talk("ops")
    world.now = datetime(2026, 3, 6, 15, 59, tzinfo=BERLIN).astimezone(UTC)
    assert await world.news() == []
    counts = []
    for pause in ({"minutes": 1}, {"minutes": 1}, {"days": 7}):
        await world.stop()
        world.wait(**pause)
        await world.start()
        counts.append(len(await world.news()))
    assert counts == [1, 0, 0]
    await world.ask("weekly off", "ops")
    await world.talk("ops")
    world.wait(days=7)
    assert await world.news() == []


@pytest.mark.parametrize("first", [datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 10, 24, tzinfo=UTC)])
def test_a_clock_change_neither_skips_nor_repeats_a_digest(first):
    times = [first]
    for _ in range(3):
        times.append(next_time(None, time(2, 30), BERLIN, times[-1]))
    assert [each.astimezone(BERLIN).day - first.day for each in times[1:]] == [0, 1, 2]


@pytest.mark.parametrize("why", ["a day late", "before a restore"])
async def test_a_late_press_holds_without_an_answer(world, why):
    await world.miss("ops")
    card = await world.ask("", "ops")
    presses = [Pressed(button, "ana", card.handle, button, world.now) for button in ("more", "mute")]
    if why == "a day late":
        world.wait(days=1)
    else:
        mark_restored(world.store)
    await world.feed(*presses)
    assert await world.news() == []
    assert world.store.people.muted("ana") == {"ops"}
