"""With the real store and bot. The Matrix keys are tested in tests/e2e/test_operation.py."""

import gc
import json
import random
import re
import shutil
import sqlite3
import zipfile
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest

from summbot.cards import TryLater
from summbot.chat import Posted
from summbot.cli.backup import MANIFEST
from summbot.cli.forget import forget
from summbot.store import Store
from tests.bot.harness import TALK, World, bytes_in

DATA, FILE, IDS = Path("data"), Path("saved.zip"), count()


@pytest.fixture(autouse=True)
def config(summbot):
    Path("config.yaml").write_text("data_dir: data")


@asynccontextmanager
async def bot(ago=timedelta(0), platform=None):
    world = World(DATA, platform=platform)
    world.now, world._ids = datetime.now(UTC) - ago, IDS
    await world.start()
    try:
        await world.room("ops")
        yield world
    finally:
        await world.stop()


@pytest.fixture
async def saved(summbot):
    async with bot(timedelta(hours=1)) as world:
        await world.talk("ops")
        await world.say("ops", "dee", "The zeppelin is late")
        assert summbot("backup", FILE).status == 0


def contents():
    gc.collect()  # A stopped bot's threads leave connections, whose closing changes the files.
    return {path: path.read_bytes() for path in DATA.rglob("*") if path.is_file()}


def names_here():
    return sorted(path.name for path in Path().iterdir())


def rewrite(changes):
    with zipfile.ZipFile(FILE) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(FILE, "w") as archive:
        for name, content in (files | changes).items():
            archive.writestr(name, content)


def manifest_with(**changes):
    with zipfile.ZipFile(FILE) as archive:
        return {MANIFEST: json.dumps(json.loads(archive.read(MANIFEST)) | changes)}


async def test_a_running_bots_history_comes_back_for_its_owner_alone(summbot, saved):
    shutil.rmtree(DATA)
    result = summbot("restore", FILE)
    assert (result.status, "run summbot forget for it again" in result.out) == (0, True)
    assert names_here() == ["config.yaml", "data", "saved.zip"]
    assert not [path for path in (FILE, DATA, *contents()) if path.stat().st_mode & 0o077]
    async with bot() as world:
        assert "7 messages" in (await world.ask("1d", "ops")).text
        assert "zeppelin" in (await world.ask("ask is the zeppelin late?", "ops")).text


def test_a_backup_holds_no_half_of_a_transaction(summbot, saved):
    with closing(Store(DATA, "memory")) as store, store.db.transaction():
        store.eraser.messages_of("ops")
        assert summbot("backup", "during.zip").status == 0
    with zipfile.ZipFile("during.zip") as archive:
        assert b"zeppelin is late" in archive.read("history-memory.db")


@pytest.mark.parametrize(("file", "cause"), [(FILE, "exists"), ("nowhere/new.zip", "No such file")])
def test_a_backup_replaces_nothing_and_names_what_is_wrong(summbot, saved, file, cause):
    before = FILE.read_bytes()
    result = summbot("backup", file)
    assert (result.status, cause in result.err, FILE.read_bytes()) == (2, True, before)


def test_nothing_and_damage_are_not_backed_up(summbot):
    assert "holds no history" in summbot("backup", FILE).err
    DATA.mkdir()
    (DATA / "history-slack.db").write_bytes(b"garbage" * 999)
    assert "is damaged" in summbot("backup", FILE).err
    assert names_here() == ["config.yaml", "data"]


async def test_a_running_bot_and_present_data_are_refused(summbot, saved):
    async with bot():
        assert "Another summbot is using" in summbot("restore", FILE, "--replace").err
    before = contents()
    assert "--replace" in summbot("restore", FILE).err
    assert contents() == before


def newer_history():
    with (
        zipfile.ZipFile(FILE) as archive,
        closing(sqlite3.connect(archive.extract("history-memory.db"))) as db,
    ):
        db.execute("PRAGMA user_version = 999")
    rewrite({"history-memory.db": Path("history-memory.db").read_bytes()})


def outside_path():
    rewrite(manifest_with(files=["history-memory.db", "../outside"]) | {"../outside": "x"})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (FILE.unlink, "No such file"),
        (lambda: FILE.write_bytes(FILE.read_bytes()[:-99]), "is damaged"),
        (lambda: zipfile.ZipFile(FILE, "w").close(), "not a summbot backup"),
        (lambda: rewrite({"history-memory.db": "garbage" * 999}), "is damaged"),
        (lambda: rewrite(manifest_with(format=2)), "newer summbot"),
        (lambda: rewrite(manifest_with(files=[])), "is damaged"),
        (lambda: rewrite(manifest_with(matrix_user="@other:localhost")), "another bot"),
        (newer_history, "newer summbot"),
        (outside_path, "not a summbot backup"),
    ],
)
def test_a_bad_archive_changes_nothing(summbot, saved, spoil, cause):
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    Path("config.yaml").write_text(json.dumps({"data_dir": "data", "matrix": matrix}))
    before = contents()
    spoil()
    result = summbot("restore", FILE, "--replace")
    assert (result.status, cause in result.err) == (2, True), result.err
    assert contents() == before
    assert not Path("outside").exists()


def test_a_flipped_bit_is_refused_or_harmless(summbot, saved):
    sound, dice, statuses = FILE.read_bytes(), random.Random(0), set()
    for at in [*dice.sample(range(len(sound)), 20), *range(len(sound) - 150, len(sound), 5)]:
        shutil.rmtree(DATA)
        FILE.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << dice.randrange(8)]) + sound[at + 1 :])
        statuses.add(status := summbot("restore", FILE).status)
        assert (b"zeppelin is late" in bytes_in(DATA)) == (status == 0)
    assert statuses == {0, 2}


async def test_replacing_keeps_the_old_data_and_what_people_opted_out_of(summbot, saved):
    async with bot() as world:
        await world.say("ops", "ben", "The xylophone came after the backup")
        for person, text in (("dee", "forget me"), ("ana", "off"), ("cy", "mute")):
            await world.ask(text, "ops", person)
    forget(DATA, user="cy")
    async with bot() as world:
        await world.ask("mute", "ops", "cy")
    result = summbot("restore", FILE, "--replace")
    aside = Path(re.search(r"data/replaced-[^.]+", result.out)[0])
    assert b"xylophone" in bytes_in(aside)
    shutil.rmtree(aside)
    assert b"zeppelin" not in bytes_in(DATA)
    with closing(Store(DATA, "memory")) as store:
        assert [each.text for each in store.notes.everything("ops")] == [t for who, t in TALK if who == "ben"]
        assert store.people.preferences("ana").off
        assert store.people.muted("cy") == {"ops"}


async def test_what_was_sent_since_the_backup_is_not_sent_again(summbot):
    async def down(*_, **__):
        raise TryLater("down")

    async with bot(timedelta(hours=3)) as world:
        server = world.platform
        await world.ask(f"daily {world.now + timedelta(hours=1):%H:%M}", "ops", "cy")
        await world.read("ops")
        server.may_read = down
        await world.feed(world.command("1h", "ops", "ben"))
        assert summbot("backup", FILE).status == 0
        del server.may_read
        events = [Posted(world.message("ops", who, text)) for who, text in TALK]
        world.now = datetime.now(UTC) - timedelta(minutes=1)
        events += [Posted(world.message("ops", "ana", "back")), world.command("forget me", "ops", "ben")]
        await world.feed(*events[:-1])
        await world.news()
        await world.feed(events[-1])
        await world.news()
    assert len(server.sent) == 5
    shutil.rmtree(DATA)
    assert summbot("restore", FILE).status == 0
    server.sent = {key: sent for key, sent in server.sent.items() if sent.to.person == "ben"}
    async with bot(platform=server) as world:
        assert len(await world.news()) == 2  # The card that was owed is found, and the digest passed over.
        await world.feed(*events)
        assert await world.news() == []
        assert {each.author.id for each in world.store.notes.everything("ops")} == {"ana", "cy"}


async def test_an_opt_out_that_is_read_days_late_holds_without_an_answer():
    async with bot() as world:
        await world.talk("ops")
        late = [world.command(text, "ops", "ben") for text in ("1h", "forget me", "off", "nonsense")]
        world.wait(days=3)
        await world.feed(*late)
        assert await world.news() == []
        assert {each.author.id for each in world.store.notes.everything("ops")} == {"cy"}
        assert world.store.people.preferences("ben").off
