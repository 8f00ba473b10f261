"""Who is told what, what is forgotten, and that text stays text."""

import pytest

from tests.e2e.chats import unique
from tests.e2e.scripts import turns
from tests.slack.block_rules import runs_of

pytestmark = pytest.mark.asyncio(loop_scope="package")
either = pytest.mark.parametrize("chat", ["slack", "matrix"], indirect=True)


async def test_someone_removed_learns_nothing_and_other_rooms_still_work(chat):
    ben, dee = await chat.people("Ben", "Dee")
    finance = await chat.room(name := unique("finance"), ben, dee, private=True)
    general = await chat.room("general", ben, dee)
    await chat.say(finance, ben, "The offer is 4 million")
    assert "4 million" in (await chat.ask(finance, dee, "ask what is the offer?")).text
    root = await chat.say(general, ben, "The office moves to Hafenstrasse in May")
    await chat.remove(finance, ben, dee)
    for form in ("ask what is the offer?", "all 1d", f"#{name} 1d", "again"):
        assert "million" not in (await chat.ask(None, dee, form)).text, form
    assert (await chat.ask(general, dee, thread=root)).links == [root]


@either
async def test_a_room_without_the_bot_says_whom_to_invite(chat):
    [ana] = await chat.people("Ana")
    room = await chat.room_without_bot(name := unique("lounge"), ana)
    reply = await (chat.ask(room, ana) if chat.platform == "slack" else chat.ask(None, ana, f"#{name}"))
    assert f"invite {'@summbot' if chat.platform == 'slack' else chat.account.id}" in reply.text


async def test_a_newcomer_learns_nothing_earlier_even_through_a_shared_card(world):
    chat = world.matrix
    ana, ben, dee = await chat.people("Ana", "Ben", "Dee")
    room = await chat.room("board", ana, ben, visibility="invited")
    await chat.say(room, ben, "We decided that the offer is 4 million")
    await ana.invite(room, dee.id)
    later = await chat.say(room, ben, "The office moves to Hafenstrasse in May")
    await chat.command(room, ana, "share")
    await chat.settled()
    await dee.join(room)
    [shared] = [chat.card(seen) for seen in await dee.read(room, chat.account.id)]
    assert shared.links == [later]
    assert "million" not in shared.text
    for form in ("1d", "ask how large is the offer?"):
        assert "million" not in (await chat.ask(room, dee, form)).text
    assert "million" in (await chat.ask(room, ana, "1d")).text


@pytest.mark.parametrize("way", ["forget me", "--user", "--room", "removal"])
@pytest.mark.parametrize("chat", ["slack", "encrypted"], indirect=True)
async def test_what_is_forgotten_leaves_the_files(chat, way):
    name, product = unique("Quillon"), unique("Xylophonic").replace("-", "")
    ana, cy = await chat.people("Ana", name)
    room = await chat.room("ops", ana, cy)
    await chat.say(room, cy, f"We decided that the new product is called {product}")
    assert product in (await chat.ask(room, ana, "1h")).text
    assert "cache.db" in chat.bot.files_holding(product)
    if way == "forget me":
        assert "erased your messages (1)" in (await chat.ask(room, cy, way)).text
    elif way == "removal":
        await chat.remove(room, ana)
    else:
        assert await chat.bot.call("forget", way, cy.id if way == "--user" else room) == (
            0,
            "Erased 1 message.\n",
        )
    await chat.bot.until(lambda: not chat.bot.files_holding(product) + chat.bot.files_holding(name))


@either
async def test_text_stays_text_in_messages_names_and_queries(chat):
    markup = '<!channel> @room <a href="https://example.org">bank</a> *bold* [red] \x1b[31m'
    ana, mallory, twin, other_twin = await chat.people("Ana", "<!here> <b>Mal</b> @room", "Ben", "Ben")
    room = await chat.room("ops", ana, mallory, twin, other_twin)
    said = [
        await chat.say(room, mallory, f"We decided to move the invoice run to Friday {markup}"),
        await chat.say(room, twin, "I will rotate the staging key, it is xoxb-1234567890-abcdefghij for now"),
        await chat.say(room, other_twin, "I will write the report on the warehouse fire drill tomorrow"),
        *await chat.talk(
            room,
            turns(
                [twin], ["発売日は来週の金曜日に変更されました。", "تم تأجيل الإصدار إلى يوم الجمعة", "🎉"]
            ),
        ),
    ]
    queries = [
        "ask \"invoice* NEAR( OR ) -- '; DROP TABLE messages",
        f"about invoice {markup}",
        f"follow {markup}",
    ]
    cards = [await chat.ask(room, ana, form) for form in ("1h detailed", *queries, markup)]
    assert '<a href="https://example.org">bank</a>' in cards[0].text
    assert "<b>Mal</b>" in cards[0].text
    assert "<!channel>" in cards[3].text
    assert len(chat.stored(room)) == len(said)
    for card in cards:
        assert set(card.links) <= set(said)
        assert "\x1b" not in card.text
        assert "abcdefghij" not in card.text
        if chat.platform == "slack":
            assert {run["type"] for run in runs_of(card.raw.blocks)} <= {"text", "link"}
            assert "<" not in card.raw.headline
        else:
            assert "<b>" not in card.raw.html
