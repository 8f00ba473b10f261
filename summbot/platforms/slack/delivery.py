"""Send and update cards. A handle reads `<channel>/<ts>`, `home/<person>` or `ephemeral/<mark>`."""

import hashlib
from datetime import UTC, datetime, timedelta

from summbot.cards import Destination, Direct, Ephemeral, Home, InRoom, Page, Undeliverable
from summbot.platforms.slack.api import Api, Refused
from summbot.platforms.slack.blocks import to_arguments, to_blocks
from summbot.platforms.slack.translate import ts_of

MAX_SEARCHED = 10_000  # Messages read in search of an earlier try, well within one minute's rate limit.

_OUT_OF_REACH = {"channel_not_found", "is_archived", "no_permission", "not_in_channel", "user_not_in_channel"}


def message_handle(channel: str, ts: str) -> str:
    return f"{channel}/{ts}"


class Delivery:
    def __init__(self, api: Api, retention: timedelta) -> None:
        self._api = api
        self._retention = retention
        self._direct_chats: dict[str, str] = {}

    async def send(self, to: Destination, page: Page, key: str, again: bool) -> str:
        mark = hashlib.sha256(key.encode()).hexdigest()[:32]  # Others can read it, and a key may name people.
        match to:
            case Home(person):
                await self.update(handle := f"home/{person}", page)
                return handle
            case InRoom(room, thread):
                return await self._post(room, thread, page, mark, again)
            case Direct(person):
                return await self._post(await self._direct_chat(person), None, page, mark, again)
            case Ephemeral(room, person):
                # Slack keeps no record of these, so one whose receipt was lost is shown again.
                handle = f"ephemeral/{mark}"
                arguments = to_arguments(page, (await self._api.identity()).workspace_url, handle)
                try:
                    await self._api.call("chat.postEphemeral", channel=room, user=person, **arguments)
                except Refused as error:
                    if error.code not in _OUT_OF_REACH:
                        raise
                    return await self.send(Direct(person), page, key, again)
                return handle

    async def update(self, handle: str, page: Page) -> None:
        place, _, target = handle.partition("/")
        workspace = (await self._api.identity()).workspace_url
        if place == "ephemeral":
            raise Undeliverable("Slack cannot update an ephemeral message")
        if place == "home":
            view = {"type": "home", "blocks": to_blocks(page, workspace, handle)}
            await self._api.call("views.publish", user_id=target, view=view)
        else:  # Slack keeps the metadata when an update names none.
            await self._api.call("chat.update", channel=place, ts=target, **to_arguments(page, workspace))

    async def _direct_chat(self, person: str) -> str:
        if person not in self._direct_chats:
            opened = await self._api.call("conversations.open", users=person)
            self._direct_chats[person] = opened["channel"]["id"]
        return self._direct_chats[person]

    async def _post(self, channel: str, thread: str | None, page: Page, mark: str, again: bool) -> str:
        if again and (ts := await self._find(channel, thread, mark)):
            return message_handle(channel, ts)
        posted = await self._api.call(
            "chat.postMessage",
            channel=channel,
            thread_ts=thread,
            metadata={"event_type": "summbot_card", "event_payload": {"mark": mark}},
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **to_arguments(page, (await self._api.identity()).workspace_url),
        )
        return message_handle(channel, posted["ts"])

    async def _find(self, channel: str, thread: str | None, mark: str) -> str | None:
        """Slack has no idempotency keys, so each card is marked, and a retry looks for its mark."""
        me = await self._api.identity()
        pages = self._api.pages(
            "conversations.replies" if thread else "conversations.history",
            channel=channel,
            ts=thread,
            oldest=ts_of(datetime.now(UTC) - self._retention),
            include_all_metadata=True,
            limit=999,
        )
        searched = 0
        async for page in pages:
            for raw in page["messages"]:
                payload = (raw.get("metadata") or {}).get("event_payload") or {}
                if raw.get("bot_id") == me.bot_id and payload.get("mark") == mark:
                    return str(raw["ts"])
            if (searched := searched + len(page["messages"])) >= MAX_SEARCHED:
                break
        return None
