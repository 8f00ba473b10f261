import asyncio
import logging
import socket
from unittest.mock import ANY

import aiohttp
import pytest

from summbot.cards import Direct, InRoom, TryLater
from summbot.chat import (
    Active,
    Command,
    Deleted,
    Edited,
    HomeOpened,
    Joined,
    Left,
    Message,
    Person,
    Posted,
    Room,
    RoomGone,
    RoomMoved,
    RoomSeen,
    UserError,
)
from summbot.platforms.slack import presence
from summbot.platforms.slack.translate import time_of
from tests.slack import server
from tests.slack.harness import page, platform_for, running
from tests.slack.server import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, signature_headers, until
from tests.slack.workspace import BOT


async def test_messages_arrive_translated_and_in_order(platform, slack, inbox, room, ana, ben):
    root = slack.post(room, ana, f"<@{ben}> *ship* it :tada:")
    reply = slack.post(room, ben, "done", thread=root)
    await slack.settled()
    author = Person(ana, "Ana", "Europe/Berlin")
    assert inbox.events == [
        RoomSeen(Room(room, "release", public=True)),
        Posted(Message(root, room, author, "@Ben ship it 🎉", time_of(root), mentions=(ben,))),
        Posted(Message(reply, room, Person(ben, "Ben", "UTC"), "done", time_of(reply), thread=root)),
    ]


async def test_edits_and_deletions_count_but_previews_do_not(platform, slack, inbox, room, ana, ben):
    root = slack.post(room, ana, "Launch is on the 12th")
    reply = slack.post(room, ben, "noted", thread=root)
    slack.change(room, root, attachments=[{"from_url": "https://example.org", "text": "A page"}])
    slack.edit(room, root, "Launch is on the 19th")
    slack.delete(room, root)
    await slack.settled()
    assert inbox.of(Edited, Deleted) == [
        Edited(room, root, ana, "Launch is on the 19th", ANY),
        Deleted(room, root),
    ]
    assert inbox.texts(room) == {reply: "noted"}


async def test_an_app_may_fill_in_its_message_later(platform, slack, inbox, room):
    ts = slack.post(room, None, "", subtype="bot_message", bot_id="B1", username="ci")
    slack.change(room, ts, text="build failed")
    await slack.settled()
    assert inbox.texts(room) == {ts: "build failed"}


async def test_the_bots_own_posts_are_not_history_or_commands(platform, slack, inbox, room, ana):
    for to in (InRoom(room), Direct(ana)):
        await platform.update(await platform.send(to, page(), str(to)), page("changed"))
    await slack.settled()
    assert inbox.events == inbox.of(RoomSeen)


async def test_an_event_is_acknowledged_only_once_committed(platform, slack, inbox, room, ana):
    inbox.open.clear()
    before = inbox.entered
    ts = slack.post(room, ana, "hello")
    await until(lambda: inbox.entered > before)
    await platform.may_read(room, ana)  # A round trip, in which an early acknowledgement would arrive.
    assert slack.acked == []
    inbox.open.set()
    await slack.settled()
    assert (len(slack.acked), inbox.texts(room)) == (1, {ts: "hello"})


async def test_an_event_that_could_not_be_committed_comes_again(
    platform, slack, inbox, room, ana, monkeypatch
):
    monkeypatch.setattr(server, "ACK_SECONDS", 0.3)
    inbox.failures.append(OSError("disk full"))
    slack.open_home(ana)
    await slack.settled()
    assert {event.person for event in inbox.of(HomeOpened)} == {ana}


async def test_a_failed_lookup_does_not_store_a_nameless_author(platform, slack, inbox, room, ana):
    slack.fail("users.info", 503, times=2)
    slack.post(room, ana, "hello")
    posted = await until(lambda: inbox.of(Posted))
    assert posted[0].message.author.name == "Ana"


async def test_malformed_events_stop_nothing(platform, slack, inbox, room, ana):
    for frame in ("not json", "[]", "{}", '{"type": "events_api", "envelope_id": "1", "payload": 7}'):
        await slack.send_frame(frame)
    base = {"type": "message", "channel": room, "user": ana, "text": "x", "ts": slack.new_ts()}
    faults = [{"ts": "soon"}, {"ts": "1e99"}, {"text": 5}, {"blocks": [1]}, {"channel": None}, {"user": 3}]
    faults += [{"subtype": "message_changed"}, {"type": "reaction_added"}]
    for event in [*(base | fault for fault in faults), {"type": "novel"}, None]:
        assert await slack.attempt("events_api", {"type": "event_callback", "event": event})
    ts = slack.post(room, ana, "still here")
    await slack.settled()
    assert inbox.texts(room) == {ts: "still here"}


async def test_commands_from_everywhere(platform, slack, inbox, room, ana, ben):
    elsewhere = slack.add_channel("secret", [ana], private=True, bot=False)
    root = slack.post(room, ben, "question")
    reply = slack.post(room, ben, "more", thread=root)
    await slack.settled()
    assert await slack.command(
        room, ana, f"about <@{ben}|old.name> <#{room}|release> <#{elsewhere}|> R&amp;D"
    )
    assert await slack.command(elsewhere, ana)
    assert await slack.command(slack.direct_chat(ana), ana, "all")
    assert await slack.shortcut(room, reply, ana)
    assert await slack.shortcut(room, root, ana)
    slack.say_to_bot(ana, "!Summarize since monday")
    slack.say_to_bot(ana, "help")
    await slack.settled()
    commands = inbox.of(Command)
    assert [(command.text, command.room, command.thread) for command in commands] == [
        (f"about @Ben #release #{elsewhere} R&D", room, None),
        ("", elsewhere, None),
        ("all", None, None),
        ("", room, root),
        ("", room, root),
        ("since monday", None, None),
        ("help", None, None),
    ]
    assert {command.person for command in commands} == {ana}
    assert len({command.id for command in commands}) == len(commands)


async def test_a_repeated_command_keeps_its_id(platform, slack, inbox, ana):
    slack.duplicate_rate = 1
    slack.say_to_bot(ana, "all")
    await slack.settled()
    first, second = inbox.of(Command)
    assert first == second


async def test_signs_of_life(platform, slack, inbox, room, ana, ben):
    slack.react(room, slack.post(room, ben, "hi"), ana)
    slack.react(slack.direct_chat(ana), "1.000000", ana)
    slack.open_home(ana, tab="messages")
    slack.open_home(ana)
    slack.leave(room, ben)
    slack.join(room, ben)
    await slack.settled()
    assert inbox.events[2:] == [
        Active(room, ana, ANY),
        HomeOpened(ana, ANY),
        Left(room, ben, ANY),
        Joined(room, ben, ANY),
    ]


async def test_only_awaited_people_are_polled_and_only_a_return_counts(slack, inbox, ana, ben, monkeypatch):
    monkeypatch.setattr(presence, "CALL_SECONDS", 0.005)
    monkeypatch.setattr(presence, "ROUND_SECONDS", 0.005)
    slack.minute = 0
    inbox.waiting = [slack.add_user("Eve", external=True), ana, ben]
    idle = slack.add_user("Idle")
    slack.set_presence(ben, "active")
    async with running(slack, inbox):
        await until(lambda: slack.count("users.getPresence") >= 3)
        slack.set_presence(ana, "active")
        polls = slack.count("users.getPresence")
        await until(lambda: slack.count("users.getPresence") >= polls + 9)
    assert inbox.events == [Active(None, ana, ANY)]
    assert ("users.getPresence", {"user": idle}) not in slack.calls


def test_presence_polling_is_paced_within_the_limit():
    assert server.CALLS_A_MINUTE["users.getPresence"] > 60 / presence.CALL_SECONDS


async def test_a_rooms_life(platform, slack, inbox, room, ana):
    for act in (lambda: slack.rename_channel(room, "launch"), lambda: slack.make_private(room, ana)):
        act()
        await slack.settled()
    moved = slack.change_id(room)
    await slack.settled()
    slack.leave(moved, BOT)
    await slack.settled()
    assert inbox.events[1:] == [
        RoomSeen(Room(room, "launch", public=True)),
        RoomSeen(Room(room, "launch", public=False)),
        RoomMoved(room, moved, with_history=True),
        RoomGone(moved),
    ]


async def test_late_news_of_a_move_leaves_no_copy_under_the_old_id(platform, slack, inbox, room, ana):
    slack.lose_events = True
    moved = slack.change_id(room)
    slack.lose_events = False
    slack.post(moved, ana, "first word under the new id")
    slack.event("channel_id_changed", old_channel_id=room, new_channel_id=moved)
    await slack.settled()
    assert inbox.of(RoomMoved, RoomGone) == [RoomMoved(room, moved, with_history=True), RoomGone(room)]


@pytest.mark.parametrize("end", ["archive", "delete_channel"])
async def test_a_room_that_ends_is_gone(platform, slack, inbox, room, end):
    getattr(slack, end)(room)
    await slack.settled()
    assert inbox.events[1:] == [RoomGone(room)]


async def test_a_late_removal_does_not_undo_a_new_invitation(platform, slack, inbox, room):
    slack.event("channel_left", channel=room)
    await slack.settled()
    assert room in inbox.held_rooms


async def test_a_link_does_not_reveal_a_private_rooms_name(platform, slack, inbox, room, ana):
    private = slack.add_channel("layoffs", [ana], private=True)
    await until(lambda: private in inbox.held_rooms)
    ts = slack.post(room, ana, f"<#{private}|> <#{room}|>")
    await slack.settled()
    assert inbox.texts(room) == {ts: f"#{private} #release"}


async def test_people(platform, slack, ana):
    outsider = slack.add_user("Eve", external=True)
    assert await platform.me() == Person(BOT, "summbot", is_bot=True)
    assert [(await platform.person(id)).name for id in (ana, outsider, "U404")] == ["Ana", "Eve", "U404"]
    slack.rename_user(ana, "Ana B")
    await slack.settled()
    assert (await platform.person(ana)).name == "Ana B"


@pytest.mark.parametrize(
    ("token", "setting"), [(BOT_TOKEN, "slack.bot_token"), (APP_TOKEN, "slack.app_token")]
)
async def test_a_revoked_token_stops_the_bot(slack, inbox, token, setting):
    run = asyncio.create_task(platform_for(slack).run(inbox))
    await slack.connected()
    slack.revoke(token)
    with pytest.raises(UserError, match=setting):
        await asyncio.wait_for(run, 20)
    assert len(slack.errors) <= 2


@pytest.mark.parametrize("settings", [{"bot_token": "xoxb-wrong"}, {"app_token": "xapp-wrong"}])
async def test_a_wrong_token_is_named(slack, inbox, settings):
    with pytest.raises(UserError, match=f"slack.{next(iter(settings))}"):
        await asyncio.wait_for(platform_for(slack, **settings).run(inbox), 20)


async def test_a_missing_scope_is_named(slack, inbox, room):
    slack.api.scopes.remove("channels:history")
    with pytest.raises(UserError, match="channels:history"):
        await asyncio.wait_for(platform_for(slack).run(inbox), 20)


async def test_switching_socket_mode_off_stops_the_bot(slack, inbox):
    run = asyncio.create_task(platform_for(slack).run(inbox))
    await slack.connected()
    await slack.disconnect("link_disabled")
    with pytest.raises(UserError, match="Socket Mode"):
        await asyncio.wait_for(run, 20)


async def test_oauth_variables_in_the_environment_change_nothing(slack, inbox, room, ana, monkeypatch):
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "other-app")
    async with running(slack, inbox):
        assert await slack.command(room, ana, "2h")
    assert [command.text for command in inbox.of(Command)] == ["2h"]


async def test_http_mode_takes_signed_requests_only(slack, inbox, room, ana, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        settings = {"app_token": None, "signing_secret": SIGNING_SECRET, "listen": listen}
        with pytest.raises(UserError, match=r"slack\.listen"):
            await platform_for(slack, **settings).run(inbox)
    slack.request_url = f"http://{listen}/slack/events"

    async def post(body, headers):
        async with aiohttp.request("POST", slack.request_url, data=body, headers=headers) as response:
            return response.status, await response.text()

    async with running(slack, inbox, **settings) as platform:
        await until(lambda: inbox.of(RoomSeen))
        body = f"command=/summarize&text=zebra&user_id={ana}&channel_id={room}&trigger_id=1"
        for headers in ({}, signature_headers(body, "other"), signature_headers(body, age=600)):
            assert (await post(body, headers))[0] == 401
        assert (await post("{zebra", signature_headers("{zebra")))[0] == 400
        challenge = '{"type": "url_verification", "challenge": "abc"}'
        assert await post(challenge, signature_headers(challenge)) == (200, '{"challenge": "abc"}')

        inbox.failures.append(OSError("disk full"))
        assert not await slack.command(room, ana, "lost")
        assert await slack.command(room, ana, "2h")
        await platform.send(Direct(ana), page(), "key")
        assert await slack.press(slack.dms(ana)[0], ana, "mute")
        ts = slack.post(room, ana, "hello")
        await slack.settled()
    assert [command.text for command in inbox.of(Command)] == ["2h"]
    assert inbox.texts(room) == {ts: "hello"}
    assert "zebra" not in caplog.text


async def test_logs_hold_no_text_and_no_token(slack, inbox, room, ana, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(server, "ACK_SECONDS", 0.3)
    slack.post(room, ana, "zebra in history")
    async with running(slack, inbox) as platform:
        await until(lambda: inbox.of(Posted))
        inbox.failures.append(RuntimeError("cannot store zebra"))
        slack.post(room, ana, "zebra live")
        slack.event("message", "message.channels", channel=room, text="zebra", ts="zebra")
        await slack.attempt("slash_commands", {"command": "/other", "text": "zebra"})
        await slack.send_frame("zebra")
        await slack.command(room, ana, "ask zebra")
        await platform.send(Direct(ana), page("zebra card"), "one")
        slack.fail("chat.postMessage", 500)
        with pytest.raises(TryLater) as caught:
            await platform.send(Direct(ana), page("zebra card"), "two")
        logging.getLogger("summbot").error("Not sent", exc_info=caught.value)
        await slack.settled()
    said = "\n".join(line for line in caplog.text.splitlines() if "await platform" not in line)
    assert "malformed" in said
    assert [secret for secret in ("zebra", BOT_TOKEN, APP_TOKEN, "ticket-") if secret in said] == []
