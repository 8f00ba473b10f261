import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

from summbot.cards import Direct, Ephemeral, Home, InRoom, Page, Ref, Section, Span, TryLater, Undeliverable
from summbot.chat import Button, Pressed
from summbot.platforms.slack import blocks
from summbot.platforms.slack.api import Api
from summbot.platforms.slack.people import People
from tests.slack.block_rules import SlackError, check_blocks, runs_of
from tests.slack.harness import page, platform_for
from tests.slack.server import BOT_TOKEN
from tests.slack.workspace import BOT, WORKSPACE_URL
from tests.written import page_written

HOSTILE = "<!channel> <@U1> @here *bold* `code` <https://evil.example|bank> &amp; :tada:"


async def test_a_card_is_literal_linked_and_silent(slack, room, ana):
    line = (Span(HOSTILE), Span("↗", link=Ref(room, "1700000000.000200", "1700000000.000100")))
    await platform_for(slack).send(Direct(ana), Page(HOSTILE, (Section((line,)),)), "key")
    [card] = slack.dms(ana)
    assert card.text == HOSTILE + "↗"
    assert card.links == [
        f"{WORKSPACE_URL}archives/{room}/p1700000000000200?thread_ts=1700000000.000100&cid={room}"
    ]
    assert not {"<", ">"} & set(card.headline)
    arguments = dict(slack.calls)["chat.postMessage"]
    assert [arguments[key] for key in ("unfurl_links", "unfurl_media", "link_names", "mrkdwn")] == [False] * 4


@pytest.mark.parametrize("fault", ["drop_reply", "drop_request", "fail_after", 503, "internal_error"])
@pytest.mark.parametrize("place", ["direct", "room", "thread"])
async def test_a_new_process_finishes_a_doubtful_send_exactly_once(slack, room, ana, place, fault):
    slack.api.page_size = 2
    root = slack.post(room, ana, "root")
    to = {"direct": Direct(ana), "room": InRoom(room), "thread": InRoom(room, root)}[place]
    channel = slack.direct_chat(ana) if place == "direct" else room
    await platform_for(slack).send(to, page("earlier"), "other key")
    slack.fail("chat.postMessage", fault)
    with pytest.raises(TryLater):
        await platform_for(slack).send(to, page(), "key")
    for _ in range(5):
        slack.post(channel, ana, "chatter", thread=root if place == "thread" else None)
    platform = platform_for(slack)
    handle = await platform.send(to, page(), "key", again=True)
    await platform.update(handle, page("updated"))
    assert await platform.send(to, page(), "key", again=True) == handle
    assert [card.text for card in slack.cards(channel)] == ["earlier", "updated"]


async def test_nothing_is_resent_while_the_earlier_try_cannot_be_looked_for(slack, ana):
    slack.fail("conversations.history", 500)
    with pytest.raises(TryLater):
        await platform_for(slack).send(Direct(ana), page(), "key", again=True)
    assert slack.dms(ana) == []


async def test_a_rate_limit_is_passed_on_and_respected(slack, room, ana):
    platform = platform_for(slack)
    for number in range(60):
        await platform.send(InRoom(room), page(), f"key {number}")
    for _ in range(3):
        with pytest.raises(TryLater) as caught:
            await platform.send(InRoom(room), page(), "one more")
        assert 0 < caught.value.seconds <= 60
    assert slack.count("chat.postMessage") == 61
    assert await platform.send(Direct(ana), page(), "elsewhere")


async def test_refusals_are_final_but_cards_wait_for_a_new_token(slack, room, ana):
    platform = platform_for(slack)
    slack.leave(room, BOT)
    for to in (InRoom(room), Direct("U404")):
        with pytest.raises(Undeliverable):
            await platform.send(to, page(), "key")
    slack.revoke(BOT_TOKEN)
    with pytest.raises(TryLater):
        await platform.send(Direct(ana), page(), "key")


@pytest.mark.parametrize("private", [False, True])
async def test_an_ephemeral_where_the_bot_is_absent_goes_by_dm(slack, ana, private):
    elsewhere = slack.add_channel("elsewhere", [ana], private=private, bot=False)
    for again in (False, True):
        await platform_for(slack).send(Ephemeral(elsewhere, ana), page("Invite me"), "key", again=again)
    assert [card.text for card in slack.dms(ana)] == ["Invite me"]


async def test_a_press_names_the_handle_that_send_returned(platform, slack, inbox, room, ana):
    places = (Direct(ana), InRoom(room), Ephemeral(room, ana), Home(ana))
    handles = [await platform.send(to, page(), str(to)) for to in places]
    assert await platform.send(Home(ana), page(), "later") == handles[3]
    await platform.update(handles[3], page("new home"))
    assert slack.home(ana).text == "new home"
    for shown in (*slack.dms(ana), *slack.cards(room), *slack.ephemerals(ana), slack.home(ana)):
        assert await slack.press(shown, ana, "mute")
    presses = inbox.of(Pressed)
    assert [(press.person, press.card, press.button) for press in presses] == [
        (ana, h, "mute") for h in handles
    ]
    assert len({press.id for press in presses}) == 4
    with pytest.raises(Undeliverable):
        await platform.update(handles[2], page())


def membership(slack):
    return People(Api(slack.settings["api_url"], BOT_TOKEN)).is_member


@pytest.mark.parametrize("kind", [{}, {"guest": True}, {"external": True}])
@pytest.mark.parametrize("private", [False, True])
async def test_only_present_members_may_read(slack, kind, private):
    is_member, dee = membership(slack), slack.add_user("Dee", **kind)
    room = slack.add_channel("finance", [dee], private=private)
    assert await is_member(room, dee)
    slack.leave(room, dee)
    assert not await is_member(room, dee)
    assert not await is_member("C404", dee)


async def test_membership_is_one_call_for_many_large_rooms(slack, ana):
    crowd = [f"U{number}" for number in range(10_000)]
    rooms = [slack.add_channel(f"room-{number}", [*crowd, ana]) for number in range(40)]
    is_member = membership(slack)
    assert all(await asyncio.gather(*(is_member(room, ana) for room in rooms)))
    assert len(slack.calls) == 1


async def test_small_rooms_can_be_checked_past_the_first_rate_limit(slack, room, ana):
    is_member = membership(slack)
    assert all([await is_member(room, ana) for _ in range(80)])
    large = slack.add_channel("all", [*(f"U0000000{number}" for number in range(10_000)), "U9"])
    with pytest.raises(TryLater):
        await is_member(large, "U9")


async def test_membership_that_cannot_be_checked_is_not_guessed(slack, room, ana):
    slack.fail("*", 500)
    with pytest.raises(TryLater):
        await membership(slack)(room, ana)


@pytest.mark.parametrize(("text", "links"), [("x", 0), ("語" * 900, 0), ("🎉" * 500, 1), ("topic", 3)])
def test_the_largest_page_that_fits_is_accepted(text, links):
    link = Span("↗", link=Ref("C0123456789", "1700000000.000200", "1700000000.000100"))
    section = Section(((Span(text), *[link] * links),))
    pages = [Page("headline", (section,) * count, ("more",)) for count in range(1, 61)]
    *_, largest = filter(blocks.fits, pages)
    check_blocks(blocks.to_blocks(largest, WORKSPACE_URL))
    assert len(largest.sections) >= 10
    with pytest.raises(SlackError):
        check_blocks(blocks.to_blocks(pages[-1], WORKSPACE_URL))


_refs = st.builds(Ref, st.text(), st.text(), st.none() | st.text())
_spans = st.builds(Span, st.text(), st.sampled_from(["plain", "strong", "muted"]), st.none() | _refs)
_sections = st.builds(Section, st.lists(st.lists(_spans, max_size=3).map(tuple), max_size=3).map(tuple))
_buttons = st.lists(st.sampled_from(Button.__args__)).map(tuple)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.builds(Page, st.text(), st.lists(_sections, max_size=4).map(tuple), _buttons))
def test_any_page_passes_the_sdks_validation_and_links_only_to_the_workspace(page):
    rendered = blocks.to_blocks(page, WORKSPACE_URL, "home/U1")
    check_blocks(rendered)
    View(type="home", blocks=rendered).validate_json()
    parsed = Block.parse_all(rendered)
    assert [block.to_dict()["type"] for block in parsed] == [block["type"] for block in rendered]
    assert all(
        run["url"].startswith(f"{WORKSPACE_URL}archives/") for run in runs_of(rendered) if "url" in run
    )


async def test_what_the_model_wrote_stays_text_in_an_update(slack, room, ana):
    platform, markup = platform_for(slack), f"{HOSTILE} @room <b>bold</b>"
    handle = await platform.send(InRoom(room), page(), "key")
    await platform.update(handle, page_written(markup + "\x1b[31m\u202e"))
    [card] = slack.cards(room)
    assert card.text.count(markup) == 2
    assert card.links == [f"{WORKSPACE_URL}archives/r/p10"]
    assert not {"\x1b", "\u202e"} & set(card.text) and "<" not in card.headline
    assert dict(slack.calls)["chat.update"]["parse"] == "none"  # Its default differs from a post's.
