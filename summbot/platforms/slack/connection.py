"""The two ways in which Slack reaches the Bolt app: Socket Mode and signed HTTP requests."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
from aiohttp import web
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from summbot.chat import UserError
from summbot.platforms.slack.api import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, Api, Refused
from summbot.platforms.slack.incoming import COMMAND, SHORTCUT
from summbot.platforms.slack.translate import MALFORMED, Json

HTTP_PATH = "/slack/events"
HEARTBEAT_SECONDS = 10
ACKNOWLEDGEMENT = "On it. My reply follows here or by direct message."

OnConnection = Callable[[bool], None]  # Told whether events can reach us.

log = logging.getLogger(__name__)


def bolt_app(api: Api, receive: Callable[[Json], Awaitable[bool]], signing_secret: str | None) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        # Bolt's own check would call Slack, and acknowledge the event if that failed.
        return AuthorizeResult(enterprise_id=None, team_id=None, bot_token=api.client.token)

    async def listener(body: Json) -> BoltResponse:
        if not await receive(body):
            return BoltResponse(status=503)
        return BoltResponse(status=200, body={"text": ACKNOWLEDGEMENT} if "command" in body else "")

    app = AsyncApp(
        name="slack_bolt.summbot",  # Bolt names loggers after the app, and these must stay silent too.
        logger=logging.getLogger("slack_bolt"),
        client=api.client,
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=signing_secret is not None,
        process_before_response=True,  # By default an event is acknowledged first, and a crash loses it.
        ignoring_self_events_enabled=False,
    )
    anything = re.compile("")
    for register in (app.event(anything), app.action(anything), app.command(COMMAND), app.shortcut(SHORTCUT)):
        register(listener)
    return app


async def serve_http(app: AsyncApp, listen: str, on_connection: OnConnection) -> None:
    async def handle(request: web.Request) -> web.Response:
        try:
            return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))
        except MALFORMED:
            return web.Response(status=400)

    server = web.Application()
    server.router.add_post(HTTP_PATH, handle)
    # aiohttp quotes a broken request in its log, so it gets the logger that is silenced.
    runner = web.AppRunner(server, access_log=None, logger=app.logger, shutdown_timeout=1)
    await runner.setup()
    try:
        host, _, port = listen.rpartition(":")
        try:
            await web.TCPSite(runner, host.strip("[]"), int(port)).start()
        except OSError as error:
            raise UserError(f"Cannot listen on {listen}: {error.strerror}. Change slack.listen.") from None
        log.info("Listening for Slack on %s%s", listen, HTTP_PATH)
        on_connection(True)
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


async def socket_address(call: Callable[..., Awaitable[Json]], app_token: str) -> str:
    try:
        return str((await call("apps.connections.open", app_token=app_token))["url"])
    except Refused as error:
        raise UserError(f"{error}. Check slack.app_token, and that Socket Mode is on.") from None


async def serve_socket(app: AsyncApp, api: Api, app_token: str, on_connection: OnConnection) -> None:
    """Not the SDK's client, which retries a revoked token, and a spent socket address, for ever."""
    pause = FIRST_PAUSE_SECONDS
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as answers:
        while True:
            url = await socket_address(api.insist, app_token)
            opened, pause = time.monotonic(), min(pause * 2, LONGEST_PAUSE_SECONDS)
            try:
                async with session.ws_connect(url, heartbeat=HEARTBEAT_SECONDS, proxy=api.client.proxy) as ws:
                    pause = FIRST_PAUSE_SECONDS
                    if await _listen(app, ws, answers, on_connection) == "link_disabled":
                        raise UserError("Socket Mode was switched off. Switch it on in the app's settings.")
            except (aiohttp.ClientError, OSError) as error:  # Its text would hold the socket's ticket.
                log.warning("Lost the connection to Slack (%s)", type(error).__name__)
            on_connection(False)
            await asyncio.sleep(opened + pause - time.monotonic())  # No wait after a connection that lasted.


async def _listen(
    app: AsyncApp,
    ws: aiohttp.ClientWebSocketResponse,
    answers: asyncio.TaskGroup,
    on_connection: OnConnection,
) -> str | None:
    """Returns Slack's reason for ending the connection, if it gave one."""
    async for frame in ws:
        if frame.type is not aiohttp.WSMsgType.TEXT or not frame.data:
            continue
        try:
            envelope = json.loads(frame.data)
            if envelope["type"] == "hello":
                log.info("Connected to Slack")
                on_connection(True)
            elif envelope["type"] == "disconnect":
                return str(envelope.get("reason"))
            else:
                answers.create_task(_answer(app, ws, envelope["envelope_id"], envelope.get("payload")))
        except MALFORMED as error:
            log.warning("Skipped a malformed frame from Slack (%s)", type(error).__name__)
    return None


async def _answer(
    app: AsyncApp, ws: aiohttp.ClientWebSocketResponse, envelope_id: str, payload: Json
) -> None:
    answer: Json = {"envelope_id": envelope_id}
    try:
        response = await app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=payload))
        if response.status == 503:
            return
        if response.status == 200 and response.body:
            answer["payload"] = json.loads(response.body)
    except MALFORMED as error:
        log.warning("Skipped a malformed payload from Slack (%s)", type(error).__name__)
    with suppress(aiohttp.ClientError, OSError):  # Slack will send it again.
        await ws.send_json(answer)
