"""Readers share the work on a backlog only while they may read exactly the same."""

from dataclasses import replace
from datetime import timedelta

from summbot.bot.readings import Readings
from summbot.chat import Deleted, Edited
from summbot.store.database import EPOCH
from summbot.store.notes import View

OFFER = "We decided that the offer is 4 million"


def texts(reading):
    return {note.message.text for part in reading.settled for note in part.notes}


async def test_a_reading_is_shared_only_between_equal_views_of_unchanged_messages(world):
    await world.room("ops", shares_history=False)
    root = await world.say("ops", "ben", OFFER)
    joined = world.wait(minutes=1)
    reply = await world.say("ops", "cy", "Then I will sign it tomorrow", thread=root.id)
    await world.linked()
    readings, veteran = Readings(world.store), View("ops", EPOCH, joined)

    async def read(view=veteran):
        return await readings.read(view, None, 100)

    first = await read()
    assert texts(first) == {OFFER, reply.text}
    assert await read(View("ops", root.time, joined - timedelta(seconds=5), world.now)) is first
    assert texts(await read(replace(veteran, present_since=joined))) == {reply.text}
    await world.feed(Edited("ops", reply.id, "cy", "I will not sign it", world.now))
    await world.linked()
    assert texts(await read()) == {OFFER, "I will not sign it"}
    await world.feed(Deleted("ops", root.id))
    later = await world.say("ops", "cy", "The lawyers have it now", thread=root.id)
    await world.linked()
    assert texts(await read()) == {"I will not sign it", later.text}


async def test_a_message_that_arrives_during_a_reading_reaches_no_other_reader(world, monkeypatch):
    await world.room("ops", shares_history=False)
    early = world.message("ops", "ben", OFFER)
    said = await world.say("ops", "cy", "The office moves to Hafenstrasse in May")
    await world.linked()
    store, readings, latest = world.store, Readings(world.store), world.store.notes.latest

    def overtaken(*arguments):
        store.history.post(store.rooms.get("ops"), early, early.time)
        return latest(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(store.notes, "latest", overtaken)
        await readings.read(View("ops", EPOCH), None, 100)
    newcomers = await readings.read(View("ops", said.time), None, 100)
    assert (texts(newcomers), newcomers.rough) == ({said.text}, [])


async def test_a_thread_root_that_an_unlinked_reply_brings_in_reaches_no_newcomer(world):
    await world.room("ops", shares_history=False)
    root = await world.say("ops", "ben", OFFER)
    await world.linked()
    joined = world.wait(minutes=1)
    reply = world.message("ops", "cy", "Then I will sign it tomorrow", thread=root.id)
    world.store.history.post(world.store.rooms.get("ops"), reply, reply.time)  # Unknown to the linker.
    readings = Readings(world.store)
    for present_since, expected in ((EPOCH, [root, reply]), (joined, [reply])):
        [guess] = (await readings.read(View("ops", present_since, joined), None, 100)).rough
        assert [note.message for note in guess.notes] == expected
