"""End-to-end encryption: matrix-nio's Olm machine and key store, driven by the bot's own requests."""

import asyncio
import json
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from nio import KeysClaimResponse, KeysQueryResponse, KeysUploadResponse, RoomKeyEvent, ToDeviceEvent
from nio.crypto import Olm
from nio.store import SqliteStore
from peewee import OperationalError

from summbot.cards import TryLater
from summbot.platforms.matrix.restored import RENEWED
from summbot.platforms.matrix.server import Server
from summbot.platforms.matrix.translate import SPOKEN, Json, dig, items, mapping, string

log = logging.getLogger(__name__)

for library in ("nio", "peewee"):  # They log whole events and stored keys.
    logging.getLogger(library).setLevel(logging.CRITICAL + 1)

_PEOPLE_AT_ONCE = 20
_NO_SPACE = "the encryption keys cannot be written. Is the disk full?"


class KeysLost(Exception):
    """The key store is not the one that this device published."""


def key_store(folder: Path, device: str) -> Path:
    return folder / f"keys-{quote(device, safe='')}.db"


class Crypto:
    def __init__(self, server: Server, user: str, device: str, folder: Path) -> None:
        self._server = server
        self._sharing = asyncio.Lock()
        path = key_store(folder, device)
        path.touch(0o600)
        try:
            self._olm = Olm(user, device, SqliteStore(user, device, str(folder), database_name=path.name))
            self._database = self._olm.store.database
            self._database.execute_sql(
                "CREATE TABLE IF NOT EXISTS owners (session TEXT PRIMARY KEY, user TEXT)"
            )
        except OperationalError:
            raise TryLater(_NO_SPACE) from None
        except Exception:  # A damaged file fails in peewee, SQLite or vodozemac, each in its own way.
            raise KeysLost from None

    def close(self) -> None:
        self._database.close()

    async def verify(self) -> bool:
        """Whether the server already has this device's keys. Raises `KeysLost` if it has others."""
        user, device = self._olm.user_id, self._olm.device_id
        answer = await self._server.post("keys", "query", body={"device_keys": {user: [device]}})
        published = string(answer, "device_keys", user, device, "keys", f"ed25519:{device}")
        if published not in ("", self._olm.account.identity_keys["ed25519"]):
            raise KeysLost
        return bool(published)

    async def publish(self) -> None:
        self._olm.account.shared = await self.verify()
        if self._was_restored():  # Use up the server's one-time keys: the backup may lack their other halves.
            claim = {"one_time_keys": {self._olm.user_id: {self._olm.device_id: "signed_curve25519"}}}
            for _ in range(await self._keys_left()):
                await self._server.post("keys", "claim", body=claim)
        await self._refill()

    def receive(self, sync: Json) -> None:
        for raw in items(sync, "to_device", "events"):
            if string(raw, "type") != "m.room.encrypted":
                continue
            # A key can be unwrapped only once, so keep all of it or none.
            with self._saving(), self._database.atomic():
                try:
                    key = self._olm.handle_to_device_event(ToDeviceEvent.parse_event(raw))
                except OperationalError:
                    raise
                except Exception as error:
                    log.warning("Skipped a malformed key message (%s)", type(error).__name__)
                    continue
                if isinstance(key, RoomKeyEvent):
                    owner = (f"{key.sender_key} {key.session_id}", key.sender)
                    self._database.execute_sql("INSERT OR IGNORE INTO owners VALUES (?, ?)", owner)

    async def maintain(self, sync: Json) -> None:
        """Refill the one-time keys, and open new channels to devices whose messages no longer decrypt."""
        left = mapping(sync, "device_one_time_keys_count").get("signed_curve25519", 0)
        if left < self._olm.account.max_one_time_keys:
            await self._refill()
        await self._unwedge()

    async def renew_channels(self, people: Collection[str]) -> None:
        """After a restore, once the waiting key messages are read and before anything is sent.

        The Olm sessions may have been used since the backup. Going on with them would use keys twice,
        and neither side could read the other.
        """
        if not self._was_restored():
            return
        done = {person for (person,) in self._database.execute_sql(f"SELECT person FROM {RENEWED}")}
        if not done:
            with self._saving():
                self._database.execute_sql("DELETE FROM olmsessions")
                self._olm.session_store = self._olm.store.load_sessions()
                self._note_renewed([self._olm.user_id])
        left = sorted({*people} - done - {self._olm.user_id})
        for start in range(0, len(left), _PEOPLE_AT_ONCE):
            some, known = left[start : start + _PEOPLE_AT_ONCE], self._olm.device_store
            await self._query(some)
            self._olm.wedged_devices = [each for user in some for each in known.active_user_devices(user)]
            await self._unwedge()
            self._note_renewed(some)
        with self._saving():
            self._database.execute_sql(f"DROP TABLE {RENEWED}")

    def _was_restored(self) -> bool:
        return bool(self._database.table_exists(RENEWED))

    def _note_renewed(self, people: Collection[str]) -> None:
        with self._saving(), self._database.atomic():
            for person in people:
                self._database.execute_sql(f"INSERT INTO {RENEWED} VALUES (?)", (person,))

    async def _unwedge(self) -> None:
        if self._olm.wedged_devices:
            await self._claim(self._olm.get_users_for_key_claiming())
            self._olm.wedged_devices.clear()
        while self._olm.outgoing_to_device_messages:
            message = self._olm.outgoing_to_device_messages.pop()
            await self._server.put("sendToDevice", message.type, uuid4().hex, body=message.as_dict())

    def has_key(self, room: str, sender: str, session: str) -> bool:
        return self._session(room, sender, session) is not None

    def decrypt(self, room: str, event: Json) -> Json:
        """The readable event, or the same one when it cannot be read."""
        session = self._session(room, event["sender"], string(event, "content", "session_id"))
        if session is None:
            return event
        try:
            inner = json.loads(session.decrypt(string(event, "content", "ciphertext"))[0])
        except Exception as error:
            log.warning("Could not decrypt %s (%s)", event["event_id"], type(error).__name__)
            return event
        content, kind = mapping(inner, "content"), string(inner, "type")
        if relation := dig(event, "content", "m.relates_to"):
            content["m.relates_to"] = relation
        # The server cannot check the right to send what is inside, so it is never state or a redaction.
        trusted = kind in (*SPOKEN, "m.reaction") and string(inner, "room_id") == room
        return event | {"type": kind if trusted else "ignored", "content": content}

    async def devices(self, people: Collection[str]) -> set[tuple[str, str]]:
        """Asked anew for each card, so that a device that has signed out gets no more keys."""
        if (answer := await self._query(people)) is None:
            raise TryLater("the recipient's list of devices is malformed")
        found = {(p, device.id) for p in people for device in self._olm.device_store.active_user_devices(p)}
        if not found and answer.get("failures"):
            raise TryLater("the recipient's server did not list their devices")
        return found

    async def _query(self, people: Collection[str]) -> Json | None:
        answer = await self._server.post("keys", "query", body={"device_keys": {p: [] for p in people}})
        return answer if self._learn(KeysQueryResponse, answer) else None

    async def encrypt(self, room: str, people: Collection[str], content: Json) -> Json:
        async with self._sharing:
            devices = await self.devices(people)
            olm = self._olm
            if (
                olm.should_share_group_session(room)
                or olm.outbound_group_sessions[room].users_shared_with != devices
            ):
                await self._share(room, people)
                if devices and not olm.outbound_group_sessions[room].users_shared_with:
                    raise TryLater("none of the recipient's devices has a key left to reach it with")
            sealed: Json = olm.group_encrypt(room, {"type": "m.room.message", "content": content})
        return sealed | {key: content[key] for key in ["m.relates_to"] if key in content}

    async def _share(self, room: str, people: Collection[str]) -> None:
        await self._claim(self._olm.get_missing_sessions(list(people)))
        self._olm.create_outbound_group_session(room)
        session = self._olm.outbound_group_sessions[room]
        for devices, body in self._olm.share_group_session_parallel(
            room, people, ignore_unverified_devices=True
        ):
            await self._server.put("sendToDevice", "m.room.encrypted", uuid4().hex, body=body)
            session.users_shared_with.update(devices)
        session.shared = True

    async def _claim(self, devices: Mapping[str, Collection[str]]) -> None:
        if devices:
            wanted = {user: dict.fromkeys(ids, "signed_curve25519") for user, ids in devices.items()}
            answer = await self._server.post("keys", "claim", body={"one_time_keys": wanted})
            for user, keys in mapping(answer, "one_time_keys").items():
                for device, key in mapping(keys).items():  # Singly, so that a bad key costs only its device.
                    self._learn(KeysClaimResponse, {"one_time_keys": {user: {device: key}}})

    def _learn(self, response: Any, answer: Json) -> bool:
        try:
            self._olm.handle_response(response.from_dict({"failures": {}} | answer))
        except OperationalError:
            raise TryLater(_NO_SPACE) from None
        except Exception as error:  # Other people's clients wrote these keys.
            log.warning("Skipped a device's malformed keys (%s)", type(error).__name__)
            return False
        return True

    async def _keys_left(self) -> int:
        counts = mapping(await self._server.post("keys", "upload", body={}), "one_time_key_counts")
        return int(counts.get("signed_curve25519", 0))

    async def _refill(self) -> None:
        self._olm.uploaded_key_count = await self._keys_left()
        if self._olm.should_upload_keys:
            keys = self._olm.share_keys()
            with self._saving():
                self._olm.save_account()  # First, or a crash leaves keys on the server that the bot has lost.
                await self._server.post("keys", "upload", body=keys)
                self._olm.handle_response(KeysUploadResponse(0, self._olm.account.max_one_time_keys))

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """When the disk refuses a write, go back to what it holds, so that the work can be done again."""
        try:
            yield
        except OperationalError:
            self._olm = Olm(self._olm.user_id, self._olm.device_id, self._olm.store)
            raise TryLater(_NO_SPACE) from None

    def _session(self, room: str, sender: str, session: str) -> Any:
        """Only the sender's own, or a newcomer could repost old ciphertext to have it read to them."""
        for key, sessions in self._olm.inbound_group_store[room].items():
            if session in sessions:
                owner = self._database.execute_sql(
                    "SELECT user FROM owners WHERE session = ?", (f"{key} {session}",)
                )
                if owner.fetchone() == (sender,):
                    return sessions[session]
        return None
