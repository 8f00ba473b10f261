"""What `summbot doctor` asks of Slack. No socket is opened, as it would take events from a running bot."""

from collections.abc import Iterator
from contextlib import contextmanager

from summbot.cards import TryLater
from summbot.chat import UserError
from summbot.config import SlackSettings
from summbot.platforms.doubt import Doubt
from summbot.platforms.slack.api import Api, Identity, Unauthorized, lacking
from summbot.platforms.slack.connection import HTTP_PATH, socket_address
from summbot.platforms.slack.manifest import SCOPES


async def check_bot_token(settings: SlackSettings) -> str:
    identity = await _identity(settings)
    return f"@{identity.person.name} at {identity.workspace_url}"


async def check_scopes(settings: SlackSettings) -> str:
    granted = (await _identity(settings)).scopes
    if not granted:
        raise Doubt("Slack did not list them. A proxy may have dropped its x-oauth-scopes header.")
    if missing := SCOPES - granted:
        raise lacking(", ".join(sorted(missing)))
    return f"all {len(SCOPES)} are granted"


async def check_events(settings: SlackSettings) -> str:
    if not settings.app_token:
        raise Doubt(
            "Only Slack can try slack.signing_secret. With the bot running, verify the request URL under "
            f"Event Subscriptions. It must lead to {settings.listen}{HTTP_PATH}."
        )
    with _reaching_slack():
        await socket_address(_api(settings).call, settings.app_token.get_secret_value())
    return "slack.app_token is accepted for Socket Mode"


async def _identity(settings: SlackSettings) -> Identity:
    with _reaching_slack():
        return await _api(settings).identity()


def _api(settings: SlackSettings) -> Api:
    return Api(settings.api_url, settings.bot_token.get_secret_value())


@contextmanager
def _reaching_slack() -> Iterator[None]:
    try:
        yield
    except Unauthorized:
        raise
    except TryLater as error:
        remedy = "Check the network, HTTPS_PROXY and slack.api_url."
        if error.seconds:
            remedy = f"Try again in {error.seconds:.0f} s."
        raise UserError(f"{error}. {remedy}") from None
