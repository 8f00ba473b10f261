import random

import pytest

from summbot.chat import Deleted, Edited, Posted, RoomGone
from tests.slack.harness import DAY, running
from tests.slack.server import until
from tests.slack.workspace import BOT


async def agree(slack, inbox, room):
    await until(lambda: inbox.texts(room) == slack.history(room))


async def test_history_from_before_the_join_is_not_live(platform, slack, inbox, ana):
    slack.api.page_size = 3
    room = slack.add_channel("design", [ana], bot=False)
    slack.post(room, ana, "beyond retention", ago=40 * DAY)
    old = [slack.post(room, ana, f"old {number}", ago=100) for number in range(7)]
    old += [slack.post(room, ana, f"reply {number}", thread=old[0], ago=50) for number in range(7)]
    old.append(slack.post(room, ana, "also here", thread=old[0], subtype="thread_broadcast", ago=10))
    slack.join(room, BOT)
    await until(lambda: inbox.texts(room))
    new = slack.post(room, ana, "new")
    await slack.settled()
    assert [(event.message.id, event.live) for event in inbox.of(Posted)] == [
        *((ts, False) for ts in old),
        (new, True),
    ]


async def test_a_restart_finds_all_that_was_missed(slack, inbox, room, ana, ben):
    kept, edited, deleted, quiet, busy, lone, doomed = [slack.post(room, ana, f"m{n}") for n in range(7)]
    quiet_reply, *_ = [slack.post(room, ben, "reply", thread=quiet) for _ in range(2)]
    busy_reply = slack.post(room, ben, "reply", thread=busy)
    lone_reply = slack.post(room, ben, "reply", thread=lone)
    doomed_reply = slack.post(room, ben, "reply", thread=doomed)
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    inbox.events.clear()
    slack.lose_events = True
    slack.edit(room, edited, "changed")
    slack.edit(room, quiet_reply, "changed too")
    gone = {deleted, busy_reply, lone_reply, doomed, doomed_reply}
    for ts in sorted(gone):
        slack.delete(room, ts)
    new = [slack.post(room, ben, "new"), *(slack.post(room, ben, "late", thread=ts) for ts in (busy, kept))]
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    assert [(event.message.id, event.live) for event in inbox.of(Posted)] == [(ts, True) for ts in new]
    assert {event.message for event in inbox.of(Edited)} == {edited, quiet_reply}
    assert {event.message for event in inbox.of(Deleted)} == gone


async def test_a_new_reply_to_a_thread_older_than_retention_is_found(slack, inbox, room, ana, ben):
    root = slack.post(room, ben, "Which queue do we use?", ago=60 * DAY)
    slack.post(room, ana, "no idea", thread=root, ago=59 * DAY)
    reply = slack.post(room, ana, "Settled: RabbitMQ.", thread=root)
    async with running(slack, inbox):
        assert await until(lambda: inbox.texts(room)) == {reply: "Settled: RabbitMQ."}


async def test_rooms_joined_and_left_while_down(slack, inbox, room, ana):
    async with running(slack, inbox):
        await until(lambda: inbox.held_rooms)
    slack.lose_events = True
    slack.leave(room, BOT)
    other = slack.add_channel("finance", [ana], private=True)
    slack.post(other, ana, "hello")
    async with running(slack, inbox):
        await agree(slack, inbox, other)
    assert inbox.of(RoomGone) == [RoomGone(room)]


@pytest.mark.parametrize("cut", ["drop", "refresh", "restart"])
async def test_each_reconnection_closes_the_gap(platform, slack, inbox, room, ana, cut):
    slack.lose_events = True
    ts = slack.post(room, ana, "missed")
    if cut == "drop":
        slack.drop_sockets()
    else:
        await (slack.disconnect() if cut == "refresh" else slack.restart(down=0.1))
    assert await until(lambda: inbox.texts(room)) == {ts: "missed"}


async def test_missed_history_goes_before_a_return(platform, slack, inbox, room, ana, ben, monkeypatch):
    monkeypatch.setattr("summbot.platforms.slack.incoming.PATIENCE_SECONDS", 0)  # As under a rate limit.
    slack.lose_events = True
    missed = slack.post(room, ben, "missed")
    slack.lose_events = False
    slack.fail("users.conversations", 500, times=2)
    slack.drop_sockets()
    await slack.connected()
    back = slack.post(room, ana, "I'm back")
    await slack.settled()
    assert list(inbox.texts(room)) == [missed, back]


async def test_failures_while_reading_delete_nothing(slack, inbox, room, ana):
    slack.api.page_size = 2
    for number in range(5):
        slack.post(room, ana, f"m{number}")
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    slack.lose_events = True
    slack.post(room, ana, "new")
    for fault in (None, 429, 502, "drop_request", "internal_error"):
        slack.fail("conversations.history", fault)
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    assert inbox.of(Deleted) == []


async def test_a_malformed_message_does_not_stop_its_page(slack, inbox, room, ana):
    slack.post(room, ana, "broken", blocks=[7])
    good = slack.post(room, ana, "fine")
    async with running(slack, inbox):
        assert await until(lambda: inbox.texts(room)) == {good: "fine"}


async def test_many_authors_are_listed_not_looked_up(slack, inbox, room):
    for number in range(150):
        slack.post(room, slack.add_user(f"P{number}", external=number == 0), "hello")
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    assert [event.message.author.name for event in inbox.of(Posted)] == [f"P{n}" for n in range(150)]
    assert slack.count("users.info") == 1


@pytest.mark.parametrize("seed", range(4))
async def test_the_store_ends_equal_to_the_server_under_faults(platform, slack, inbox, room, ana, ben, seed):
    chance = random.Random(seed)
    slack.minute, slack.duplicate_rate, slack.reorder_seconds = 0, 0.3, 0.05
    for step in range(120):
        held = sorted(slack.history(room))
        roots = [ts for ts in held if "thread_ts" not in slack.channels[room].messages[ts]]
        slack.lose_events = chance.random() < 0.3
        match chance.choice(
            ["post", "reply", "reply", "edit", "edit", "delete", "fault"] if roots else ["post"]
        ):
            case "post":
                slack.post(room, ana, f"said {step}")
            case "reply":
                slack.post(room, ben, f"replied {step}", thread=chance.choice(roots))
            case "edit":
                slack.edit(room, chance.choice(held), f"edited {step}")
            case "delete":
                slack.delete(room, chance.choice(held))
            case "fault":
                slack.fail("conversations.replies", chance.choice([500, "drop_reply"]))
                slack.fail("conversations.replies", None)
                slack.drop_sockets()
                await slack.connected()
    await slack.settled()
    slack.drop_sockets()  # What was lost is found on the next connection.
    await agree(slack, inbox, room)
    assert {event.message for event in inbox.of(Deleted)}.isdisjoint(slack.history(room))


async def test_a_thread_that_is_refused_costs_only_its_replies(slack, inbox, room, ana):
    deleted, root = slack.post(room, ana, "deleted"), slack.post(room, ana, "root")
    reply = slack.post(room, ana, "reply", thread=root)
    async with running(slack, inbox):
        await agree(slack, inbox, room)
    slack.lose_events = True
    slack.delete(room, deleted)
    slack.post(room, ana, "out of reach", thread=root)
    new = slack.post(room, ana, "new")
    slack.fail("conversations.replies", "no_permission", times=9)
    async with running(slack, inbox) as platform:
        await platform.may_read(room, ana)
        assert inbox.texts(room).keys() == {root, reply, new}


async def test_a_file_deleted_during_an_outage_loses_its_title(slack, inbox, room, ana):
    ts = slack.post(room, ana, "", subtype="file_share", files=[{"id": "F1", "title": "layoffs.xlsx"}])
    async with running(slack, inbox):
        await until(lambda: inbox.texts(room))
    slack.lose_events = True
    slack.change(room, ts, files=[{"id": "F1", "mode": "tombstone"}])
    async with running(slack, inbox) as platform:
        await platform.may_read(room, ana)
        assert inbox.texts(room) == {ts: "[file]"}
