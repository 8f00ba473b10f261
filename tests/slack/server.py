"""A strict Slack on loopback, for a bot in this process or another. The app is the one in the manifest.

    async with SlackServer() as slack:
        ana = slack.add_user("Ana")
        room = slack.add_channel("release", [ana])
        ...start the bot with `slack.settings` as its `slack:` section...
        await slack.connected()
        slack.post(room, ana, "ship it")
        await slack.command(room, ana, "2h")
        [card] = await until(lambda: slack.dms(ana))

`Workspace` has what people do and see. This file adds commands, the transports and the faults.
"""

import asyncio
import hashlib
import hmac
import json
import math
import random
import time
from collections import defaultdict, deque
from contextlib import suppress
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from summbot.platforms.slack.manifest import MANIFEST, SCOPES
from tests.slack.block_rules import SlackError
from tests.slack.web_api import CALLS_A_MINUTE, WebApi
from tests.slack.workspace import BOT, TEAM, Workspace

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-loopback-bot", "xapp-loopback-app", "loopback-signing-secret"
ACK_SECONDS = 3


async def until(condition, seconds=20):
    """Wait for `condition()` to be true, and return its value."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):  # noqa: ASYNC110 - It may depend on another process.
            await asyncio.sleep(0.01)
    return value


def signature_headers(body, secret=SIGNING_SECRET, age=0):
    stamp = str(int(time.time() - age))
    digest = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={digest}"}


class SlackServer(Workspace):
    def __init__(self, *, minute=60, retry_after=(0, 1, 5), seed=0):
        """`minute` is the length of a rate limit's window. Slack's own retries come after 0, 60 and 300 s."""
        super().__init__(self._emit_event)
        self.api = WebApi(self, SCOPES)
        self.minute, self.retry_after = minute, retry_after
        self.request_url = None  # Set it to deliver by HTTP, not Socket Mode.
        self.lose_events = False
        self.duplicate_rate = 0.0  # The share of events that are sent twice.
        self.reorder_seconds = 0.0  # Each event is held back by up to this long.
        self.calls = []  # (method, arguments)
        self.errors = []  # (method, code), without the injected ones.
        self.acked = []  # Payloads.
        self.answers = []  # The texts that acknowledgements carried, which Slack shows to whoever asked.
        self.connections = 0
        self.port = 0
        self._random = random.Random(seed)
        self._faults, self._recent = defaultdict(deque), defaultdict(deque)
        self._revoked, self._tickets, self._deliveries = set(), set(), set()
        self._sockets, self._acks = {}, {}
        self._runner = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        for delivery in self._deliveries:
            delivery.cancel()
        await asyncio.gather(*self._deliveries, return_exceptions=True)
        await self.stop()

    @property
    def settings(self):
        return {
            "bot_token": BOT_TOKEN,
            "app_token": APP_TOKEN,
            "api_url": f"http://127.0.0.1:{self.port}/api/",
        }

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_get("/link", self._serve_socket)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        self.drop_sockets()
        self._tickets.clear()
        await self._runner.cleanup()

    async def restart(self, down=0):
        await self.stop()
        await asyncio.sleep(down)
        await self.start()

    async def connected(self, seconds=60):
        await until(lambda: self._sockets, seconds)

    async def settled(self):
        """Wait until every event has been acknowledged or given up."""
        await until(lambda: not self._deliveries, 60)

    def count(self, method):
        return sum(name == method for name, _ in self.calls)

    async def command(self, channel, user, text=""):
        """Type `/summarize text`. Like a shortcut or a press, it is never resent: True if acknowledged."""
        self.api.need("commands")
        [declared] = MANIFEST["features"]["slash_commands"]
        where = {"team_id": TEAM, "channel_id": channel, "channel_name": self.channels[channel].name}
        payload = {"command": declared["command"], "text": text, "user_id": user, "trigger_id": self.new_ts()}
        return await self.attempt("slash_commands", payload | where)

    async def shortcut(self, channel, ts, user):
        [declared] = MANIFEST["features"]["shortcuts"]
        target = {"channel": {"id": channel}, "message": self.view(channel, ts), "message_ts": ts}
        return await self._interact("message_action", user, callback_id=declared["callback_id"], **target)

    async def press(self, shown, user, button):
        container = {"type": "message", "channel_id": shown.channel, "message_ts": shown.ts}
        action = shown.buttons[button] | {"block_id": "b1", "action_ts": self.new_ts()}
        return await self._interact(
            "block_actions",
            user,
            actions=[action],
            container=container if shown.channel else {"type": "view"},
        )

    def fail(self, method, fault, times=1):
        """Spoil the next calls of a method, or of any with "*".

        `fault` is an HTTP status, a Slack error code, "drop_request" (nothing happens), or "drop_reply" or
        "fail_after" (the call takes effect, but the connection is cut or the answer is a 500).
        None lets a call through.
        """
        self._faults[method].extend([fault] * times)

    def heal(self):
        self._faults.clear()
        self.lose_events, self.duplicate_rate, self.reorder_seconds = False, 0.0, 0.0

    def drop_sockets(self):
        for transport in self._sockets.values():
            transport.abort()
        self._sockets.clear()

    async def disconnect(self, reason="refresh_requested"):
        for socket in list(self._sockets):
            await socket.send_json({"type": "disconnect", "reason": reason})

    async def send_frame(self, text):
        await next(iter(self._sockets)).send_str(text)

    def revoke(self, token=BOT_TOKEN):
        self._revoked.add(token)
        if token == BOT_TOKEN:
            self.event("tokens_revoked", tokens={"bot": [BOT]})
        else:
            self.drop_sockets()

    async def attempt(self, kind, payload, retry=0):
        """Send one payload once, and tell whether it was acknowledged in time."""
        with suppress(aiohttp.ClientError, OSError):
            async with asyncio.timeout(ACK_SECONDS):
                if await (self._by_http if self.request_url else self._by_socket)(kind, payload, retry):
                    self.acked.append(payload)
                    return True
        return False

    async def _interact(self, kind, user, **fields):
        who = {"team": {"id": TEAM}, "user": {"id": user}, "trigger_id": self.new_ts()}
        return await self.attempt("interactive", {"type": kind, **who, **fields})

    def _emit_event(self, subscription, event):
        if self.lose_events or subscription not in MANIFEST["settings"]["event_subscriptions"]["bot_events"]:
            return
        if not (self.connections or self.request_url):  # The app is not yet installed.
            return
        if subscription == "reaction_added":
            self.api.need("reactions:read")
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": self.new_id("Ev"), "event": event}
        for _ in range(1 + (self._random.random() < self.duplicate_rate)):
            delivery = asyncio.create_task(
                self._deliver(payload, self._random.random() * self.reorder_seconds)
            )
            self._deliveries.add(delivery)
            delivery.add_done_callback(self._deliveries.discard)

    async def _deliver(self, payload, delay):
        for retry, wait in enumerate((delay, *self.retry_after)):
            await asyncio.sleep(wait)
            if await self.attempt("events_api", payload, retry):
                return

    async def _by_socket(self, kind, payload, retry):
        if not self._sockets:
            return False
        socket, envelope = self._random.choice(list(self._sockets)), self.new_id("envelope-")
        self._acks[socket][envelope] = ack = asyncio.get_running_loop().create_future()
        await socket.send_json(
            {"envelope_id": envelope, "type": kind, "payload": payload, "retry_attempt": retry}
        )
        return await ack

    async def _by_http(self, kind, payload, retry):
        if kind == "events_api":
            body, content = json.dumps(payload), "application/json"
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, content = urlencode(form), "application/x-www-form-urlencoded"
        headers = signature_headers(body) | {"Content-Type": content}
        headers |= {"X-Slack-Retry-Num": str(retry)} if retry else {}
        async with aiohttp.request("POST", self.request_url, data=body, headers=headers) as response:
            if response.status == 200 and response.content_type == "application/json":
                self.answers.append((await response.json())["text"])
            return response.status == 200

    async def _serve_socket(self, request):
        if request.query.get("ticket") not in self._tickets or len(self._sockets) >= 10:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self._acks[socket] = acks = {}
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self._sockets) + 1})
            self._sockets[socket] = request.transport
            self.connections += 1
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = acks.pop(frame.json()["envelope_id"], None)
                    if "payload" in frame.json():
                        self.answers.append(frame.json()["payload"]["text"])
                    if ack and not ack.done():
                        ack.set_result(True)
        finally:
            self._sockets.pop(socket, None)
            for ack in self._acks.pop(socket).values():
                if not ack.done():
                    ack.set_result(False)
        return socket

    async def _serve_api(self, request):
        method, is_json = request.match_info["method"], request.content_type == "application/json"
        arguments = {**request.query, **(await request.json() if is_json else await request.post())}
        token = arguments.pop("token", request.headers.get("Authorization", "").removeprefix("Bearer "))
        self.calls.append((method, arguments))
        faults = self._faults[method] or self._faults["*"]
        fault = faults.popleft() if faults else None
        if wait := 1 if fault == 429 else self._limited(method, arguments):
            headers = {"Retry-After": str(wait)}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
        if fault in (None, "drop_reply", "fail_after"):
            reply = self._answer(method, arguments, token)
        if fault in ("drop_request", "drop_reply"):
            request.transport.abort()
            return web.Response()
        if isinstance(fault, int) or fault == "fail_after":
            status = 500 if fault == "fail_after" else fault
            return web.Response(status=status, text="<h1>Server error</h1>", content_type="text/html")
        granted = {"x-oauth-scopes": ",".join(sorted(self.api.scopes))} if token == BOT_TOKEN else {}
        return web.json_response({"ok": False, "error": fault} if fault else reply, headers=granted)

    def _limited(self, method, arguments):
        now = time.monotonic()
        recent = self._recent[method, arguments.get("channel") if method == "chat.postMessage" else None]
        while recent and recent[0] <= now - self.minute:
            recent.popleft()
        if len(recent) >= CALLS_A_MINUTE.get(method, 50):
            self.errors.append((method, "ratelimited"))
            return math.ceil(recent[0] + self.minute - now)
        recent.append(now)
        return 0

    def _answer(self, method, arguments, token):
        try:
            if token not in {BOT_TOKEN, APP_TOKEN} - self._revoked:
                raise SlackError("token_revoked" if token in self._revoked else "invalid_auth")
            if (token == APP_TOKEN) != (method == "apps.connections.open"):
                raise SlackError("not_allowed_token_type")
            if token == BOT_TOKEN:
                return self.api.call(method, arguments)
            self._tickets.add(ticket := self.new_id("ticket-"))
            return {"ok": True, "url": f"ws://127.0.0.1:{self.port}/link?ticket={ticket}"}
        except SlackError as error:
            self.errors.append((method, error.reply["error"]))
            return error.reply
