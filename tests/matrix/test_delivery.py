"""Cards reach their reader once, and nobody else."""

import asyncio
from html import escape

import pytest

from summbot.cards import Direct, Ephemeral, InRoom, Undeliverable
from summbot.chat import Command, Pressed
from tests.matrix.harness import page
from tests.written import page_written


async def test_a_direct_chat_is_encrypted_locked_and_reused(bot, register):
    ana, eve = await register("Ana", keys=True), await register("Eve")
    send = bot.platform.send
    handle, _ = await asyncio.gather(
        send(Direct(ana.id), page("one", buttons=("useful",)), "k1"),
        send(Direct(ana.id, encrypted=True), page("two", notify=False), "k2"),
    )
    one, two = await ana.dms(bot.id)
    assert one.encrypted and two.encrypted and one.room == two.room
    assert [one.content["msgtype"], two.content["msgtype"], two.text] == ["m.text", "m.notice", "two"]
    await ana.call("POST", "rooms", one.room, "invite", body={"user_id": eve.id}, status=403)

    await bot.platform.update(handle, page("one, better"))
    assert [seen.text for seen in await ana.dms(bot.id)] == ["one, better", "two"]
    await ana.react(one.room, one.id, "👍🏽")
    await ana.say(one.room, "small talk")
    await ana.say(one.room, "!summarize all")
    assert (await bot.first(Command, text="all")).room is None
    assert [type(event) for event in bot.events] == [Pressed, Command]
    assert bot.all(Pressed, person=ana.id, card=handle, button="useful")

    await ana.leave(one.room)
    with pytest.raises(Undeliverable):
        await bot.platform.update(handle, page("too late"))
    await bot.stop()
    await bot.start()
    await bot.platform.send(Direct(ana.id), page("three"), "k3")
    last = (await ana.dms(bot.id))[-1]
    assert (last.text, last.room) == ("three", one.room)


async def test_a_key_is_sent_once_even_from_a_new_device(bot, register):
    ana = await register("Ana", keys=True)
    before = dict(bot.state)
    handle = await bot.platform.send(Direct(ana.id), page("card"), "key")
    assert await bot.platform.send(Direct(ana.id), page("card"), "key") == handle
    await bot.stop()
    bot.state = before  # As after a kill: the new chat was never committed.
    (bot.folder / "login.json").unlink()
    await bot.start()
    assert await bot.platform.send(Direct(ana.id), page("card"), "key", again=True) == handle
    await bot.platform.send(Direct(ana.id), page("next"), "other", again=True)
    assert [seen.text for seen in await ana.dms(bot.id)] == ["card", "next"]


async def test_a_persons_own_chat_serves_only_while_it_is_fit(bot, register):
    ana, eve = await register("Ana", keys=True), await register("Eve")
    own = await ana.open_direct(bot.id)
    await ana.wait_for_member(own, bot.id)
    await ana.say(own, "!summarize")
    await bot.first(Command, room=None)
    handle = await bot.platform.send(Direct(ana.id), page("plain"), "k1")
    await bot.platform.send(Direct(ana.id, encrypted=True), page("secret"), "k2")
    await ana.invite(own, eve.id)
    await bot.platform.send(Direct(ana.id), page("private"), "k3")
    with pytest.raises(Undeliverable):
        await bot.platform.update(handle, page("more"))

    assert [seen.text for seen in await ana.read(own, bot.id)] == ["plain"]
    assert [(seen.text, seen.encrypted) for seen in await ana.dms(bot.id)] == [
        ("secret", True),
        ("private", True),
    ]
    assert len(bot.events) == 1


async def test_someone_without_keys_gets_only_cards_about_plain_rooms(bot, register):
    ana = await register("Ana")
    plain = await bot.enter(ana, await ana.create_room("plain"))
    secret = await bot.enter(ana, await ana.create_room("secret", encrypted=True))
    await bot.platform.send(Ephemeral(plain, ana.id), page("plain"), "k1")
    with pytest.raises(Undeliverable):
        await bot.platform.send(Ephemeral(secret, ana.id), page("secret"), "k2")
    assert [seen.text for seen in await ana.dms(bot.id)] == ["plain"]


async def test_a_card_in_an_encrypted_thread(bot, register):
    ana, ben = await register("Ana", keys=True), await register("Ben", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", ben, encrypted=True))
    root = await ana.say(room, "root")
    handle = await bot.platform.send(InRoom(room, root), page("shared"), "k1")
    (card,) = await ben.read(room, bot.id)
    assert (card.text, card.encrypted, card.content["m.relates_to"]["event_id"]) == ("shared", True, root)
    await ana.react(room, card.id, "✅")
    await bot.first(Pressed, card=handle, button="caught_up")
    assert bot.texts() == ["root"]

    await ana.kick(room, ben.id)
    await bot.platform.send(InRoom(room), page("after"), "k2")
    await ana.sync()
    await ben.sync()
    sealed = (await ana.history(room))[-1]
    assert (ana.decrypt(sealed)["body"], ben.decrypt(sealed)) == ("after", {})


async def test_with_encryption_off_nothing_goes_into_an_encrypted_room(idle_bot, register):
    ana = await register("Ana", keys=True)
    bot = await idle_bot.start(encryption=False)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    for to in (InRoom(room), Direct(ana.id, encrypted=True)):
        with pytest.raises(Undeliverable):
            await bot.platform.send(to, page("secret"), "key")
    assert not await ana.read(room) and not await ana.dms(bot.id)


async def test_what_the_model_wrote_stays_text_and_pings_nobody(bot, register):
    ana = await register("Ana")
    levels = {"notifications": {"room": 0}}
    room = await bot.enter(ana, await ana.create_room("release", power_level_content_override=levels))
    markup = f'@room <!channel> {ana.id} <a href="https://matrix.to/#/{ana.id}">Ana</a> &lt;b&gt;'
    written = page_written(markup + "\x1b[31m\u202e")
    await bot.platform.update(await bot.platform.send(InRoom(room), page("@room"), "key"), written)
    (card,) = await ana.read(room, bot.id)
    assert card.edits == 1 and card.text.count(markup) == card.html.count(escape(markup)) == 2
    assert not {"\x1b", "\u202e"} & set(card.text + card.html)
    counts = (await ana.call("GET", "sync"))["rooms"]["join"][room]["unread_notifications"]
    assert counts == {"notification_count": 1, "highlight_count": 0}
