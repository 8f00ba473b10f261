"""What Slack sends us, translated and committed."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from summbot.cards import TryLater, Undeliverable
from summbot.chat import (
    Active,
    Command,
    Deleted,
    Event,
    HomeOpened,
    Inbox,
    Joined,
    Left,
    Message,
    Posted,
    Pressed,
    UserError,
)
from summbot.platforms.slack import markup
from summbot.platforms.slack.api import Api
from summbot.platforms.slack.backfill import CATCH_UP_SECONDS, Backfill, to_edit
from summbot.platforms.slack.blocks import LABELS
from summbot.platforms.slack.delivery import message_handle
from summbot.platforms.slack.people import People
from summbot.platforms.slack.rooms import Rooms
from summbot.platforms.slack.translate import MALFORMED, Json, people_in, time_of, to_message

COMMAND = "/summarize"
SHORTCUT = "summarize_thread"
PATIENCE_SECONDS = 1.5  # Of the three within which Slack wants its acknowledgement.
LOOKUP_SECONDS = 1.0

_COMMAND_WORD = re.compile(r"\A\s*[/!]?summari[sz]e\b", re.IGNORECASE)
_ROOM_CHANGES = ("archive", "unarchive", "deleted", "left", "rename")
_CONVERSIONS = ("channel_convert_to_private", "channel_convert_to_public")

log = logging.getLogger(__name__)


class Incoming:
    def __init__(self, api: Api, inbox: Inbox, people: People, rooms: Rooms, backfill: Backfill) -> None:
        self._api, self._inbox, self._people, self._rooms = api, inbox, people, rooms
        self._backfill = backfill
        self._latest: asyncio.Event | None = None
        self.handlers: dict[str, Callable[[Json], Awaitable[list[Event]]]] = {
            "message": self._message,
            "reaction_added": self._reaction,
            "member_joined_channel": self._membership,
            "member_left_channel": self._membership,
            "app_home_opened": self._home,
            "user_change": self._user_changed,
            "channel_id_changed": self._room_moved,
            "tokens_revoked": self._token_in_doubt,
            "app_uninstalled": self._token_in_doubt,
        } | {f"{kind}_{what}": self._room_changed for kind in ("channel", "group") for what in _ROOM_CHANGES}

    async def receive(self, body: Json) -> bool:
        """Whether Slack may be told that the payload is dealt with. If not, it sends an event again."""
        previous, self._latest = self._latest, (done := asyncio.Event())
        room = _room_of(body)
        try:
            # A return is judged by what came before it, so earlier payloads and missed history go first.
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    if previous:
                        await previous.wait()
                    await self._backfill.caught_up(room)
            if room and "event" in body:  # It can wait longer: Slack resends events, but never a command.
                with suppress(TimeoutError):
                    async with asyncio.timeout(CATCH_UP_SECONDS):
                        await self._backfill.caught_up(room)
            try:
                events = await self._translate(body)
            except MALFORMED as error:
                log.warning("Skipped a malformed payload from Slack (%s)", type(error).__name__)
                return True
            if events:
                await self._inbox.accept(events)
            return True
        except UserError as error:
            self._api.stop(error)
        except Exception as error:
            known = isinstance(error, TryLater | Undeliverable)  # Any other error may quote the message.
            log.warning("Left a payload for Slack to resend: %s", error if known else type(error).__name__)
            self._backfill.request(room if room in self._rooms.known else None)
        finally:
            done.set()
        return False

    async def _translate(self, body: Json) -> list[Event]:
        if "command" in body:
            text = await self._command_text(body.get("text", ""))
            room = _unless_direct(body["channel_id"])
            return [Command(body["trigger_id"], body["user_id"], text, datetime.now(UTC), room)]
        if body["type"] == "message_action":
            room, message = _unless_direct(body["channel"]["id"]), body["message"]
            thread = message.get("thread_ts", message["ts"]) if room else None
            return [Command(body["trigger_id"], body["user"]["id"], "", datetime.now(UTC), room, thread)]
        if body["type"] == "block_actions":
            return [_press(body, action) for action in body["actions"] if action["action_id"] in LABELS]
        handler = self.handlers.get(body["event"]["type"])
        return await handler(body["event"]) if handler else []

    async def _command_text(self, text: str) -> str:
        with suppress(TryLater, TimeoutError):  # Slack never resends a command, so make do with the labels.
            await asyncio.wait_for(self._people.learn(markup.mentions(text)), LOOKUP_SECONDS)
        return markup.plain(text, self._people.known, {}).strip()

    async def _message(self, event: Json) -> list[Event]:
        room, subtype = event["channel"], event.get("subtype")
        if _unless_direct(room) is None:
            return await self._direct_message(event)
        if room not in self._rooms.known or subtype in _CONVERSIONS:
            await self._room_changed(event)
        if room not in self._rooms.known:
            return []
        if subtype == "message_deleted":
            return [Deleted(room, event["deleted_ts"])]
        if subtype == "message_changed":
            return await self._edit(event)
        message = await self._read(event, room)
        return [Posted(message)] if message else []

    async def _edit(self, event: Json) -> list[Event]:
        room, raw = event["channel"], event["message"]
        after = await self._read(raw, room)
        before = await self._read(event["previous_message"], room) if event.get("previous_message") else None
        if after is None:
            return [Deleted(room, raw["ts"])] if before or raw.get("subtype") == "tombstone" else []
        if before and before.text == after.text:  # A link preview, or news of a thread.
            return []
        edit = to_edit(after, time_of(event["ts"]))
        # An app's message may have said nothing until now, and so was never stored.
        return [edit] if before else [Posted(after, live=False), edit]

    async def _read(self, raw: Json, room: str) -> Message | None:
        me = await self._api.identity()
        if raw.get("user") == me.person.id or time_of(raw["ts"]) <= self._backfill.cutoff:
            return None
        await self._people.learn(people_in(raw))
        return to_message(raw, room, self._people.known, self._rooms.public_names())

    async def _direct_message(self, event: Json) -> list[Event]:
        if event.get("subtype") or event.get("bot_id") or event["user"] == "USLACKBOT":
            return []
        text = await self._command_text(_COMMAND_WORD.sub("", event["text"]))
        return [Command(f"{event['channel']}/{event['ts']}", event["user"], text, time_of(event["ts"]))]

    async def _reaction(self, event: Json) -> list[Event]:
        room = event["item"].get("channel")
        return [Active(room, event["user"], time_of(event["event_ts"]))] if room in self._rooms.known else []

    async def _membership(self, event: Json) -> list[Event]:
        room, person = event["channel"], event["user"]
        if person == (await self._api.identity()).person.id:
            return await self._room_changed(event)
        change = Joined if event["type"] == "member_joined_channel" else Left
        return [change(room, person, _time(event))] if room in self._rooms.known else []

    async def _home(self, event: Json) -> list[Event]:
        return [HomeOpened(event["user"], _time(event))] if event["tab"] == "home" else []

    async def _user_changed(self, event: Json) -> list[Event]:
        self._people.note(event["user"])
        return []

    async def _room_changed(self, event: Json) -> list[Event]:
        room = event["channel"]["id"] if isinstance(event["channel"], dict) else event["channel"]
        was_known = room in self._rooms.known
        if was_known or not event["type"].endswith("_rename"):  # We hear of every public channel's rename.
            await self._rooms.refresh(room, _time(event))
        if not was_known and room in self._rooms.known:
            self._backfill.request(room)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._backfill.caught_up(room), LOOKUP_SECONDS)
        return []

    async def _room_moved(self, event: Json) -> list[Event]:
        await self._rooms.move(event["old_channel_id"], event["new_channel_id"])
        self._backfill.request()
        return []

    async def _token_in_doubt(self, _event: Json) -> list[Event]:
        await self._api.call("auth.test")  # Stops the bot, unless the event was about another token.
        return []


def _room_of(body: Json) -> str | None:
    """Only used to choose what to wait for, so any doubt gives None."""
    with suppress(*MALFORMED):
        event = body.get("event", {})
        room = body.get("channel_id") or event.get("item", event).get("channel") or body["channel"]["id"]
        return _unless_direct(room)
    return None


def _unless_direct(channel: str) -> str | None:
    return None if channel.startswith("D") else channel


def _time(event: Json) -> datetime:
    return time_of(event["event_ts"]) if "event_ts" in event else datetime.now(UTC)


def _press(body: Json, action: Json) -> Pressed:
    person, container = body["user"]["id"], body["container"]
    card = action.get("value") or message_handle(container["channel_id"], container["message_ts"])
    ts = action["action_ts"]
    return Pressed(f"{person}/{ts}", person, card, action["action_id"], time_of(ts))
