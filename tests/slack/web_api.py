"""The Web API methods of the loopback server. An argument that a method does not name is rejected."""

import base64
import inspect

from tests.slack.block_rules import SlackError, check_blocks
from tests.slack.workspace import BOT, BOT_ID, TEAM, WORKSPACE_URL, Shown

CALLS_A_MINUTE = {
    "auth.test": 600,
    "chat.postEphemeral": 100,
    "chat.postMessage": 60,  # For each channel.
    "chat.update": 50,
    "conversations.history": 50,
    "conversations.info": 50,
    "conversations.members": 100,
    "conversations.open": 50,
    "conversations.replies": 50,
    "users.conversations": 50,
    "users.getPresence": 50,
    "users.info": 100,
    "users.list": 20,
    "views.publish": 100,
}
_SCOPE_PREFIX = {"channel": "channels", "group": "groups", "im": "im"}
_TYPES = {"public_channel": "channel", "private_channel": "group", "im": "im"}


class WebApi:
    def __init__(self, workspace, scopes):
        self.workspace = workspace
        self.scopes = set(scopes)
        self.scopes_used = set()
        self.page_size = 1000  # Slack may return fewer than were asked for.

    def call(self, method, arguments):
        if method not in CALLS_A_MINUTE:
            raise SlackError("unknown_method")
        handler = getattr(self, method.replace(".", "_").lower())
        try:
            inspect.signature(handler).bind(**arguments)
        except TypeError:
            raise SlackError("invalid_arguments") from None
        return {"ok": True, **handler(**arguments)}

    def need(self, scope):
        self.scopes_used.add(scope)
        if scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope)

    def auth_test(self):
        return {"url": WORKSPACE_URL, "user": "summbot", "team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID}

    def users_info(self, user):
        self.need("users:read")
        return {"user": self._user(user)}

    def users_list(self, limit=1000, cursor=None):
        self.need("users:read")
        own = sorted(id for id, user in self.workspace.users.items() if user["team_id"] == TEAM)
        ids, more = self._page(own, cursor, limit, 1000)
        return {"members": [self.workspace.users[id] for id in ids], **more}

    def users_getpresence(self, user):
        self.need("users:read")
        return {"presence": self.workspace.presence.get(self._user(user, own=True)["id"], "away")}

    def users_conversations(
        self, user=BOT, types="public_channel", exclude_archived=0, limit=100, cursor=None
    ):
        kinds = [_TYPES[name] for name in types.split(",")]
        for kind in kinds:
            self.need(f"{_SCOPE_PREFIX[kind]}:read")
        self._user(user, own=True)
        found = sorted(
            channel.id
            for channel in self.workspace.channels.values()
            if channel.kind in kinds and user in channel.members
            if (channel.kind == "channel" or BOT in channel.members)
            and not (channel.archived and _true(exclude_archived))
        )
        ids, more = self._page(found, cursor, limit, 999)
        return {"channels": [_describe(self.workspace.channels[id]) for id in ids], **more}

    def conversations_info(self, channel):
        found = self._channel(channel, "read")
        return {"channel": _describe(found) | {"is_member": BOT in found.members}}

    def conversations_members(self, channel, limit=100, cursor=None):
        members, more = self._page(sorted(self._channel(channel, "read").members), cursor, limit, 1000)
        return {"members": members, **more}

    def conversations_open(self, users):
        self.need("im:write")
        return {"channel": {"id": self.workspace.direct_chat(self._user(users)["id"])}}

    def conversations_history(
        self, channel, oldest=0, latest="inf", limit=100, cursor=None, include_all_metadata=0
    ):
        found = [
            ts
            for ts, raw in self._channel(channel, "history", inside=True).messages.items()
            if "thread_ts" not in raw or raw.get("subtype") == "thread_broadcast"
            if float(oldest) < float(ts) < float(latest)
        ]
        ids, more = self._page(sorted(found, reverse=True), cursor, limit, 999, descending=True)
        return self._messages(channel, ids, more, include_all_metadata)

    def conversations_replies(self, channel, ts, oldest=0, limit=1000, cursor=None, include_all_metadata=0):
        if ts not in self._channel(channel, "history", inside=True).messages:
            raise SlackError("thread_not_found")
        found = [reply for reply in self.workspace.replies(channel, ts) if float(reply) > float(oldest)]
        ids, more = self._page(found, cursor, limit, 1000)
        return self._messages(channel, [ts, *ids], more, include_all_metadata)  # Each page repeats the root.

    def chat_postmessage(self, channel, text, blocks, thread_ts=None, metadata=None, **formatting):
        self._writable(channel, text, blocks, formatting)
        if metadata and metadata.keys() != {"event_type", "event_payload"}:
            raise SlackError("invalid_metadata_format")
        fields = {"bot_id": BOT_ID, "blocks": blocks, "metadata": metadata}
        return {"channel": channel, "ts": self.workspace.post(channel, BOT, text, thread=thread_ts, **fields)}

    def chat_postephemeral(self, channel, user, text, blocks, **formatting):
        if user not in self._writable(channel, text, blocks, formatting).members:
            raise SlackError("user_not_in_channel")
        shown = Shown(channel, self.workspace.new_ts(), blocks, text)
        self.workspace.shown_once.setdefault(user, []).append(shown)
        return {"message_ts": shown.ts}

    def chat_update(self, channel, ts, text, blocks, **formatting):
        raw = self._writable(channel, text, blocks, formatting).messages.get(ts)
        if raw is None or raw.get("bot_id") != BOT_ID:
            raise SlackError("cant_update_message" if raw else "message_not_found")
        self.workspace.change(channel, ts, text=text, blocks=blocks)
        return {"channel": channel, "ts": ts}

    def views_publish(self, user_id, view):
        if view["type"] != "home":
            raise SlackError("invalid_arguments")
        check_blocks(view["blocks"], limit=100)
        self.workspace.homes[self._user(user_id)["id"]] = Shown(None, None, view["blocks"])
        return {"view": view}

    def _user(self, user, own=False):
        found = self.workspace.users.get(user)
        if found is None or (own and found["team_id"] != TEAM):
            raise SlackError("user_not_found")
        return found

    def _channel(self, channel, access=None, inside=False):
        found = self.workspace.channels.get(channel)
        if found is None or (found.kind != "channel" and BOT not in found.members):
            raise SlackError("channel_not_found")
        if access:
            self.need(f"{_SCOPE_PREFIX[found.kind]}:{access}")
        if inside and BOT not in found.members:
            raise SlackError("not_in_channel")
        return found

    def _writable(self, channel, text, blocks, formatting):
        self.need("chat:write")
        if formatting.keys() - {"parse", "link_names", "mrkdwn", "unfurl_links", "unfurl_media"}:
            raise SlackError("invalid_arguments")
        found = self._channel(channel, inside=True)
        if found.archived:
            raise SlackError("is_archived")
        if len(text) > 4000:
            raise SlackError("msg_too_long")
        check_blocks(blocks)
        return found

    def _messages(self, channel, ids, more, with_metadata):
        messages = [self.workspace.view(channel, ts) for ts in ids]
        for raw in messages:
            if "metadata" in raw and not _true(with_metadata):
                del raw["metadata"]["event_payload"]
        return {"messages": messages, "has_more": bool(more["response_metadata"]["next_cursor"]), **more}

    def _page(self, keys, cursor, limit, most, descending=False):
        if not 0 < int(limit) <= most:
            raise SlackError("invalid_limit")
        if cursor:
            kind, _, start = base64.b64decode(cursor).decode().partition(":")
            if kind != "next":
                raise SlackError("invalid_cursor")
            keys = [key for key in keys if (key <= start if descending else key >= start)]
        size = min(int(limit), self.page_size)
        following = base64.b64encode(f"next:{keys[size]}".encode()).decode() if len(keys) > size else ""
        return keys[:size], {"response_metadata": {"next_cursor": following}}


def _describe(channel):
    private = channel.kind != "channel"
    return {"id": channel.id, "name": channel.name, "is_private": private, "is_archived": channel.archived}


def _true(value):
    return value in (True, "1", "true")
