"""Cards that nobody asks for."""

import pytest

from tests.e2e.scripts import backlog, interleaved

pytestmark = pytest.mark.asyncio(loop_scope="package")
either = pytest.mark.parametrize("chat", ["slack", "matrix"], indirect=True)


async def absence(chat, name="release", script=backlog):
    """Ana reads the room and leaves, and the others talk."""
    ana, ben, cy = await chat.people("Ana", "Ben", "Cy")
    room = await chat.room(name, ben, ana, cy)
    await chat.look(room, ana, await chat.say(room, ben, "morning"))
    said = await chat.talk(room, script(ben, cy))
    await chat.stay_away()
    return room, said, ana, ben, cy


async def test_a_return_brings_one_card_with_both_conversations(chat):
    ana, *others = await chat.people("Ana", "Ben", "Cy", "Dee", "Eli")
    room = await chat.room("release", ana, *others)
    await chat.say(room, ana, "off to the dentist, back later")
    said = await chat.talk(room, interleaved(*others))
    await chat.stay_away()
    await chat.look(room, ana, said[-1])
    await chat.say(room, ana, "back again")

    [card] = await chat.news(ana)
    assert "#release · 12 messages" in card.text
    assert f"{chat.prefix} off" in card.text
    assert "Quotes for now" not in card.text
    assert [await chat.news(each) for each in others] == [[]] * 4
    assert await chat.news(ana, room) == []
    assert "I sent a card for #release" in (await chat.ask(room, ana, "why")).text
    assert [count for count, _ in card.topics] == [6, 6], card.text
    assert sorted(sorted({said.index(link) % 2 for link in links}) for _, links in card.topics) == [[0], [1]]
    assert "could not be loaded" not in card.text


async def test_an_edit_changes_the_card_and_a_deletion_leaves_no_byte(chat):
    ana, ben = await chat.people("Ana", "Ben")
    room = await chat.room("launch", ana, ben)
    launch = await chat.say(room, ben, "We decided that the Xylophonic launch is on the 12th.")
    await chat.say(room, ben, "The invoice run for March finished without errors.")
    assert "12th" in (await chat.ask(room, ana, "1h")).text
    assert "cache.db" in chat.bot.files_holding("on the 12th")

    await chat.edit(room, ben, launch, "We decided that the Xylophonic launch is on the 19th.")
    text = (await chat.ask(room, ana, "1h")).text
    assert ("12th" in text, "19th" in text) == (False, True)

    await chat.delete(room, ben, launch)
    card = await chat.ask(room, ana, "1h")
    assert "invoice" in card.text
    assert not any(gone in card.text for gone in ("12th", "19th", "Xylophonic"))
    await chat.bot.until(lambda: not any(map(chat.bot.files_holding, ["the 12th", "the 19th", "ylophon"])))


@either
async def test_a_few_messages_bring_no_card_and_after_off_nothing_does(chat):
    room, said, ana, ben, cy = await absence(chat, script=lambda *people: backlog(*people)[:3])
    await chat.look(room, ana, said[-1])
    assert await chat.news(ana) == []
    assert (
        "withheld a card for #release, because you missed only 3" in (await chat.ask(room, ana, "why")).text
    )

    await chat.ask(room, ana, "off")
    said = await chat.talk(room, backlog(ben, cy))
    await chat.stay_away()
    await chat.look(room, ana, said[-1])
    assert await chat.news(ana) + await chat.news(ana, room) == []
    assert "you turned cards off" in (await chat.ask(room, ana, "why")).text


@either
async def test_a_command_is_the_return(chat):
    room, said, ana, *_ = await absence(chat)
    card = await chat.ask(room, ana)
    assert "8 messages" in card.text
    assert set(card.links) <= set(said)
    assert f"missed nothing in this room. {chat.prefix} 1d" in (await chat.ask(room, ana)).text


async def test_a_room_can_have_its_cards_posted(chat):
    room, said, ana, ben, _ = await absence(chat, "town-hall")
    await chat.look(room, ana, said[-1])
    [card] = await chat.news(ben, room)
    assert f"{chat.prefix} mute" in card.text
    assert card.links
    assert "Ana" not in card.text
    assert await chat.news(ana) == []


async def test_an_ephemeral_card_waits_for_its_summaries(world):
    slack = world.slack
    room, said, ana, *_ = await absence(slack, "whispers")
    await slack.look(room, ana, said[-1])
    [card] = await slack.news(ana)
    assert card.raw.channel == room
    assert "8 messages" in card.text
    assert "Quotes for now" not in card.text
    assert slack.server.dms(ana.id) + slack.server.cards(room) == []


async def test_typing_is_a_return(world):
    room, _, ana, *_ = await absence(world.matrix)
    await ana.typing(room)
    [card] = await world.matrix.news(ana)
    assert "8 messages" in card.text


async def test_coming_online_is_a_return(world):
    slack = world.slack
    _, _, ana, *_ = await absence(slack)
    await slack.bot.until(lambda: ("users.getPresence", {"user": ana.id}) in slack.server.calls)
    slack.server.set_presence(ana.id, "active")
    await slack.bot.until(lambda: slack.server.dms(ana.id))
    [card] = await slack.news(ana)
    assert "8 messages" in card.text


async def test_the_home_tab_shows_the_overview_and_settings(world):
    slack = world.slack
    ana, ben, cy = await slack.people("Ana", "Ben", "Cy")
    said = await slack.talk(await slack.room("release", ana, ben, cy), backlog(ben, cy))
    await slack.say(await slack.room("finance", ben, cy, private=True), ben, "The offer is 4 million")
    slack.server.open_home(ana.id)
    await slack.settled()
    home = slack.card(slack.server.home(ana.id))
    assert set() < set(home.links) <= set(said)
    assert "Cards are on" in home.text
    assert "million" not in home.text
    await slack.press(home, ana, "caught_up")
    await slack.settled()
    assert "You are all caught up" in slack.server.home(ana.id).text


async def test_buttons_and_reactions(chat):
    room, said, ana, *_ = await absence(chat)
    await chat.look(room, ana, said[-1])
    [card] = await chat.news(ana)
    for button, useful in (("useful", 1), ("not_useful", 0), ("caught_up", 0)):
        await chat.press(card, ana, button)
        assert await chat.news(ana) == []
        assert chat.rows("SELECT useful FROM feedback WHERE person = ?", ana.id) == [(useful,)]
    await chat.press(card, ana, "mute")
    [reply] = await chat.news(ana)
    assert "Muted" in reply.text
    assert "Muted: #release" in (await chat.ask(room, ana, "settings")).text
