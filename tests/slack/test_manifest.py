"""The manifest asks for all that the code uses, and for nothing else."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from summbot.cards import Direct, Ephemeral, Home, InRoom
from summbot.platforms.slack import manifest
from summbot.platforms.slack.incoming import COMMAND, SHORTCUT, Incoming
from summbot.platforms.slack.manifest import MANIFEST, SCOPES
from summbot.platforms.slack.people import MANY_STRANGERS
from tests.slack.harness import page, running
from tests.slack.server import until

EVENTS = set(MANIFEST["settings"]["event_subscriptions"]["bot_events"])
# From Slack's reference: the scope without which events of these names are not sent.
EVENT_SCOPES = {
    r"message\.(\w+)": r"\1:history",
    r"(channel|group)_(?!id_changed)\w+": r"\1s:read",
    r"channel_id_changed": "channels:history",
    r"member_\w+_channel": "channels:read",
    r"reaction_added": "reactions:read",
    r"user_change": "users:read",
}
UNSCOPED = {"app_home_opened", "app_uninstalled", "tokens_revoked"}


def test_it_subscribes_to_exactly_what_is_handled():
    messages = {f"message.{kind}" for kind in ("channels", "groups", "im")}
    assert set(Incoming(*[None] * 5).handlers) - {"message"} | messages == EVENTS
    assert [each["command"] for each in MANIFEST["features"]["slash_commands"]] == [COMMAND]
    assert [each["callback_id"] for each in MANIFEST["features"]["shortcuts"]] == [SHORTCUT]


def test_each_event_has_its_scope():
    for event in EVENTS - UNSCOPED:
        [scope] = [
            m.expand(scope) for name, scope in EVENT_SCOPES.items() if (m := re.fullmatch(name, event))
        ]
        assert scope in SCOPES, event


async def test_calling_every_method_in_the_source_takes_exactly_its_scopes(slack, inbox, room, ana):
    partner = slack.add_user("Partner", external=True)
    private = slack.add_channel("finance", [ana, partner], private=True)
    for number in range(MANY_STRANGERS):
        slack.post(room, slack.add_user(f"Guest{number}"), "hello")
    slack.post(private, partner, "again", thread=slack.post(private, ana, "hello"))
    inbox.waiting = [ana]
    async with running(slack, inbox) as platform:
        slack.react(room, slack.post(room, ana, "hello"), ana)
        await slack.command(room, ana)
        for to in (Ephemeral(room, ana), Home(ana), InRoom(private), Direct(ana)):
            handle = await platform.send(to, page(), str(to), again=True)
        await platform.update(handle, page("changed"))
        assert await platform.may_read(private, partner)
        slack.event("channel_rename", channel={"id": room})
        await slack.settled()
        await until(lambda: slack.count("users.getPresence"))
    source = "".join(path.read_text() for path in Path(manifest.__file__).parent.glob("*.py"))
    methods = set(re.findall(r'"([a-z]+(?:\.(?!json")[a-zA-Z]+)+)"', source))
    assert methods == {method for method, _ in slack.calls}
    assert slack.api.scopes_used == SCOPES
    assert slack.errors == [("users.conversations", "user_not_found")]  # The partner's.


def test_the_link_and_the_deploy_folder_hold_the_same_app():
    [linked] = parse_qs(urlsplit(manifest.creation_link()).query)["manifest_json"]
    deployed = Path(__file__).parents[2] / "deploy/slack-manifest.yaml"
    assert json.loads(linked) == yaml.safe_load(deployed.read_bytes())
