"""Slack's Web API, with its failures sorted into those that pass, those that stay and those that stop us."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from summbot.cards import TryLater, Undeliverable
from summbot.chat import Person, UserError
from summbot.platforms.slack.translate import Json

TIMEOUT_SECONDS = 15
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30

_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_PASSING = {
    "fatal_error",
    "internal_error",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}

log = logging.getLogger(__name__)

# Both libraries log whole payloads, even in warnings.
for _library in ("slack_bolt", "slack_sdk"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)
    logging.getLogger(_library).propagate = False  # Bolt gives some of its loggers the root's level.
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Unauthorized(UserError, TryLater):
    """Stops the bot. To a sender it is `TryLater`, so that cards wait for the new token."""


class Refused(Undeliverable):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


@dataclass(frozen=True, slots=True)
class Identity:
    person: Person
    bot_id: str
    workspace_url: str
    scopes: frozenset[str]


class Api:
    def __init__(self, url: str, bot_token: str) -> None:
        # No retry handlers: the default one posts a message again after a dropped connection.
        self.client = AsyncWebClient(bot_token, url, TIMEOUT_SECONDS, retry_handlers=[])
        if proxy_bypass(urlsplit(url).hostname or ""):  # The SDK reads HTTPS_PROXY but not NO_PROXY.
            self.client.proxy = None
        self._fatal: asyncio.Queue[UserError] = asyncio.Queue(maxsize=1)
        self._limited_until: dict[str, float] = {}
        self._identity: Identity | None = None

    async def identity(self, *, insist: bool = False) -> Identity:
        if self._identity is None:
            try:
                reply = await (self.insist if insist else self.call)("auth.test")
            except Refused as error:
                raise Unauthorized(f"{error}. Check slack.bot_token and slack.api_url.") from None
            if not reply.get("bot_id"):
                raise self.stop(Unauthorized("slack.bot_token is a user's token. Use the xoxb- token."))
            me = Person(reply["user_id"], reply["user"], is_bot=True)
            self._identity = Identity(me, reply["bot_id"], reply["url"], frozenset(reply["scopes"]))
        return self._identity

    async def call(self, method: str, **arguments: Any) -> Json:
        # Posting is limited channel by channel, everything else method by method.
        bucket = f"{method} {arguments['channel']}" if method == "chat.postMessage" else method
        if (wait := self._limited_until.get(bucket, 0) - time.monotonic()) > 0:
            raise TryLater(f"Slack is rate limiting {method}", wait)
        given = {name: value for name, value in arguments.items() if value is not None}
        # The causes are dropped because their text can quote messages.
        try:
            reply: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**given)
        except SlackApiError as error:
            raise self._failure(method, bucket, error.response) from None
        except (aiohttp.ClientError, OSError, ValueError, AttributeError) as error:
            # The last two are how the SDK meets a reply that is not JSON, such as a proxy's error page.
            raise TryLater(f"Slack did not answer {method} ({type(error).__name__})") from None
        assert isinstance(reply.data, dict)
        return reply.data | {"scopes": reply.headers.get("x-oauth-scopes", "").replace(",", " ").split()}

    async def insist(self, method: str, **arguments: Any) -> Json:
        """Like `call`, but waits out rate limits and outages."""
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                return await self.call(method, **arguments)
            except Unauthorized:
                raise
            except TryLater as error:
                log.log(logging.INFO if error.seconds else logging.WARNING, "%s; trying again", error)
                await asyncio.sleep(error.seconds or pause)
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    async def pages(self, method: str, *, insist: bool = False, **arguments: Any) -> AsyncIterator[Json]:
        cursor = None
        while True:
            page = await (self.insist if insist else self.call)(method, cursor=cursor, **arguments)
            yield page
            if not (cursor := next_cursor(page)):
                return

    def stop(self, error: UserError) -> UserError:
        """Make `stopped` raise, whichever task met the error."""
        if self._fatal.empty():
            self._fatal.put_nowait(error)
        return error

    async def stopped(self) -> None:
        raise await self._fatal.get()

    def _failure(self, method: str, bucket: str, reply: object) -> Exception:
        if not isinstance(reply, AsyncSlackResponse):
            return TryLater(f"Slack's answer to {method} was cut short")
        data = reply.data if isinstance(reply.data, dict) else {}
        code = data.get("error")
        if reply.status_code == 429:
            retry_after = str(reply.headers.get("Retry-After", ""))
            wait = int(retry_after) if retry_after.isdecimal() else LONGEST_PAUSE_SECONDS
            self._limited_until[bucket] = time.monotonic() + wait
            return TryLater(f"Slack is rate limiting {method}", wait)
        if code in _BAD_TOKEN:
            setting = "slack.app_token" if method == "apps.connections.open" else "slack.bot_token"
            remedy = f"Get a new one from the app's settings at api.slack.com/apps and set {setting}."
            return self.stop(Unauthorized(f"Slack refused {setting} ({code}). {remedy}"))
        if code == "missing_scope":
            if method == "apps.connections.open":
                remedy = "Generate one that has it under Basic Information, in the app's settings."
                return self.stop(Unauthorized(f"slack.app_token lacks the scope connections:write. {remedy}"))
            return self.stop(lacking(str(data.get("needed"))))
        if not code or code in _PASSING or reply.status_code >= 500:
            return TryLater(f"Slack failed on {method} ({code or f'HTTP {reply.status_code}'})")
        return Refused(method, code)


def lacking(scopes: str) -> Unauthorized:
    return Unauthorized(
        f"The Slack app lacks a scope that it needs. Add {scopes} under OAuth & Permissions, in its settings "
        "at api.slack.com/apps, and install it again."
    )


def next_cursor(page: Json) -> str | None:
    return (page.get("response_metadata") or {}).get("next_cursor") or None
