from dataclasses import replace
from datetime import time, timedelta

import pytest

from summbot.bot.triggers import Return, judge, within
from summbot.cards import Direct, Ephemeral, Home, InRoom
from summbot.chat import Active, Deleted, Edited, HomeOpened, Posted, Read, RoomMoved, RoomSeen
from summbot.config import TriggerSettings
from summbot.store.notes import Backlog
from tests.bot.harness import TALK, Memory

HOUR = timedelta(hours=1)
EARNED = Return(Backlog(30, 3, 300), away=5 * HOUR)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"off": True}, "turned cards off"),
        ({"muted": True}, "muted"),
        ({"away": HOUR}, "min_away"),
        ({"backlog": Backlog(19, 3, 300)}, "min_unread"),
        ({"backlog": Backlog(30, 1, 300)}, "min_speakers"),
        ({"backlog": Backlog(30, 3, 30)}, "min_words"),
        ({"delay": HOUR}, "late"),
        ({"quiet": True}, "quiet hours"),
        ({"earlier_cards": (HOUR,)}, "cooldown"),
        ({"earlier_cards": tuple(n * 3 * HOUR for n in range(1, 7))}, "daily_cap"),
    ],
)
def test_each_rule_withholds_and_says_so(change, reason):
    assert judge(TriggerSettings(), EARNED).send
    verdict = judge(TriggerSettings(), replace(EARNED, **change))
    assert not verdict.send
    assert reason in verdict.reason


def test_quiet_hours_may_span_midnight():
    assert [within((time(19), time(8)), time(hour)) for hour in (7, 8, 18, 19)] == [True, False, False, True]


@pytest.mark.parametrize("signal", ["receipt", "typing", "message", "online"])
async def test_a_return_brings_one_card(world, signal):
    await world.miss("ops")
    event = {
        "receipt": Read("ops", "ana", world.now - HOUR, world.now),
        "typing": Active("ops", "ana", world.now),
        "message": Posted(world.message("ops", "ana", "Good morning, what about the zeppelin?")),
        "online": Active(None, "ana", world.now),
    }[signal]
    await world.feed(event, event)
    await world.feed(event)
    await world.read("ops")
    (card,) = await world.news()
    assert card.to == Direct("ana")
    assert card.versions[0].notify
    for words in ("6 messages", "certificate", "hiring", "/summarize off"):
        assert words in card.text
    assert "zeppelin" not in card.text


async def test_two_low_thresholds_are_enough_for_short_messages(start):
    world = await start(triggers={"min_unread": 5, "min_away": "2s"})
    for _ in range(2):
        await world.read("ops")
        await world.talk("ops", [("ben", "deploy failed"), ("cy", "retrying")] * 6)
        await world.read("ops")
        assert [card.to for card in await world.news()] == [Direct("ana")]


async def test_nobody_gets_a_card_on_the_first_day(world):
    history = [world.message("ops", author, text) for author, text in [("ana", "see you"), *TALK]]
    await world.feed(*(Posted(message, live=False) for message in history))
    world.wait(hours=5)
    await world.read("ops")
    assert await world.news() == []


async def test_whoever_reads_along_gets_nothing(world):
    for _ in range(3):
        await world.read("ops")
        await world.talk("ops")
        world.wait(minutes=20)
    await world.read("ops")
    assert await world.news() == []
    assert "min_away" in (await world.ask("why")).text


async def test_little_talk_and_bot_noise_bring_no_card(world):
    await world.miss("ops", lines=TALK[:3] + [("cibot", "build 41 passed on main")] * 50)
    await world.read("ops")
    assert await world.news() == []
    assert "withheld a card for #ops, because you missed only 3" in (await world.ask("why")).text


@pytest.mark.parametrize(("stop", "resume"), [("off", "on"), ("mute", "unmute"), ("quiet 9-17", "quiet off")])
async def test_cards_can_be_stopped_and_resumed(world, stop, resume):
    for command, cards in ((stop, 0), (resume, 1)):
        await world.ask(command, "ops")
        await world.miss("ops")
        await world.read("ops")
        assert len([card for card in await world.news() if card.to == Direct("ana")]) == cards


async def test_many_rooms_make_one_overview_with_the_request_first(world):
    for name in ("social", "release", "idle"):
        await world.room(name)
    await world.read("release")
    await world.miss("idle", lines=TALK[:1])
    await world.say("release", "ben", "@Ana we need your sign-off by noon", mentions=("ana",))
    await world.miss("ops", "social")
    for room in ("ops", "social", "release"):
        await world.read(room)
    (card,) = await world.news()
    assert "13 messages in 3 rooms" in card.text
    assert card.text.index("sign-off") < card.text.index("#ops")


async def test_a_command_is_the_return(world):
    await world.miss("ops")
    await world.feed(Active("ops", "ana", world.now), world.command("", "ops"))
    await world.read("ops")
    (card,) = await world.news()
    assert "6 messages" in card.text


async def test_opening_the_room_to_ask_does_not_erase_what_was_missed(start):
    world = await start(triggers={"min_unread": 50})
    await world.miss("ops")
    await world.read("ops")
    await world.feed(Active("ops", "ana", world.wait(seconds=9)))
    assert "6 messages" in (await world.ask("", "ops")).text
    assert "missed nothing" in (await world.ask("", "ops")).text


async def test_returns_replayed_after_an_outage_bring_nothing(world):
    await world.miss("ops")
    receipt = Read("ops", "ana", world.now, world.now)
    world.wait(hours=3)
    await world.feed(receipt)
    assert await world.news() == []


async def test_a_reply_in_an_old_thread_is_told(world):
    root = await world.say("ops", "ben", "Which queue do we use for the billing events?")
    world.wait(days=9)
    await world.read("ops")
    await world.say("ops", "cy", "Settled: we go with RabbitMQ.", thread=root.id)
    card = await world.ask("", "ops")
    assert "RabbitMQ" in card.text
    assert "1 message " in card.text


async def test_edits_and_deletions_reach_the_card(world):
    launch = await world.say("ops", "ben", "We decided that the launch is on the 12th of May.")
    assert "12th" in (await world.ask("1h", "ops")).text
    await world.feed(Edited("ops", launch.id, "ben", launch.text.replace("12th", "19th"), world.now))
    edited = (await world.ask("1h", "ops")).text
    assert "19th" in edited
    assert "12th" not in edited
    await world.feed(Deleted("ops", launch.id))
    assert "no messages" in (await world.ask("1h", "ops")).text


@pytest.mark.parametrize(("mode", "to"), [("room", InRoom("ops")), ("ephemeral", Ephemeral("ops", "ana"))])
async def test_a_room_chooses_its_delivery(start, mode, to):
    world = await start(rooms={"ops": {"delivery": mode}})
    await world.miss("ops", lines=[*TALK, ("ben", "Ana: can you approve the budget today?")])
    await world.read("ops")
    (card,) = await world.news()
    assert card.to == to
    assert ("Needs you" in card.text) == (mode == "ephemeral")


async def test_the_home_tab_shows_the_overview_and_settings(start):
    world = await start(triggers={"min_unread": 50})
    await world.ask("follow hiring")
    await world.miss("ops")
    await world.feed(HomeOpened("ana", world.now))
    (home,) = await world.news()
    assert home.to == Home("ana")
    assert "6 messages" in home.text
    assert "Following: hiring" in home.text
    (home,) = await world.press(home, "caught_up")
    assert "all caught up" in home.text


async def test_only_those_whom_a_card_would_reach_are_awaited(world):
    await world.room("ops", ["dee", "eve"])
    await world.ask("off", person="eve")
    await world.read("ops", "eve")
    await world.read("ops", "dee")
    await world.talk("ops")
    assert await world.bot.awaited() == []
    await world.miss("ops")
    assert await world.bot.awaited() == ["dee", "ana"]


async def test_a_matrix_room_is_greeted_once(start):
    platform = Memory()
    platform.greets = True
    world = await start(platform=platform)
    await world.feed(RoomSeen(replace(world.store.rooms.get("ops"), name="operations")))
    (greeting,) = await world.news()
    assert greeting.to == InRoom("ops")
    assert "30d" in greeting.text
    assert "forget me" in greeting.text


async def test_a_room_that_moves_keeps_its_history_and_positions(world):
    await world.miss("ops")
    world.platform.members["new"] = {"ana"}
    await world.feed(RoomMoved("ops", "new", with_history=True))
    await world.read("new")
    (card,) = await world.news()
    assert "6 messages" in card.text


async def test_a_message_costs_the_same_among_ten_thousand_members(world):
    async def steps_for_a_message():
        steps = []
        await world.linked()
        world.store.db.connection.set_progress_handler(lambda: steps.append(1), 1)
        await world.say("ops", "ben", "one more line")
        world.store.db.connection.set_progress_handler(None, 1)
        return len(steps)

    await steps_for_a_message()
    few = await steps_for_a_message()
    await world.feed(*(Active("ops", f"member{n}", world.now) for n in range(10_000)))
    assert await steps_for_a_message() < 2 * few
