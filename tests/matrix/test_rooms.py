"""What happens in rooms reaches the inbox: once, in order, with true times."""

import pytest

from summbot.chat import (
    Active,
    Command,
    Deleted,
    Edited,
    Joined,
    Left,
    Posted,
    Read,
    RoomGone,
    RoomMoved,
    RoomSeen,
)
from summbot.platforms.matrix.sync import FILTER
from summbot.platforms.matrix.translate import moment


async def times(user, room):
    return {event["event_id"]: moment(event["origin_server_ts"]) for event in await user.history(room)}


async def test_a_conversation_is_translated(bot, register):
    ana, ben = await register("Ana"), await register("Ben")
    room = await bot.enter(ana, await ana.create_room("release", ben, room_alias_name=ana.id[1:13]))
    root = await ana.say(room, "Which queue?", mentions=[ben.id])
    await ben.send(
        room, {"msgtype": "m.text", "body": "odd", "formatted_body": 7, "m.relates_to": {"rel_type": []}}
    )
    reply = await ben.say(room, "RabbitMQ", thread=root)
    edit = await ben.edit(room, reply, "Kafka")
    await ben.redact(room, edit)
    await ana.react(room, reply, "👍")
    await ana.say(room, "!summarize", msgtype="m.notice")
    await ana.say(room, f"!Summarize #{ana.id[1:13]}:localhost about {ben.id}", thread=root)

    command = await bot.first(Command)
    assert (command.text, command.room, command.thread) == (f"#{room} about @Ben", room, root)
    assert bot.texts() == ["Which queue?", "odd", "RabbitMQ", "!summarize"]
    question, _, answer, notice = (event.message for event in bot.all(Posted, live=True))
    assert (question.author.name, question.mentions) == ("Ana", (ben.id,))
    assert (answer.thread, answer.reply_to, notice.author.is_bot) == (root, None, True)
    assert bot.all(Edited, message=reply, author=ben.id, text="Kafka", revision=edit)
    assert bot.all(Deleted) == [Deleted(room, edit)]
    assert bot.all(Active, room=room, person=ana.id)
    assert (await bot.platform.person(ben.id)).name == "Ben"


async def test_joining_brings_history_members_and_receipts_but_no_old_command(bot, register):
    ana, ben = await register("Ana"), await register("Ben")
    room = await ana.create_room("release", ben)
    joined = moment((await ana.history(room))[-1]["origin_server_ts"])
    old = await ana.say(room, "before")
    await ben.receipt(room, old)
    await ana.say(room, "!summarize")
    await ben.call("PUT", "rooms", room, "state", "m.room.member", ben.id, body={"membership": "join"})
    await bot.enter(ana, room)
    await ana.call("PUT", "rooms", room, "state", "m.room.member", ana.id, body={"membership": "join"})
    await ben.leave(room)
    await ana.say(room, "after")

    assert (await bot.hears("after")).live
    assert not (await bot.hears("before")).live
    assert isinstance(bot.events[0], RoomSeen)
    assert bot.all(Joined, person=ben.id) == [Joined(room, ben.id, joined)]
    assert [len(bot.all(Joined)), len(bot.all(Left, person=ben.id))] == [2, 1]
    assert [(read.person, read.upto) for read in bot.all(Read)] == [(ben.id, (await times(ana, room))[old])]
    assert not bot.all(Command)


async def test_receipts_and_typing(bot, register):
    ana, ben, cy = await register("Ana"), await register("Ben"), await register("Cy")
    room = await bot.enter(ana, await ana.create_room("release", ben, cy))
    root = await ana.say(room, "root")
    await ben.receipt(room, await ana.say(room, "in thread", thread=root), thread=root)
    await bot.first(Active, person=ben.id)
    assert not bot.all(Read)
    await ben.receipt(room, root, thread="main")
    assert (await bot.first(Read, person=ben.id)).upto == (await times(ana, room))[root]
    await cy.typing(room)
    assert (await bot.first(Active, person=cy.id)).room == room


@pytest.mark.parametrize("away", ["before joining", "during an outage"])
async def test_a_gap_is_filled_with_the_settings_of_its_time(bot, register, monkeypatch, away):
    monkeypatch.setitem(FILTER["room"]["timeline"], "limit", 2)
    ana, ben = await register("Ana"), await register("Ben")
    room = await ana.create_room("release")
    if away == "during an outage":
        await bot.enter(ana, room)
    await bot.stop()
    await ana.say(room, "open")
    if away == "before joining":
        await ana.invite(room, bot.id)
    await ana.set_state(room, "m.room.history_visibility", {"history_visibility": "invited"})
    await ana.say(room, "closed")
    await ana.invite(room, ben.id)
    await ben.join(room)
    await ana.set_state(room, "m.room.history_visibility", {"history_visibility": "shared"})
    await ana.set_state(room, "m.room.name", {"name": "launch"})
    for text in ("open again", "b", "c", "last"):
        await ana.say(room, text)
    await bot.start()

    await bot.hears("last")
    assert bot.texts() == ["open", "closed", "open again", "b", "c", "last"]
    assert [bot.room_at(text).shares_history for text in bot.texts()[:3]] == [True, False, True]
    assert bot.room_at("last").name == "launch"
    invited, joined = [e["origin_server_ts"] for e in await ana.history(room) if e.get("state_key") == ben.id]
    told = [invited, joined] if away == "during an outage" else [joined]
    assert [event.time for event in bot.all(Joined, person=ben.id)] == [*map(moment, told)]


async def test_old_commands_never_run_again(bot, register):
    ana = await register("Ana")
    room = await bot.enter(ana, await ana.create_room("release"))
    await ana.say(room, "!summarize")
    await bot.first(Command)
    await bot.stop()
    await ana.say(room, "while it was down")
    await bot.start()
    await bot.hears("while it was down")
    assert bot.texts() == ["while it was down"]

    await ana.kick(room, bot.id)
    await bot.first(RoomGone, room=room)
    assert not await bot.platform.may_read(room, ana.id)
    await bot.enter(ana, room)
    await bot.stop()
    await ana.kick(room, bot.id)
    await ana.invite(room, bot.id)
    await bot.start()
    await bot.until(lambda: len(bot.all(RoomGone)) == 2 and len(bot.all(Joined, person=ana.id)) == 3)
    await ana.say(room, "!summarize 2h")
    await bot.first(Command, text="2h")

    await bot.stop()
    bot.state.clear()
    await bot.start()
    assert [command.text for command in bot.all(Command)] == ["", "2h"]


async def test_a_batch_that_was_not_committed_comes_again(bot, register):
    ana = await register("Ana", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    bot.failing = True
    await ana.say(room, "keep me")
    with pytest.raises(OSError, match="disk full"):
        await bot.task
    bot.failing = False
    await bot.start()
    assert bot.texts() == ["keep me"]


async def test_only_listed_people_may_invite(idle_bot, register):
    ana, eve = await register("Ana"), await register("Eve")
    bot = await idle_bot.start(invite_from=[ana.id, "example.org"])
    refused = await eve.create_room("spam")
    await eve.invite(refused, bot.id)
    room = await bot.enter(ana, await ana.create_room("release"))
    assert {seen.room.id for seen in bot.all(RoomSeen)} == {room}
    assert (await eve.call("GET", "rooms", refused, "state", "m.room.member", bot.id))[
        "membership"
    ] == "leave"
    assert [await bot.platform.may_read(room, user.id) for user in (ana, eve)] == [True, False]


async def test_the_bot_follows_an_upgrade(bot, register):
    ana = await register("Ana")
    room = await bot.enter(ana, await ana.create_room("release", preset="public_chat"))
    new = (await ana.call("POST", "rooms", room, "upgrade", body={"new_version": "11"}))["replacement_room"]
    await bot.until(lambda: any(seen.room.id == new for seen in bot.all(RoomSeen)))
    assert bot.all(RoomMoved) == [RoomMoved(room, new, with_history=False)]
