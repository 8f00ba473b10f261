"""Stands on loopback between the bot and Synapse, and spoils what passes."""

import random
from contextlib import AsyncExitStack

import aiohttp
from aiohttp import web
from yarl import URL

FAULTS = (429, 500, 503, "drop_request", "drop_reply", "fail_after")


class Proxy:
    def __init__(self, target, seed=0):
        self.target = target
        self.refused = None  # Requests whose path holds this get a 503.
        self.fault_rate = 0.0  # Above 0, the messages of a sync are also shuffled and repeated.
        self.faults = 0
        self.sent = ""  # The bodies of the bot's messages that reached the server.
        self._random = random.Random(seed)

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self._session = await self._stack.enter_async_context(aiohttp.ClientSession())
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._pass_on)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def _pass_on(self, request):
        fault = self._random.choice(FAULTS) if self._random.random() < self.fault_rate else None
        if self.refused and self.refused in request.path:
            fault = 503
        self.faults += fault is not None
        if fault in (None, "drop_reply", "fail_after"):
            try:
                status, answer = await self._ask(request)
            except aiohttp.ClientError:
                fault = 502
        if fault in ("drop_request", "drop_reply"):
            request.transport.abort()
            return web.Response()
        if fault == 429:
            return web.json_response({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 300}, status=429)
        if fault:
            return web.Response(status=500 if fault == "fail_after" else fault, text="<h1>Server error</h1>")
        if self.fault_rate and request.path.endswith("/sync"):
            self._disorder(answer)
        return web.json_response(answer, status=status)

    async def _ask(self, request):
        body, url = await request.read(), URL(self.target + request.raw_path, encoded=True)
        self.sent += body.decode() if "/send/" in request.path else ""
        headers = {name: request.headers[name] for name in ["Authorization"] if name in request.headers}
        async with self._session.request(request.method, url, data=body, headers=headers) as response:
            return response.status, await response.json()

    def _disorder(self, sync):
        for room in sync.get("rooms", {}).get("join", {}).values():
            events = room["timeline"]["events"]
            if events and not any("state_key" in event for event in events):
                events.append(self._random.choice(events))
                self._random.shuffle(events)
