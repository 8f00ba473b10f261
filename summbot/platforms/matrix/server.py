"""Requests to the homeserver. Failures are raised, and name only the status and the error code."""

import json
import re
from urllib.parse import quote

import aiohttp

from summbot.cards import TryLater, Undeliverable
from summbot.platforms.matrix.translate import Json, dig, string

TIMEOUT = aiohttp.ClientTimeout(connect=15, sock_read=120)  # Joining a room on another server is slow.
_MAX_DEPTH = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"|([\[{])|([\]}])')


class Refused(Undeliverable):
    def __init__(self, status: int, answer: object) -> None:
        super().__init__(f"the homeserver answered {status} {string(answer, 'errcode')}".strip())
        self.status = status
        self.answer = answer


class SignedOut(TryLater):
    """The token is no longer good. The sync loop stops the bot; a card waits for the next start."""


def parse(data: bytes) -> object:
    """Anybody can send an event that nests too deeply to parse, and the sync that holds it must go on."""
    try:
        return json.loads(data)
    except RecursionError:
        kept, start, depth = [], 0, 0
        for token in _STRING_OR_BRACKET.finditer(data):
            depth += bool(token[1]) - bool(token[2])
            if token[1] and depth == _MAX_DEPTH + 1:
                kept.append(data[start : token.start()])
            elif token[2] and depth == _MAX_DEPTH:
                start = token.end()
        if depth:
            return None
        return json.loads(b"null".join([*kept, data[start:]]))


class Server:
    def __init__(self, address: str) -> None:
        self.address = address
        self.token = ""
        self._session = aiohttp.ClientSession(timeout=TIMEOUT)

    async def close(self) -> None:
        await self._session.close()

    async def get(self, *path: str, **query: str | int | Json | None) -> Json:
        return await self.call("GET", path, None, query)

    async def post(self, *path: str, body: Json, **query: str) -> Json:
        return await self.call("POST", path, body, dict(query))

    async def put(self, *path: str, body: Json) -> Json:
        return await self.call("PUT", path, body, {})

    async def event(self, room: str, event: str) -> Json:
        """Empty when the event is unknown, or hidden from the bot."""
        try:
            return await self.get("rooms", room, "event", event)
        except Refused:
            return {}

    async def call(self, method: str, path: tuple[str, ...], body: Json | None, query: Json) -> Json:
        """An answer that is a list comes back under the key "events"."""
        if self._session.closed:
            raise TryLater("the bot is not connected to Matrix")
        try:
            async with self._session.request(
                method,
                "/".join([self.address, "_matrix/client/v3", *(quote(part, safe="") for part in path)]),
                params={
                    k: json.dumps(v) if isinstance(v, dict) else v for k, v in query.items() if v is not None
                },
                json=body,
                headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
                allow_redirects=False,
            ) as response:
                status, data = response.status, await response.read()
                wait = response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryLater(f"the homeserver cannot be reached ({type(error).__name__})") from None
        try:
            answer = parse(data)
        except ValueError:
            answer = None
        if status == 200 and isinstance(answer, dict | list):
            return answer if isinstance(answer, dict) else {"events": answer}
        refused, code = Refused(status, answer), string(answer, "errcode")
        if code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_LOCKED"):
            raise SignedOut(str(refused))
        # An error without a code is a proxy's, and says nothing about the request. 401 asks for a password.
        if status == 401 or (code and 400 <= status < 500 and status not in (408, 429)):
            raise refused
        milliseconds = dig(answer, "retry_after_ms")
        asked = milliseconds / 1000 if isinstance(milliseconds, int) else int(wait) if wait.isdecimal() else 0
        raise TryLater(str(refused), asked)
