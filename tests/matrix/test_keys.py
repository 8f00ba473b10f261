"""Logins, encryption keys and outages."""

import asyncio
import json
import logging
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from signedjson.key import decode_verify_key_base64
from signedjson.sign import SignatureVerifyException, verify_signed_json

from summbot.cards import Direct, InRoom, TryLater, Undeliverable
from summbot.chat import Command, Deleted, Edited, Joined, Posted, UserError
from summbot.platforms.matrix.checks import check_keys
from summbot.platforms.matrix.server import Server
from tests.matrix.harness import Bot, page
from tests.matrix.homeserver import Homeserver, User


async def published(user, bot):
    return await user.call("POST", "keys", "query", body={"device_keys": {bot.id: []}})


def cross_signed(device, keys):
    user = device["user_id"]
    master, signer = keys["master_keys"][user], keys["self_signing_keys"][user]
    try:
        for signed, by in ((signer, master), (device, signer)):
            (public,) = by["keys"].values()
            verify_signed_json(signed, user, decode_verify_key_base64("ed25519", public, public))
    except SignatureVerifyException:
        return False
    return True


async def test_an_encrypted_room_is_read_and_never_logged(idle_bot, register, caplog):
    caplog.set_level(logging.DEBUG)
    bot, ana = await idle_bot.start(), await register("Ana", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    said = await ana.say(room, "zebra on the 12th")
    await ana.edit(room, said, "zebra on the 19th")
    await ana.send(room, {"membership": "join", "body": "zebra"}, "m.room.member")
    await ana.send(room, {"redacts": said}, "m.room.redaction")
    await ana.send(room, {"msgtype": 5, "body": ["zebra"]})
    await ana.say(room, "!summarize ask zebra")
    await bot.first(Command, text="ask zebra")
    await bot.platform.send(Direct(ana.id), page("zebra"), "key")

    assert bot.texts() == ["zebra on the 12th"]
    assert bot.all(Edited, message=said, text="zebra on the 19th")
    assert not bot.all(Deleted) and len(bot.all(Joined)) == 1
    seen = bot.room_at("zebra on the 12th")
    assert seen.encrypted and not seen.shares_history
    token = json.loads((bot.folder / "login.json").read_text())[bot.id]
    assert caplog.text and "zebra" not in caplog.text and token not in caplog.text
    assert all(path.stat().st_mode & 0o077 == 0 for path in [bot.folder, *bot.folder.iterdir()])


async def test_a_late_key_makes_a_message_readable_across_a_restart(bot, register):
    ana = await register("Ana", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    await ana.sync()
    await ana.client.joined_members(room)
    await ana.sync()
    await ana.client.keys_claim(ana.client.get_missing_sessions(room))
    withheld = list(ana.client.olm.share_group_session_parallel(room, [bot.id], True))
    ana.client.olm.outbound_group_sessions[room].shared = True
    late, gone, command = [await ana.say(room, text) for text in ("late", "deleted", "!summarize")]
    await ana.redact(room, gone)
    await bot.first(Deleted, message=gone)
    assert bot.all(Posted)[0].message.unreadable and not any(bot.texts())

    await bot.stop()
    await ana.call("PUT", "sendToDevice", "m.room.encrypted", "t", body=withheld[0][1])
    await bot.start()
    assert [(p.message.id, p.live) for p in bot.all(Posted) if not p.message.unreadable] == [(late, True)]
    assert bot.all(Command, id=command) and bot.all(Deleted, message=command)


async def test_another_persons_ciphertext_stays_unreadable(bot, register):
    ana, eve = await register("Ana", keys=True), await register("Eve")
    room = await bot.enter(ana, await ana.create_room("release", eve, encrypted=True))
    await ana.say(room, "secret")
    await eve.send(room, (await eve.history(room))[-1]["content"], "m.room.encrypted")
    await bot.until(lambda: len(bot.texts()) == 2)
    assert bot.texts() == ["secret", ""]


async def test_the_device_is_cross_signed_and_stays_the_same(bot, register):
    ana = await register("Ana")
    for devices, lose_everything in ((1, False), (2, True)):
        await bot.stop()
        if lose_everything:
            shutil.rmtree(bot.folder)
        await bot.start()
        report = await check_keys(bot.platform._settings, bot.folder)
        keys = await published(ana, bot)
        assert len(keys["device_keys"][bot.id]) == devices
        (device,) = [device for id_, device in keys["device_keys"][bot.id].items() if id_ in report]
        assert cross_signed(device, keys)


async def test_a_client_that_trusts_only_cross_signed_devices_is_served(idle_bot, register):
    ana, account = await register("Ana", keys=True), await register("Summbot", keys=True)
    idle_bot.account, idle_bot.id = account, account.id  # It has a second device, which nobody signed.
    bot = await idle_bot.start()
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    await ana.sync()
    keys, devices = await published(ana, bot), ana.client.device_store[bot.id]
    for id_, device in keys["device_keys"][bot.id].items():
        if not cross_signed(device, keys):
            ana.client.blacklist_device(devices[id_])
    await ana.say(room, "for signed devices")
    await bot.hears("for signed devices")
    assert [seen.text for seen in await account.read(room)] == [""]

    await bot.platform.send(InRoom(room), page("card"), "key")
    assert [seen.text for seen in await ana.read(room, bot.id)] == ["card"]
    (signed,) = [device for device in devices.values() if not ana.client.olm.is_device_blacklisted(device)]
    assert (await ana.history(room))[-1]["content"]["sender_key"] == signed.curve25519


async def test_one_time_keys_are_refilled_from_none(bot, register):
    ana = await register("Ana", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", encrypted=True))
    await bot.stop()
    (device,) = (await published(ana, bot))["device_keys"][bot.id]
    claim = {"one_time_keys": {bot.id: {device: "signed_curve25519"}}}
    while (await ana.call("POST", "keys", "claim", body=claim))["one_time_keys"]:
        pass
    await bot.start()
    await ana.say(room, "still readable")
    await bot.hears("still readable")


@pytest.mark.parametrize("remains", [b"", b"not a database" * 100])
async def test_a_lost_key_store_stops_the_start(idle_bot, remains):
    await (await idle_bot.start()).stop()
    (store,) = idle_bot.folder.glob("keys-*.db")
    store.write_bytes(remains)
    with pytest.raises(UserError, match=r"from a backup, or delete .*login\.json"):
        await idle_bot.start()
    (idle_bot.folder / "login.json").unlink()
    await idle_bot.start()
    assert (await check_keys(idle_bot.platform._settings, idle_bot.folder)).endswith(", cross-signed")


async def test_refused_credentials_stop_the_bot(idle_bot):
    with pytest.raises(UserError, match=r"matrix\.password"):
        await idle_bot.start(password="wrong")
    with pytest.raises(UserError, match="belongs to"):
        await idle_bot.start(user_id="@other:localhost", access_token=idle_bot.account.token)
    await idle_bot.start(password=None, access_token=idle_bot.account.token)
    await idle_bot.account.call("POST", "logout", body={})
    await idle_bot.stop()
    with pytest.raises(UserError, match=r"matrix\.access_token"):
        await idle_bot.start(password=None, access_token=idle_bot.account.token)


async def test_an_outage_passes_and_a_revoked_token_does_not(tmp_path, monkeypatch):
    server = await asyncio.to_thread(Homeserver(tmp_path, on_disk=True).start)
    ana, bot = await User.register(server, "Ana"), Bot(await User.register(server, "Bot"), tmp_path / "bot")
    try:
        await bot.start()
        room = await bot.enter(ana, await ana.create_room("release"))
        server.stop()
        monkeypatch.setattr("summbot.platforms.matrix.platform.START_SECONDS", 0.1)
        with pytest.raises(TryLater):
            await bot.platform.may_read(room, ana.id)
        await asyncio.to_thread(server.start)
        await ana.say(room, "back")
        await bot.hears("back")
        await bot.account.call("POST", "logout", "all", body={})
        await ana.say(room, "this ends the waiting sync")
        with pytest.raises(UserError, match="does not accept the token"):
            await bot.task
    finally:
        server.stop()
        await asyncio.gather(bot.stop(), ana.close(), bot.account.close())


@pytest.mark.parametrize(
    ("status", "body", "seconds"),
    [
        (429, '{"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 2500}', 2.5),
        (502, "<html>Bad gateway</html>", 0),
        (404, "<html>No such site</html>", 0),
        (200, '{"cut short', 0),
        (403, '{"errcode": "M_FORBIDDEN", "error": "zebra"}', None),
    ],
)
async def test_failures_are_told_apart(status, body, seconds):
    async def answer(_):
        return web.Response(status=status, text=body)

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app) as stub:
        server = Server(f"http://127.0.0.1:{stub.port}")
        with pytest.raises(Undeliverable if seconds is None else TryLater) as raised:
            await server.get("sync")
        await server.close()
    assert getattr(raised.value, "seconds", None) == seconds and "zebra" not in str(raised.value)


async def test_one_members_malformed_key_does_not_silence_the_room(bot, register):
    ana, eve = await register("Ana", keys=True), await register("Eve", keys=True)
    room = await bot.enter(ana, await ana.create_room("release", eve, encrypted=True))
    claim = {"one_time_keys": {eve.id: {eve.client.device_id: "signed_curve25519"}}}
    while (await ana.call("POST", "keys", "claim", body=claim))["one_time_keys"]:
        pass
    await eve.call("POST", "keys", "upload", body={"fallback_keys": {"signed_curve25519:A": "no object"}})
    await bot.platform.send(InRoom(room), page("card"), "key")
    assert [seen.text for seen in await ana.read(room, bot.id)] == ["card"]


async def test_the_deepest_key_message_that_the_server_takes_is_passed_over(bot, register):
    ana = await register("Ana")
    room = await bot.enter(ana, await ana.create_room("release"))
    for depth in range(990, 0, -1):
        nested = "[" * depth + "]" * depth
        async with ana.http.put(
            f"{ana.url}/_matrix/client/v3/sendToDevice/m.room.encrypted/{depth}",
            data=f'{{"messages": {{"{bot.id}": {{"*": {{"a": {nested}}}}}}}}}',
            headers={"Authorization": f"Bearer {ana.token}"},
        ) as answer:
            if answer.ok:
                break
    await ana.say(room, "after")
    await bot.hears("after")
