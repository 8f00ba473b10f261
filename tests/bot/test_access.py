import asyncio
import random
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from summbot.cards import Direct, InRoom, TryLater
from summbot.chat import Active, Deleted, Edited, HomeOpened, Joined, Left, Room, RoomSeen
from tests.bot.harness import Memory, Writer, running, text_of, until

OFFER = "We decided that the offer is 4 million"


async def test_someone_removed_learns_nothing(world):
    await world.room("finance", ["ben", "dee"])
    await world.room("ops", ["dee"])
    await world.ask("daily 12:00", "finance", "dee")
    await world.say("finance", "ben", OFFER)
    await world.talk("ops")
    world.platform.members["finance"].remove("dee")
    assert "found nothing" in (await world.ask("ask how many million?", person="dee")).text
    assert "finance" not in (await world.ask("settings", person="dee")).text
    assert "certificate" in (await world.ask("all 1d", person="dee")).text
    world.wait(days=1)
    assert await world.news() == []


@pytest.mark.parametrize("form", ["{}", "mute {}", "daily 9:00 {}"])
async def test_a_private_room_looks_like_no_room(world, form):
    await world.room("finance", ["ben"])
    private, missing = [(await world.ask(form.format(name))).text for name in ("#finance", "#fiction")]
    assert private.replace("finance", "fiction") == missing
    assert "invite @summbot" in missing


async def test_nothing_is_sent_until_membership_can_be_checked(world):
    async def unknown(room, person):
        raise TryLater("down")

    world.platform.may_read, may_read = unknown, world.platform.may_read
    await world.miss("ops")
    await world.read("ops")
    assert await world.news() == []
    world.platform.may_read = may_read
    world.wait(minutes=1)
    assert len(await world.news()) == 1


async def test_an_encrypted_room_goes_only_to_an_encrypted_chat(world):
    await world.room("vault", encrypted=True)
    await world.feed(Joined("vault", "ana", world.now))
    await world.say("vault", "ben", OFFER)
    for text in ("#vault", "all 1h", "all ask what is the offer?"):
        reply = await world.ask(text, "ops")
        assert "million" in reply.text
        assert reply.to == Direct("ana", encrypted=True)


async def test_a_plain_card_is_not_updated_once_its_room_is_encrypted(start):
    world = await start(pipeline=Writer())
    world.pipeline.gate.clear()
    await world.miss("ops")
    await world.read("ops")
    await until(lambda: world.pipeline.calls)
    await world.room("ops", encrypted=True)
    world.pipeline.gate.set()
    (card,) = await world.news()
    assert (card.to, len(card.versions)) == (Direct("ana"), 1)


async def test_an_update_obeys_a_removal_after_the_send(start):
    world = await start(pipeline=Writer())
    world.pipeline.gate.clear()
    await world.miss("ops")
    await world.read("ops")
    await until(lambda: world.pipeline.calls)
    world.platform.members["ops"].remove("ana")
    world.pipeline.gate.set()
    (card,) = await world.news()
    assert len(card.versions) == 1


class Server(Memory):
    """Knows the truth about who may read what, and checks every page against it as it arrives."""

    def __init__(self):
        super().__init__()
        self.rooms = {}
        self.words = {}  # A word that stands in one message: its room, whether it is open, who was there.
        self.leaks = []
        self.checked = 0
        self.down = False

    async def send(self, to, page, key, *, again=False):
        if self.down:
            raise TryLater("down")
        self.check(to, page)
        return await super().send(to, page, key, again=again)

    async def update(self, handle, page):
        self.check(self.sent[handle].to, page)
        await super().update(handle, page)

    def check(self, to, page):
        for word in re.findall(r"token\d+x", f"{page.headline} {text_of(page)}".lower()):
            self.checked += 1
            if word not in self.words or not self.may_see(to, *self.words[word]):
                self.leaks.append((to, word))

    def may_see(self, to, room, is_open, witnesses):
        if isinstance(to, InRoom):
            closed_now = not self.rooms[room].shares_history
            return to.room == room and (is_open or (closed_now and self.members[room] <= witnesses))
        return to.person in self.members[room] and (is_open or to.person in witnesses)


PEOPLE = ["ana", "ben", "cy", "dee"]
FORMS = ["", "all", "1w detailed", "share 1w", "all about budget", "all ask budget?", "again", "daily 9:00"]


async def take_a_step(world, dice, said, word):
    server = world.platform
    room, person = dice.choice(["one", "two"]), dice.choice(PEOPLE)
    inside = person in server.members[room]
    step = dice.choices(
        ["say", "move", "visibility", "delete", "edit", "command", "return", "outage"],
        [10, 3, 1, 1, 1, 5, 3, 1],
    )[0]
    world.wait(minutes=dice.choice([1, 1, 90, 600]))
    text = f"We decided that the budget of {word} is approved"
    truth = room, server.rooms[room].shares_history, set(server.members[room])
    mine = [each for each in said if each[0].room == room and each[0].author.id == person]
    if step == "say" and inside:
        roots = [message.id for message, _ in said if message.room == room]
        server.words[word] = truth
        said.append((await world.say(room, person, text, thread=dice.choice([None, *roots[:2]])), word))
    elif step == "move":
        server.members[room] ^= {person}
        await world.feed((Left if inside else Joined)(room, person, world.now))
    elif step == "visibility":
        server.rooms[room] = replace(server.rooms[room], shares_history=not truth[1])
        await world.feed(RoomSeen(server.rooms[room]))
    elif step in ("delete", "edit") and inside and mine:
        said.remove(chosen := dice.choice(mine))
        del server.words[chosen[1]]
        if step == "edit":
            server.words[word] = truth
            said.append((chosen[0], word))
        edit = Edited(room, chosen[0].id, person, text, world.now)
        await world.feed(edit if step == "edit" else Deleted(room, chosen[0].id))
    elif step == "command":
        await world.feed(world.command(dice.choice(FORMS), dice.choice([room, room, None]), person))
    elif step == "return":
        await world.feed(dice.choice([Active(room, person, world.now), HomeOpened(person, world.now)]))
    elif step == "outage":
        server.down = not server.down


@pytest.mark.parametrize("seed", range(8))
async def test_no_page_ever_holds_what_its_reader_may_not_read(tmp_path, seed):
    dice, server, said = random.Random(seed), Server(), []
    options = {
        "triggers": {"min_unread": 2, "min_speakers": 1, "min_away": "0.02s", "daily_cap": 99},
        "rooms": {"two": {"delivery": dice.choice(["dm", "room", "ephemeral"])}},
        "retention": timedelta(days=300),
    }
    async with running(tmp_path, platform=server, pipeline=Writer(), **options) as world:
        for name in ("one", "two"):
            server.rooms[name] = Room(name, name, shares_history=name == "one")
            server.members[name] = set(PEOPLE[:3])
            await world.feed(RoomSeen(server.rooms[name]), *(Joined(name, p, world.now) for p in PEOPLE[:3]))
        for number in range(150):
            await take_a_step(world, dice, said, f"token{number}x")
            if dice.random() < 0.5:  # Otherwise the next change falls in the midst of the work.
                await world.news()
            else:
                await asyncio.sleep(dice.random() / 200)
    assert server.leaks == []
    assert server.checked > 20
