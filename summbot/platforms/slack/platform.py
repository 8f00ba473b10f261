"""Slack, as the bot sees it."""

import asyncio
from datetime import timedelta

from summbot.cards import Destination, Page, TryLater
from summbot.chat import Inbox, Person, first_of
from summbot.config import SlackSettings
from summbot.platforms.slack import blocks
from summbot.platforms.slack.api import Api
from summbot.platforms.slack.backfill import CATCH_UP_SECONDS, Backfill
from summbot.platforms.slack.connection import bolt_app, serve_http, serve_socket
from summbot.platforms.slack.delivery import Delivery
from summbot.platforms.slack.incoming import COMMAND, Incoming
from summbot.platforms.slack.people import People
from summbot.platforms.slack.presence import watch_presence
from summbot.platforms.slack.rooms import Rooms


class SlackPlatform:
    name = "slack"
    command = COMMAND
    greets = False  # Slack announces an app's arrival itself, and its admins have approved what it stores.

    def __init__(self, settings: SlackSettings, retention: timedelta) -> None:
        self._settings = settings
        self._retention = retention
        self._api = Api(settings.api_url, settings.bot_token.get_secret_value())
        self._people = People(self._api)
        self._delivery = Delivery(self._api, retention)
        self._backfill: Backfill | None = None

    async def run(self, inbox: Inbox) -> None:
        api, settings = self._api, self._settings
        await api.identity(insist=True)
        rooms = Rooms(api, inbox, await inbox.rooms())
        self._backfill = backfill = Backfill(api, inbox, self._people, rooms, self._retention)
        receive = Incoming(api, inbox, self._people, rooms, backfill).receive
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in (api.stopped, backfill.run_quick, backfill.run_slow, backfill.run_sweeps):
                    tasks.create_task(job())
                if settings.poll_presence:
                    tasks.create_task(watch_presence(api, inbox))
                if settings.app_token:
                    app = bolt_app(api, receive, None)
                    await serve_socket(
                        app, api, settings.app_token.get_secret_value(), backfill.set_connected
                    )
                elif settings.signing_secret:
                    app = bolt_app(api, receive, settings.signing_secret.get_secret_value())
                    await serve_http(app, settings.listen, backfill.set_connected)
        except ExceptionGroup as group:
            raise first_of(group) from None

    async def me(self) -> Person:
        return (await self._api.identity()).person

    async def person(self, person: str) -> Person:
        await self._people.learn([person])
        return self._people.known.get(person, Person(person, person))

    async def may_read(self, room: str, person: str) -> bool:
        """Waits for what was missed, or a card could quote a message that was deleted meanwhile."""
        if self._backfill is None:
            raise TryLater("the bot is not connected to Slack")
        try:
            async with asyncio.timeout(CATCH_UP_SECONDS):
                await self._backfill.caught_up(room)
        except TimeoutError:
            raise TryLater("the bot has not caught up with Slack") from None
        return await self._people.is_member(room, person)

    def fits(self, page: Page) -> bool:
        return blocks.fits(page)

    async def send(self, to: Destination, page: Page, key: str, *, again: bool = False) -> str | None:
        return await self._delivery.send(to, page, key, again)

    async def update(self, handle: str, page: Page) -> None:
        await self._delivery.update(handle, page)
