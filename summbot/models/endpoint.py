"""A model on an OpenAI-compatible server. Its errors hold no chat text, key or server's words."""

import asyncio
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from summbot.chat import UserError
from summbot.config import EndpointSettings

MAX_REPLY_BYTES = 256 * 1024
_MAX_TOKENS = 1500  # A summary takes a few hundred. The rest is for a model that thinks first.
_REST_SECONDS = 30
_LONGEST_REST_SECONDS = 600
_WRONG_KEY = "Check endpoint.key"
_REMEDIES = {
    400: "See the server's log. The model must take a JSON schema, max_tokens and a temperature of 0",
    401: _WRONG_KEY,
    403: _WRONG_KEY,
    404: "Check endpoint.model, and that endpoint.url ends as the server's API does, usually in /v1",
    429: "It limits the rate of requests; try again later",
}


class _Content(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Content
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Endpoint:
    """Its calls block. Any failure is a `UserError`."""

    def __init__(self, settings: EndpointSettings) -> None:
        self.identity = f"{settings.url} {settings.model}"
        self._settings = settings
        self._rests_until = 0.0

    def complete(self, turns: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> str | None:
        """The whole reply. None while the server is left alone after a failure, so nobody waits on it."""
        if time.monotonic() < self._rests_until:
            return None
        choice = self._ask(turns, schema, _MAX_TOKENS)
        if choice.finish_reason not in ("stop", None):
            raise UserError("The endpoint's reply was cut off. Try a model that does not think aloud.")
        return choice.message.content or ""

    def check(self) -> str:
        """Has the model write one token, from no chat text. Returns a line for the operator."""
        self._ask([{"role": "user", "content": "Say hello in JSON."}], _Content.model_json_schema(), 1)
        return f"{self._settings.model} answers at {self._settings.url}"

    def _ask(self, turns: Sequence[Mapping[str, str]], schema: Mapping[str, Any], max_tokens: int) -> _Choice:
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        body = {"messages": turns, "max_tokens": max_tokens, "response_format": shape}
        seconds = self._settings.timeout.total_seconds()
        try:
            return _Completion.model_validate_json(asyncio.run(self._post(body, seconds))).choices[0]
        except TimeoutError:
            reason = f"took over {seconds:g} seconds. Use a faster model, or raise endpoint.timeout"
        except aiohttp.ClientError as error:
            reason = f"failed with {type(error).__name__}. Check endpoint.url, and that the server runs"
        except ValidationError:
            reason = "did not send a chat completion. Check endpoint.url"
        raise self._failure(reason)

    async def _post(self, body: Mapping[str, object], seconds: float) -> bytes:
        settings, headers = self._settings, {"Accept-Encoding": "identity"}
        if settings.key:
            headers["Authorization"] = f"Bearer {settings.key.get_secret_value()}"
        async with (
            asyncio.timeout(seconds),
            aiohttp.ClientSession(
                trust_env=False, auto_decompress=False, timeout=aiohttp.ClientTimeout()
            ) as session,
            session.post(
                f"{settings.url}/chat/completions",
                json={"model": settings.model, "temperature": 0, **body},
                headers=headers,
                allow_redirects=False,
            ) as response,
        ):
            if response.status != 200:
                raise self._refusal(response.status, response.headers.get("Retry-After", ""))
            received = b""
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise self._failure(f"sent over {MAX_REPLY_BYTES // 1024} KiB. Check endpoint.url")
            return received

    def _refusal(self, status: int, retry_after: str) -> UserError:
        remedy = _REMEDIES.get(status, "Check endpoint.model, and see the server's log")
        if 300 <= status < 400:
            remedy = "Redirects are not followed: set endpoint.url to the final address"
        rest = int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else _REST_SECONDS
        if status in (400, 413, 422):  # It may be this topic alone, such as one too long for the model.
            rest = 0
        return self._failure(f"answered with status {status}. {remedy}", rest)

    def _failure(self, reason: str, rest: float = _REST_SECONDS) -> UserError:
        until = time.monotonic() + min(rest, _LONGEST_REST_SECONDS)
        self._rests_until = max(until, self._rests_until)  # With workers, several requests are under way.
        return UserError(f"The endpoint {reason}.")
