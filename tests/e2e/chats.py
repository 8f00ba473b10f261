"""Slack and Matrix behind the same verbs, so that one scenario runs on both."""

import asyncio
import html
import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import unquote

from summbot.platforms.matrix.render import REACTIONS
from summbot.platforms.slack.markup import escape
from tests.e2e.process import MIN_AWAY
from tests.matrix.homeserver import PASSWORD, User
from tests.slack.server import SlackServer
from tests.slack.workspace import BOT, WORKSPACE_URL


@dataclass(frozen=True)
class Member:
    id: str
    name: str


@dataclass(frozen=True)
class Card:
    """Anything that the bot has put before a reader."""

    id: str
    paragraphs: list[tuple[str, list[str]]]  # Each with the ids of the messages that it links to.
    raw: object = field(repr=False)

    @property
    def text(self):
        return "\n".join(text for text, _ in self.paragraphs)

    @property
    def links(self):
        return [link for _, links in self.paragraphs for link in links]

    @property
    def topics(self):
        """The count of messages and the links of each."""
        titles = [(re.match(r".* · (\d+) messages? · .*\n", text), links) for text, links in self.paragraphs]
        return [(int(title[1]), links) for title, links in titles if title]


class Chat:
    def __init__(self, bot):
        self.bot = bot
        self._seen = set()

    def rows(self, sql, *values):
        return self.bot.rows(self.platform, sql, *values)

    def stored(self, room):
        return dict(self.rows("SELECT id, text FROM messages WHERE room = ?", room))

    async def people(self, *names):
        return [await self.person(name) for name in names]

    async def room(self, name, *members, **options):
        """With the bot in it. The first member may invite and remove."""
        room = await self.room_without_bot(name, *members, **options)
        await self.invite_bot(room, members[0])
        return room

    async def invite_bot(self, room, host):
        await self._invite_bot(room, host)
        await self.bot.until(lambda: self.rows("SELECT 1 FROM rooms WHERE id = ?", room))

    async def talk(self, room, lines):
        return [await self.say(room, who, text) for who, text in lines]

    async def stay_away(self):
        await self.heard()
        await asyncio.sleep(MIN_AWAY)

    async def settled(self):
        """Until the bot has heard all that was done, and has sent and finished all that it owes."""
        await self.heard()
        await self.bot.until(lambda: not self.rows("SELECT 1 FROM outbox WHERE stage != 'done'"))

    async def news(self, who, room=None):
        """What has reached this person privately, or was posted in `room`, since the last look."""
        await self.settled()
        cards = await (self.posts(room, who) if room else self.private(who))
        fresh = [card for card in cards if card.id not in self._seen]
        self._seen |= {card.id for card in fresh}
        return fresh

    async def ask(self, room, who, text="", **where):
        await self.command(room, who, text, **where)
        [reply] = await self.news(who)
        return reply


class Slack(Chat):
    platform, prefix, encrypted = "slack", "/summarize", False

    @classmethod
    async def open(cls, bot, stack, **options):
        self = cls(bot)
        self.server = await stack.enter_async_context(
            SlackServer(**{"minute": 2, "retry_after": [2] * 30} | options)
        )
        bot.settings["slack"] = self.server.settings
        self.addresses = {f"127.0.0.1:{self.server.port}"}
        return self

    async def ready(self):
        await self.bot.until(lambda: self.server._sockets)

    async def heard(self):
        await self.server.settled()

    async def person(self, name):
        return Member(self.server.add_user(name), name)

    async def room_without_bot(self, name, *members, private=False):
        return self.server.add_channel(name, [each.id for each in members], private=private, bot=False)

    async def _invite_bot(self, room, host):
        self.server.join(room, BOT)

    async def remove(self, room, host, who=None):
        self.server.leave(room, who.id if who else BOT)

    async def say(self, room, who, text, *, thread=None, to=None):
        return self.server.post(room, who.id, (f"<@{to.id}> " if to else "") + escape(text), thread=thread)

    async def alert(self, room, who, text):
        fields = {"subtype": "bot_message", "bot_id": "B0ALERTS", "username": who.name}
        return self.server.post(room, None, "", attachments=[{"text": text}], **fields)

    async def edit(self, room, who, message, text):
        self.server.edit(room, message, escape(text))

    async def delete(self, room, who, message):
        self.server.delete(room, message)

    async def look(self, room, who, message):
        self.server.react(room, message, who.id)

    async def command(self, room, who, text="", thread=None):
        """With no room, in the bot's direct chat."""
        await self.heard()
        if room is None:
            await self.type_to_bot(who, text)
        elif thread:
            await self._acknowledged(self.server.shortcut(room, thread, who.id))
        else:
            await self._acknowledged(self.server.command(room, who.id, escape(text)))

    async def type_to_bot(self, who, text):
        self.server.say_to_bot(who.id, escape(text))

    async def press(self, card, who, button):
        await self._acknowledged(self.server.press(card.raw, who.id, button))

    async def _acknowledged(self, act):
        if not await act:  # Slack has stopped waiting, but a bot on a slow machine still acts.
            self.server.open_home(BOT, tab="messages")  # Means nothing, but `heard` can wait for it.

    async def private(self, who):
        shown = self.server.dms(who.id) + self.server.ephemerals(who.id)
        return [self.card(each) for each in sorted(shown, key=lambda each: each.ts)]

    async def posts(self, room, who):
        return [self.card(each) for each in self.server.cards(room)]

    async def history(self, room, who):
        return {ts: html.unescape(text) for ts, text in self.server.history(room).items()}

    def card(self, shown):
        blocks = [type(shown)(None, None, [block]) for block in shown.blocks]
        return Card(shown.ts, [(each.text, [*map(self._follow, each.links)]) for each in blocks], shown)

    def _follow(self, link):
        path = re.fullmatch(rf"{WORKSPACE_URL}archives/(\w+)/p(\d+)(\d{{6}})(\?thread_ts=.*)?", link)
        assert path[1] in self.server.channels
        return f"{path[2]}.{path[3]}"


class Matrix(Chat):
    platform, prefix = "matrix", "!summarize"

    def __init__(self, bot, stack, homeserver, account, *, encrypted):
        super().__init__(bot)
        self.server, self.account, self.encrypted = homeserver, account, encrypted
        self.addresses = {bot.settings["matrix"]["homeserver"].removeprefix("http://")}
        self._stack, self._direct, self._marker = stack, {}, None

    @classmethod
    async def open(cls, bot, stack, homeserver, *, encrypted=False, url=None):
        account = await User.register(homeserver, "Summbot")
        stack.push_async_callback(account.close)
        bot.settings["matrix"] = {
            "homeserver": url or account.url,
            "user_id": account.id,
            "password": PASSWORD,
        }
        return cls(bot, stack, homeserver, account, encrypted=encrypted)

    def with_encryption(self):
        return Matrix(self.bot, self._stack, self.server, self.account, encrypted=True)

    async def ready(self):
        await self.heard()

    async def heard(self):
        """A sync brings all that came before, so a marker in a room of its own shows how far the bot is."""
        if self._marker is None:
            clerk = await self.person("Clerk", keys=False)
            self._marker = clerk, await clerk.create_room("marker")
            await self.invite_bot(self._marker[1], clerk)
        clerk, room = self._marker
        marker = await clerk.say(room, "marker", msgtype="m.notice")
        await self.bot.until(lambda: self.rows("SELECT 1 FROM messages WHERE id = ?", marker))

    async def person(self, name, keys=None):
        user = await User.register(self.server, "user", keys=self.encrypted if keys is None else keys)
        self._stack.push_async_callback(user.close)
        await user.rename(name)
        user.name = name
        return user

    async def room_without_bot(self, name, host, *members, private=False, visibility="shared"):
        return await host.create_room(name, *members, encrypted=self.encrypted, visibility=visibility)

    async def _invite_bot(self, room, host):
        await host.invite(room, self.account.id)

    async def remove(self, room, host, who=None):
        await host.kick(room, (who or self.account).id)

    async def say(self, room, who, text, *, thread=None, to=None):
        text, mentions = (f"{to.name}: {text}", [to.id]) if to else (text, [])
        return await who.say(room, text, thread=thread, mentions=mentions)

    async def alert(self, room, who, text):
        return await who.say(room, text, msgtype="m.notice")

    async def edit(self, room, who, message, text):
        await who.edit(room, message, text)

    async def delete(self, room, who, message):
        await who.redact(room, message)

    async def look(self, room, who, message):
        await who.receipt(room, message)

    async def command(self, room, who, text="", thread=None):
        if room is None and who.id not in self._direct:
            self._direct[who.id] = await who.open_direct(self.account.id, encrypted=self.encrypted)
            await who.wait_for_member(self._direct[who.id], self.account.id)
        await who.say(room or self._direct[who.id], f"!summarize {text}".strip(), thread=thread)

    async def type_to_bot(self, who, text):
        await self.command(None, who, text)

    async def press(self, card, who, button):
        await who.react(card.raw.room, card.id, REACTIONS[button][0])

    async def private(self, who):
        return [self.card(seen) for seen in await who.dms(self.account.id)]

    async def posts(self, room, who):
        cards = [self.card(seen) for seen in await who.read(room, self.account.id)]
        assert "I store this room's messages" in cards[0].text
        return cards[1:]

    async def history(self, room, who):
        said = [seen for seen in await who.read(room) if seen.sender != self.account.id]
        return {seen.id: seen.text for seen in said if seen.text and not seen.text.startswith(self.prefix)}

    def card(self, seen):
        assert seen.encrypted == self.encrypted
        assert seen.content["m.mentions"] == {}
        paragraphs = [
            (
                html.unescape(re.sub(r"<.*?>", "", markup.replace("<br>", "\n"))),
                [self._follow(html.unescape(link)) for link in re.findall(r'href="(.*?)"', markup)],
            )
            for _, markup in re.findall(r"<(p|h4)>(.*?)</\1>", seen.html)
        ]
        return Card(seen.id, paragraphs, seen)

    def _follow(self, link):
        return unquote(re.fullmatch(r"https://matrix\.to/#/![^/]+/(\$[^?]+)\?via=localhost", link)[1])


def unique(word):
    """For a name that no other test on the same bot uses."""
    return f"{word}-{secrets.token_hex(3)}"
