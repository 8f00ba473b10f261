"""A real Synapse on loopback, and people who use it through a client of their own."""

import asyncio
import base64
import json
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from dataclasses import dataclass
from urllib.parse import quote

import aiohttp
import nio
from nio.store import SqliteMemoryStore

PASSWORD = "correct horse battery"
UNLIMITED = {"per_second": 1000, "burst_count": 1000}
MEGOLM = {"algorithm": "m.megolm.v1.aes-sha2"}


async def eventually(probe, seconds=60):
    """The first true result of `probe`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            result = probe()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.05)


class Homeserver:
    """With `on_disk`, it keeps its data and its port across `stop` and `start`."""

    def __init__(self, folder, *, on_disk=False, **overrides):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.folder = folder
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        database = str(folder / "synapse.db") if on_disk else ":memory:"
        settings = {
            "server_name": "localhost",
            "macaroon_secret_key": "test",
            "media_store_path": str(folder / "media"),
            "signing_key": "ed25519 a_t " + base64.b64encode(secrets.token_bytes(32)).decode().rstrip("="),
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": database}},
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "report_stats": False,
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            "caches": {"sync_response_cache_duration": 0},
            **dict.fromkeys(["rc_message", "rc_registration", "rc_room_creation"], UNLIMITED),
            "rc_joins_per_room": UNLIMITED,
            "rc_joins": {"local": UNLIMITED},
            "rc_login": dict.fromkeys(["address", "account", "failed_attempts"], UNLIMITED),
            "rc_invites": dict.fromkeys(["per_room", "per_user", "per_issuer"], UNLIMITED),
        }
        (folder / "synapse.json").write_text(json.dumps(settings | overrides))

    def start(self):
        command = [sys.executable, "-m", "synapse.app.homeserver", "-c", "synapse.json"]
        with (self.folder / "synapse.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                direct.open(f"{self.url}/_matrix/client/versions", timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        self.stop()
        raise RuntimeError("Synapse did not start:\n" + (self.folder / "synapse.log").read_text()[-3000:])

    def stop(self):
        self.process.kill()
        self.process.wait()


@dataclass
class Seen:
    """A message as its reader sees it: decrypted, with its latest edit applied."""

    id: str
    room: str
    sender: str
    content: dict  # Empty when the reader has no key.
    encrypted: bool
    edits: int = 0

    @property
    def text(self):
        return self.content.get("body", "")

    @property
    def html(self):
        return self.content.get("formatted_body", "")


class User:
    """With `keys`, the person has a matrix-nio device that encrypts wherever the room does. Call `close`."""

    @classmethod
    async def register(cls, homeserver, name, *, keys=False):
        self = cls()
        self.name, self.url, self.token, self.client = name, homeserver.url, "", None
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        request = {"username": f"{name.lower()}-{secrets.token_hex(4)}", "password": PASSWORD}
        account = await self.call("POST", "register", body=request | {"auth": {"type": "m.login.dummy"}})
        self.id, self.token = account["user_id"], account["access_token"]
        await self.rename(name)
        if keys:
            config = nio.AsyncClientConfig(store=SqliteMemoryStore, encryption_enabled=True)
            self.client = nio.AsyncClient(self.url, self.id, config=config)
            self.client.restore_login(self.id, account["device_id"], self.token)
            await self.client.keys_upload()
        return self

    async def close(self):
        await self.http.close()
        if self.client:
            await self.client.close()

    async def call(self, method, *path, body=None, status=200, **query):
        url = "/".join([self.url, "_matrix/client/v3", *(quote(part, safe="") for part in path)])
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        async with self.http.request(method, url, json=body, params=query, headers=headers) as response:
            answer = await response.json()
            assert response.status == status, answer
            return answer

    async def rename(self, name):
        await self.call("PUT", "profile", self.id, "displayname", body={"displayname": name})

    async def create_room(self, name=None, *members, encrypted=False, visibility="shared", **more):
        """`members` are invited, and join."""
        state = [{"type": "m.room.history_visibility", "content": {"history_visibility": visibility}}]
        state += [{"type": "m.room.encryption", "content": MEGOLM}] if encrypted else []
        request = {"preset": "private_chat", "initial_state": state, "invite": [user.id for user in members]}
        request |= {"name": name} if name else {}
        room = (await self.call("POST", "createRoom", body=request | more))["room_id"]
        for member in members:
            await member.join(room)
        return room

    async def open_direct(self, user_id, *, encrypted=False):
        return await self.create_room(encrypted=encrypted, is_direct=True, invite=[user_id])

    async def invite(self, room, user_id):
        await self.call("POST", "rooms", room, "invite", body={"user_id": user_id})

    async def join(self, room):
        await self.call("POST", "join", room, body={})

    async def leave(self, room):
        await self.call("POST", "rooms", room, "leave", body={})

    async def kick(self, room, user_id):
        await self.call("POST", "rooms", room, "kick", body={"user_id": user_id})

    async def members(self, room):
        return set((await self.call("GET", "rooms", room, "joined_members"))["joined"])

    async def wait_for_member(self, room, user_id):
        async def joined():
            return user_id in await self.members(room)

        await eventually(joined)

    async def set_state(self, room, kind, content):
        await self.call("PUT", "rooms", room, "state", kind, "", body=content)

    async def send(self, room, content, kind="m.room.message"):
        if self.client:
            await self.sync()
            sent = await self.client.room_send(room, kind, content, ignore_unverified_devices=True)
            return sent.event_id
        return (await self.call("PUT", "rooms", room, "send", kind, secrets.token_hex(), body=content))[
            "event_id"
        ]

    async def say(self, room, text, *, reply_to=None, thread=None, mentions=(), msgtype="m.text"):
        content = {"msgtype": msgtype, "body": text, "m.mentions": {"user_ids": list(mentions)}}
        relation = {"m.in_reply_to": {"event_id": reply_to or thread}} if reply_to or thread else {}
        if thread:
            relation |= {"rel_type": "m.thread", "event_id": thread, "is_falling_back": not reply_to}
        return await self.send(room, content | ({"m.relates_to": relation} if relation else {}))

    async def edit(self, room, event, text):
        new = {"m.new_content": {"msgtype": "m.text", "body": text}}
        relation = {"m.relates_to": {"rel_type": "m.replace", "event_id": event}}
        return await self.send(room, {"msgtype": "m.text", "body": f"* {text}"} | new | relation)

    async def redact(self, room, event):
        await self.call("PUT", "rooms", room, "redact", event, secrets.token_hex(), body={})

    async def react(self, room, event, key):
        relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
        return await self.send(room, {"m.relates_to": relation}, "m.reaction")

    async def receipt(self, room, event, thread=None):
        body = {"thread_id": thread} if thread else {}
        await self.call("POST", "rooms", room, "receipt", "m.read", event, body=body)

    async def typing(self, room, on=True):
        await self.call("PUT", "rooms", room, "typing", self.id, body={"typing": on, "timeout": 30_000})

    async def sync(self):
        await self.client.sync()
        if self.client.should_upload_keys:
            await self.client.keys_upload()
        if self.client.should_query_keys:
            await self.client.keys_query()

    async def history(self, room):
        """Every event as the server holds it, oldest first."""
        events, start = [], {}
        while True:
            page = await self.call("GET", "rooms", room, "messages", dir="b", limit=1000, **start)
            events += page["chunk"]
            if "end" not in page:
                return events[::-1]
            start = {"from": page["end"]}

    async def read(self, room, sender=None):
        """The room's messages, or only those from `sender`."""
        history, seen = await self.history(room), {}
        if self.client:
            await self.sync()
        for event in history:
            encrypted = event["type"] == "m.room.encrypted"
            if sender not in (None, event["sender"]) or not (encrypted or event["type"] == "m.room.message"):
                continue
            content = self.decrypt(event) if encrypted else event["content"]
            relation = event["content"].get("m.relates_to", {})
            if relation.get("rel_type") != "m.replace":
                seen[event["event_id"]] = Seen(event["event_id"], room, event["sender"], content, encrypted)
            elif original := seen.get(relation["event_id"]):
                original.content, original.edits = content.get("m.new_content", {}), original.edits + 1
        return list(seen.values())

    async def direct_rooms(self, bot_id):
        """The chats that hold only this person and the bot, after accepting the bot's invitations."""
        only = json.dumps({"room": {"timeline": {"limit": 1}}})
        rooms = (await self.call("GET", "sync", filter=only)).get("rooms", {})
        for room, part in rooms.get("invite", {}).items():
            if any(event["sender"] == bot_id for event in part["invite_state"]["events"]):
                await self.join(room)
        found = []
        for room in (await self.call("GET", "joined_rooms"))["joined_rooms"]:
            state = await self.call("GET", "rooms", room, "state")
            people = {event["state_key"] for event in state if event["type"] == "m.room.member"}
            if people == {self.id, bot_id} and all(event["type"] != "m.room.name" for event in state):
                found.append(room)
        return found

    async def dms(self, bot_id):
        return [seen for room in await self.direct_rooms(bot_id) for seen in await self.read(room, bot_id)]

    def decrypt(self, event):
        if not self.client or not event["content"]:
            return {}
        try:
            return self.client.decrypt_event(nio.Event.parse_event(event)).source["content"]
        except nio.EncryptionError:
            return {}
