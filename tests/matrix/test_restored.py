"""Which key store a restore keeps, when there is one already."""

import shutil

import pytest

from summbot.cards import InRoom
from summbot.chat import UserError
from summbot.cli.backup import back_up, restore_from
from summbot.store import Store
from tests.matrix.harness import page


async def test_the_present_keys_stay_unless_they_were_lost(bot, register, tmp_path, monkeypatch):
    monkeypatch.setenv("SUMMBOT_DATA_DIR", str(data := tmp_path / "data"))
    await bot.stop()
    data.mkdir()
    Store(data, "matrix").close()
    bot.folder = shutil.move(bot.folder, data / "matrix")
    [store] = bot.folder.glob("keys-*.db")
    back_up(file := tmp_path / "saved.zip", None)
    await bot.start()
    ana = await register("Ana", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    await ana.say(room, "under a key that is newer than the backup")
    await bot.until(bot.texts)
    await bot.stop()
    restore_from(file, None, replace=True)
    await bot.start()
    await ana.say(room, "under the same key")
    await bot.hears("under the same key")

    await bot.stop()
    store.unlink()
    with pytest.raises(UserError, match="missing or damaged"):
        await bot.start()  # It leaves a sound store behind, of another identity.
    restore_from(file, None, replace=True)
    await bot.start()
    await bot.platform.send(InRoom(room), page("card"), "key")
    assert [seen.text for seen in await ana.read(room, bot.id)] == ["card"]
