"""Slow and failing models, platforms and disks."""

import asyncio
import logging
import sqlite3
import stat
from dataclasses import replace

import pytest

from summbot.bot import bot, janitor
from summbot.cards import TryLater, Undeliverable
from summbot.chat import Deleted, Edited, Posted, RoomGone, UserError
from summbot.cli.forget import forget
from tests.bot.harness import TALK, Memory, World, Writer, bytes_in, text_of, until

SECRET = "We decided that the new product is called xylophonic"


async def first_version(world):
    await until(lambda: world.platform.sent)
    (card,) = world.platform.sent.values()
    return card


async def test_quotes_come_first_and_are_updated_in_place(start):
    world = await start(pipeline=Writer(), notices=["A notice."])
    world.pipeline.gate.clear()
    await world.miss("ops")
    await world.read("ops")
    card = await first_version(world)
    assert "Quotes for now" in card.text
    assert "A notice." in card.text
    world.pipeline.gate.set()
    assert await world.news() == [card]
    assert "Written from" in card.text
    assert "Quotes for now" not in card.text


async def test_an_update_survives_a_restart(start):
    world = await start(pipeline=Writer())
    world.pipeline.fails_on = "certificate"
    world.platform.update, update = refusing(TryLater("down")), world.platform.update
    await world.miss("ops")
    await world.read("ops")
    await world.news()
    await world.stop()
    world.platform.update, world.pipeline.fails_on = update, None
    world.wait(minutes=1)
    await world.start()
    await world.news()
    assert "Written from The wildcard" in (await first_version(world)).text


async def test_summaries_are_ready_for_those_away_and_shared_among_them(start):
    world = await start(pipeline=Writer(), triggers={"min_away": "0.2s"})
    await world.room("busy")
    readers = [f"reader{n}" for n in range(20)]
    await world.room("ops", readers)
    await world.talk("busy", [("ben", "The unwatched room discusses the invoice totals")] * 8)
    for reader in readers:
        await world.read("ops", reader)
    await world.talk("ops")
    await until(lambda: any("one offer" in call for call in world.pipeline.calls))
    await world.ask("1h", "ops")
    calls = list(world.pipeline.calls)
    for reader in readers:
        await world.read("ops", reader)
    cards = await world.news()
    assert [len(card.versions) for card in cards] == [1] * 20
    assert all("Written from" in card.text for card in cards)
    assert world.pipeline.calls == calls
    assert not any("unwatched" in call for call in calls)


async def test_a_model_that_throws_spoils_one_topic_and_no_log(start, caplog):
    caplog.set_level(logging.DEBUG)
    world = await start(pipeline=Writer())
    world.pipeline.fails_on = "certificate"
    await world.talk("ops")
    text = (await world.ask("1h", "ops")).text
    assert "Written from The hiring" in text
    assert "The model failed" in text
    assert "certificate" in text
    assert "RuntimeError" in caplog.text
    assert "certificate" not in caplog.text


async def test_a_model_that_hangs_leaves_marked_quotes(start):
    world = await start(pipeline=Writer(), model={"timeout": "0.3s"})
    world.pipeline.gate.clear()
    await world.talk("ops")
    for _ in range(2):
        text = (await world.ask("1h", "ops")).text
        assert "The model failed" in text
        assert "certificate" in text
    await world.stop()


async def test_a_slow_linker_holds_back_no_card(start):
    class SlowLinker(Writer):
        def link(self, messages, known):
            self.gate.wait()
            return super().link(messages, known)

    world = await start(pipeline=SlowLinker())
    world.pipeline.gate.clear()
    await world.miss("ops")
    await world.read("ops")
    card = await first_version(world)
    assert "certificate" in card.text
    world.pipeline.gate.set()
    await world.news()
    assert "Written from" in card.text


async def test_a_slow_linker_costs_only_the_topics_that_it_has_yet_to_read(start):
    class SlowOnHiring(Writer):
        def link(self, messages, known):
            if any("hiring" in message.text for message in messages):
                self.gate.wait()
            return super().link(messages, known)

    world = await start(pipeline=SlowOnHiring())
    await world.talk("ops", TALK[:3])
    await world.ask("1h", "ops")
    world.platform.sent.clear()
    world.pipeline.gate.clear()
    world.wait(minutes=30)
    await world.talk("ops", TALK[3:])
    await world.feed(world.command("1h", "ops"))
    text = (await first_version(world)).text
    assert "Written from The wildcard" in text
    assert '"The hiring committee meets' in text
    assert "Quotes for now" in text


async def test_a_pipeline_that_fails_everywhere_still_gives_cards_and_answers(start):
    class Broken(Writer):
        def link(self, *_, **__):
            raise MemoryError

        summarize = meaning = link

    world = await start(pipeline=Broken())
    await world.talk("ops")
    assert "The model failed" in (await world.ask("1h", "ops")).text
    assert "Friday" in (await world.ask("ask when does the certificate expire?", "ops")).text


def refusing(error):
    async def call(*_, **__):
        raise error

    return call


async def test_a_send_whose_receipt_is_lost_arrives_once(world):
    send = world.platform.send

    async def send_and_drop(*arguments, **options):
        await send(*arguments, **options)
        raise TryLater("connection reset", seconds=30)

    world.platform.send = send_and_drop
    await world.miss("ops")
    await world.read("ops")
    assert len(await world.news()) == 1
    await world.stop()
    world.platform.send = send
    world.wait(minutes=1)
    await world.start()
    assert await world.news() == []
    assert world.store.db.rows("SELECT stage FROM outbox") == [("done",)]


async def test_an_undeliverable_card_is_dropped(world):
    world.platform.send = refusing(Undeliverable("blocked"))
    await world.feed(world.command("help"))
    await world.news()
    assert world.store.db.rows("SELECT stage FROM outbox") == [("done",)]


async def test_a_malformed_event_does_not_stop_its_batch(world):
    good, odd = world.message("ops", "ben", "fine"), world.message("ops", "cy", "half \ud83d of an emoji")
    naive = replace(good, id="naive", time=world.now.replace(tzinfo=None))
    events = [Posted(replace(good, id="bad", text=None)), Posted(naive), Posted(good), Posted(odd)]
    await world.bot.accept(events, {"token": "7"})
    assert [message.text for message in await world.bot.stored("ops")] == ["fine", "half ? of an emoji"]
    assert await world.bot.recall("token") == "7"


async def test_a_full_disk_holds_back_events_and_token_together(world, monkeypatch, caplog):
    monkeypatch.setattr(bot, "STORAGE_PAUSE_SECONDS", 0.01)
    world.store.db.run("PRAGMA max_page_count = 1")  # SQLite then fails just as it does without space.
    messages = [world.message("ops", "ben", "word " * 2000) for _ in range(5)]
    accepted = asyncio.create_task(world.bot.accept([*map(Posted, messages)], {"token": "7"}))
    await until(lambda: "SQLITE_FULL" in caplog.text)
    assert (await world.bot.stored("ops"), await world.bot.recall("token")) == ([], None)
    world.store.db.run("PRAGMA max_page_count = 1000000")
    await accepted
    assert (await world.bot.stored("ops"), await world.bot.recall("token")) == (messages, "7")


async def test_a_second_bot_on_the_folder_is_refused(world):
    with pytest.raises(UserError, match="Another summbot"):
        await World(world.settings.data_dir).start()


async def test_refused_credentials_stop_the_bot(tmp_path):
    platform = Memory()
    platform.run = refusing(UserError("Check the token."))
    with pytest.raises(UserError, match="Check the token"):
        await World(tmp_path, platform=platform).start()


async def test_files_are_the_owners_alone(world):
    await world.talk("ops")
    await world.ask("1h", "ops")
    folder = world.settings.data_dir
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]} == {0o600, 0o700}


@pytest.mark.parametrize("way", ["delete", "edit", "forget me", "removal", "retention", "--user", "--room"])
async def test_erased_text_leaves_the_files(start, way):
    world = await start(pipeline=Writer())
    folder = world.settings.data_dir
    await world.talk("ops", TALK * 10)
    secret = await world.say("ops", "cy", SECRET)
    await world.talk("ops", TALK * 10)
    assert "xylophonic" in (await world.ask("1h", "ops")).text
    assert b"ylophon" in bytes_in(folder / "summaries-memory")
    match way:
        case "delete":
            await world.feed(Deleted("ops", secret.id))
        case "edit":
            await world.feed(Edited("ops", secret.id, "cy", "never mind", world.now))
        case "forget me":
            assert "erased your messages (61)" in (await world.ask("forget me", person="cy")).text
        case "removal":
            await world.feed(RoomGone("ops"))
        case "retention":
            world.wait(days=31)
            await world.bot.expire()
        case "--user":
            assert await asyncio.to_thread(forget, folder, user="cy") == 61
        case "--room":
            assert await asyncio.to_thread(forget, folder, room="#ops") == 121
    await world.feed(Posted(secret, live=False))
    await until(lambda: b"ylophon" not in bytes_in(folder))
    assert SECRET not in [message.text for message in await world.bot.stored("ops")]


async def test_a_summary_finished_after_its_message_was_deleted_goes_nowhere(start):
    world = await start(pipeline=Writer())
    world.pipeline.gate.clear()
    secret = await world.say("ops", "cy", SECRET)
    await world.feed(world.command("1h", "ops"))
    card = await first_version(world)
    await until(lambda: world.pipeline.calls)
    await world.feed(Deleted("ops", secret.id))
    world.pipeline.gate.set()
    await world.news()
    assert any("xylophonic" in call for call in world.pipeline.calls)
    assert [("xylophonic" in text_of(page)) for page in card.versions] == [True, False]
    await until(lambda: b"ylophon" not in bytes_in(world.settings.data_dir))


async def test_a_large_file_is_compacted_once_a_day(world, monkeypatch):
    monkeypatch.setattr(janitor, "_SMALL_BYTES", 0)
    long = await world.say("ops", "ben", "word " * 10_000)
    await world.feed(Deleted("ops", long.id))
    await until(lambda: b"word word" not in bytes_in(world.settings.data_dir))
    before = world.store.size()
    world.wait(days=1)
    await world.bot.expire()
    await until(lambda: world.store.size() < before)


async def test_forgetting_someone_unknown_says_so(world):
    with pytest.raises(UserError, match="Nothing is stored"):
        forget(world.settings.data_dir, user="nobody")


async def test_damage_that_a_card_meets_stops_the_bot_with_the_remedy(world, monkeypatch):
    def malformed(*_):
        error = sqlite3.DatabaseError("database disk image is malformed")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error

    await world.talk("ops")
    await world.linked()
    monkeypatch.setattr(world.store.notes, "latest", malformed)
    await world.feed(world.command("1h", "ops"))
    task, world.task = world.task, asyncio.create_task(asyncio.sleep(0))
    with pytest.raises(UserError, match="is damaged"):
        await task
