"""Under Synapse's default rate limits, which every other test lifts."""

import asyncio

import pytest

from summbot.cards import Direct, TryLater
from summbot.chat import Pressed
from summbot.platforms.matrix import sender
from tests.matrix.harness import Bot, page
from tests.matrix.homeserver import Homeserver, User, eventually

DEFAULTS = {name: {} for name in ("rc_message", "rc_room_creation", "rc_invites", "rc_joins", "rc_login")}


async def test_cards_go_before_edits_and_each_arrives_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "GIVE_WAY_SECONDS", 600)
    server = await asyncio.to_thread(Homeserver(tmp_path, **DEFAULTS).start)
    ana, ben, account = [await User.register(server, name) for name in ("Ana", "Ben", "Bot")]
    bot = Bot(account, tmp_path / "bot")

    async def tried(work):
        try:
            return await work or True
        except TryLater as error:
            assert error.seconds > 0
            await asyncio.sleep(min(error.seconds, 1))

    try:
        platform = (await bot.start()).platform
        first = page("first", buttons=("caught_up", "mute", "useful", "not_useful"))
        handle = await platform.send(Direct(ana.id), first, "first")
        await platform.update(handle, first)
        sent = 1
        while await tried(platform.send(Direct(ana.id), page("more"), f"k{sent}")):
            sent += 1

        await asyncio.sleep(5)  # The server now allows one event, and a card is waiting for it.
        with pytest.raises(TryLater):
            await platform.update(handle, page("better"))
        await eventually(lambda: tried(platform.send(Direct(ben.id), page("new"), "ben", again=True)))
        assert [seen.text for seen in await ben.dms(bot.id)] == ["new"]
        assert len(await ben.direct_rooms(bot.id)) == 1

        card, *_ = await ana.dms(bot.id)
        await ana.react(card.room, card.id, "👍")
        await bot.first(Pressed, card=handle, button="useful")
        monkeypatch.setattr(sender, "GIVE_WAY_SECONDS", 0)
        await eventually(lambda: tried(platform.update(handle, page("better"))))
        cards = await ana.dms(bot.id)
        assert (len(cards), cards[0].text, cards[0].edits) == (sent, "better", 1)
    finally:
        server.stop()
        await asyncio.gather(bot.stop(), ana.close(), ben.close(), account.close())
