"""The loopback workspace: its state, and what its people can do. Each act sends Slack's events."""

import itertools
import time
from copy import deepcopy
from dataclasses import dataclass, field

from tests.slack.block_rules import runs_of

TEAM, BOT, BOT_ID = "T0TEAM", "U0SUMMBOT", "B0SUMMBOT"
WORKSPACE_URL = "https://acme.slack.com/"


@dataclass
class Channel:
    id: str
    name: str
    kind: str  # "channel", "group" (private) or "im".
    members: set[str]
    archived: bool = False
    messages: dict[str, dict] = field(default_factory=dict)


@dataclass(frozen=True)
class Shown:
    """Something that the bot put before a reader."""

    channel: str | None  # None on the Home tab.
    ts: str | None
    blocks: list[dict]
    headline: str = ""
    thread: str | None = None

    @property
    def text(self):
        return "\n".join("".join(run["text"] for run in runs_of([block])) for block in self.blocks).strip()

    @property
    def links(self):
        return [run["url"] for run in runs_of(self.blocks) if run["type"] == "link"]

    @property
    def buttons(self):
        actions = [block for block in self.blocks if block["type"] == "actions"]
        return {button["action_id"]: button for block in actions for button in block["elements"]}


class Workspace:
    def __init__(self, emit):
        self._emit = emit  # Takes the name of the subscription and the event.
        self._numbers = itertools.count(1)
        self._last_microsecond = 0
        self.users = {BOT: {"id": BOT, "team_id": TEAM, "name": "summbot", "is_bot": True, "profile": {}}}
        self.channels = {}
        self.presence = {}
        self.shown_once = {}
        self.homes = {}

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):08d}"

    def new_ts(self, ago=0):
        self._last_microsecond = max(time.time_ns() // 1000, self._last_microsecond + 1)
        seconds, fraction = divmod(self._last_microsecond - int(ago * 1e6), 10**6)
        return f"{seconds}.{fraction:06d}"

    def add_user(self, name, *, tz="UTC", guest=False, external=False):
        user = self.new_id("U")
        self.users[user] = {
            "id": user,
            "team_id": "T0OTHER" if external else TEAM,
            "name": name.lower(),
            "tz": tz,
            "is_bot": False,
            "is_restricted": guest,
            "profile": {"display_name": name, "real_name": name},
        }
        return user

    def rename_user(self, user, name):
        self.users[user]["profile"]["display_name"] = name
        self.event("user_change", user=self.users[user])

    def set_presence(self, user, presence):
        self.presence[user] = presence

    def add_channel(self, name, members=(), *, private=False, bot=True):
        channel = Channel(self.new_id("C"), name, "group" if private else "channel", set(members))
        self.channels[channel.id] = channel
        if bot:
            self.join(channel.id, BOT)
        return channel.id

    def direct_chat(self, user):
        for channel in self.channels.values():
            if channel.kind == "im" and user in channel.members:
                return channel.id
        channel = Channel(self.new_id("D"), "directmessage", "im", {user, BOT})
        self.channels[channel.id] = channel
        return channel.id

    def join(self, channel, user):
        self.channels[channel].members.add(user)
        self._in(channel, "member_joined_channel", user=user)
        self.post(channel, user, f"<@{user}> has joined the channel", subtype="channel_join")

    def leave(self, channel, user):
        self.channels[channel].members.remove(user)
        if user == BOT:
            self.event(f"{self.channels[channel].kind}_left", channel=channel)
        self._in(channel, "member_left_channel", user=user)
        self.post(channel, user, f"<@{user}> has left the channel", subtype="channel_leave")

    def rename_channel(self, channel, name):
        self.channels[channel].name = name
        self.event(f"{self.channels[channel].kind}_rename", channel={"id": channel, "name": name})

    def make_private(self, channel, by):
        self.channels[channel].kind = "group"
        self.post(channel, by, "made this channel private", subtype="channel_convert_to_private")

    def archive(self, channel):
        self.channels[channel].archived = True
        self.event(f"{self.channels[channel].kind}_archive", channel=channel)

    def delete_channel(self, channel):
        self.event(f"{self.channels.pop(channel).kind}_deleted", channel=channel)

    def change_id(self, channel):
        moved = self.channels.pop(channel)
        moved.id = self.new_id("C")
        self.channels[moved.id] = moved
        self.event("channel_id_changed", old_channel_id=channel, new_channel_id=moved.id)
        return moved.id

    def post(self, channel, user, text, *, thread=None, ago=0, **fields):
        """`text` is markup. `ago` backdates by seconds. `fields` are raw: subtype, attachments, files…"""
        given = {"user": user, "text": text, "ts": self.new_ts(ago), "thread_ts": thread, **fields}
        raw = {"type": "message"} | {key: value for key, value in given.items() if value is not None}
        self.channels[channel].messages[raw["ts"]] = raw
        self._message_event(channel, **raw)
        return raw["ts"]

    def say_to_bot(self, user, text):
        return self.post(self.direct_chat(user), user, text)

    def edit(self, channel, ts, text):
        user = self.channels[channel].messages[ts].get("user")
        self.change(channel, ts, text=text, edited={"user": user, "ts": f"{int(time.time())}.000000"})

    def change(self, channel, ts, **fields):
        """A change that leaves no mark of an edit, as a link preview does."""
        before = self.view(channel, ts)
        self.channels[channel].messages[ts] |= fields
        self._hidden(channel, "message_changed", message=self.view(channel, ts), previous_message=before)

    def delete(self, channel, ts):
        messages, before = self.channels[channel].messages, self.view(channel, ts)
        if self.replies(channel, ts):
            text = "This message was deleted."
            messages[ts] = {
                "type": "message",
                "subtype": "tombstone",
                "user": "USLACKBOT",
                "text": text,
                "ts": ts,
            }
            self._hidden(channel, "message_changed", message=self.view(channel, ts), previous_message=before)
        else:
            root = messages.pop(ts).get("thread_ts")
            self._hidden(channel, "message_deleted", deleted_ts=ts, previous_message=before)
            if root and messages[root].get("subtype") == "tombstone" and not self.replies(channel, root):
                self.delete(channel, root)

    def react(self, channel, ts, user, reaction="eyes"):
        if BOT in self.channels[channel].members:
            item = {"type": "message", "channel": channel, "ts": ts}
            self.event("reaction_added", user=user, reaction=reaction, item=item)

    def open_home(self, user, tab="home"):
        self.event("app_home_opened", user=user, channel=self.direct_chat(user), tab=tab)

    def cards(self, channel):
        """The bot's posts, oldest first."""
        own = [raw for raw in self.channels[channel].messages.values() if raw.get("bot_id") == BOT_ID]
        return [Shown(channel, raw["ts"], raw["blocks"], raw["text"], raw.get("thread_ts")) for raw in own]

    def dms(self, user):
        return self.cards(self.direct_chat(user))

    def ephemerals(self, user):
        return list(self.shown_once.get(user, []))

    def home(self, user):
        return self.homes.get(user)

    def history(self, channel):
        """What a store should hold: the markup of all that people said, by id."""
        return {
            ts: raw["text"]
            for ts, raw in self.channels[channel].messages.items()
            if raw.get("subtype") in (None, "thread_broadcast", "bot_message") and raw.get("user") != BOT
        }

    def replies(self, channel, root):
        messages = self.channels[channel].messages
        return sorted((ts for ts, raw in messages.items() if raw.get("thread_ts") == root), key=float)

    def view(self, channel, ts):
        raw = deepcopy(self.channels[channel].messages[ts])
        if replies := self.replies(channel, ts):
            raw |= {"thread_ts": ts, "reply_count": len(replies), "latest_reply": replies[-1]}
        return raw

    def event(self, kind, subscription=None, **fields):
        self._emit(subscription or kind, deepcopy({"type": kind, "event_ts": self.new_ts(), **fields}))

    def _in(self, channel, kind, subscription=None, **fields):
        if BOT in self.channels[channel].members:
            self.event(kind, subscription, channel=channel, **fields)

    def _message_event(self, channel, **fields):
        kind = self.channels[channel].kind
        subscription = {"channel": "message.channels", "group": "message.groups", "im": "message.im"}[kind]
        self._in(channel, "message", subscription, channel_type=kind, event_ts=fields["ts"], **fields)

    def _hidden(self, channel, subtype, **fields):
        self._message_event(channel, subtype=subtype, hidden=True, ts=self.new_ts(), **fields)
