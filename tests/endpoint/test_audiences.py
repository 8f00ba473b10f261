"""The endpoint and its audiences, through the bot and the terminal."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from summbot.bot.grammar import Order, parse
from summbot.chat import UserError
from summbot.cli.summarize import summarize_file
from tests.bot.harness import START, running, text_of
from tests.endpoint.server import completion, summary
from tests.endpoint.topics import EXPORT, FAILING, Gullible

LINES = [tuple(line.replace("Kim", "ben").replace("Lee", "cy").split(": ")) for line in EXPORT.splitlines()]
PLAIN = "Ben says the export that runs each night stopped working after an upgrade."
STANDARD = FAILING.replace("Kim", "Ben")


def by_audience(request):
    plain = "everyday words" in request.body["messages"][0]["content"]
    request.reply(completion(summary((PLAIN if plain else STANDARD, 1))))


@pytest.fixture
async def world(tmp_path, connect, server):
    server.act, settings = by_audience, {"url": server.url, "model": "large"}
    async with running(tmp_path, pipeline=connect(checker=Gullible()), endpoint=settings) as world:
        await world.room("ops")
        await world.talk("ops", LINES)
        await world.linked()
        yield world


def test_forms():
    assert parse("#ops PLAIN brief", START) == Order(room="#ops", audience="plain", length="brief")
    assert parse("always expert", START) == Order("always", audience="expert")
    assert parse("ask is it plain text?", START) == Order("ask", text="is it plain text?")
    for text, hint in [
        ("expret", "Did you mean expert"),
        ("daily 9:00 plain", "always plain"),
        ("always", "plain"),
    ]:
        with pytest.raises(UserError, match=hint):
            parse(text, START)


async def test_an_audience_holds_for_one_card_or_until_it_is_changed(world, server):
    assert PLAIN in (await world.ask("1h plain", "ops")).text
    assert STANDARD in (await world.ask("1h", "ops")).text
    assert "now in plain wording" in (await world.ask("always plain")).text
    await world.ask("always detailed")
    await world.stop()
    await world.start()
    assert "Wording: plain" in (await world.ask("settings")).text
    assert PLAIN in (await world.ask("1h", "ops")).text
    assert STANDARD in (await world.ask("1h standard", "ops")).text
    assert len(server.requests) == 2


async def test_a_card_does_not_wait_for_the_server_and_says_when_it_failed(world, server):
    sent_before = []

    def fail(request):
        sent_before.extend(world.platform.sent)
        request.reply(status=503)

    server.act = fail
    card = await world.ask("1h", "ops")
    assert sent_before
    assert "nightly export" in text_of(card.versions[0])
    assert "nightly export" in card.text
    assert "The larger model failed" in card.text


async def test_without_an_endpoint_the_reply_says_so(tmp_path):
    async with running(tmp_path) as world:
        for text in ("plain", "always expert"):
            assert "takes a larger model, and I have none" in (await world.ask(text)).text
        assert world.store.people.preferences("ana").audience == "standard"
        assert "expert" not in (await world.ask("help")).text


def test_the_terminal_uses_the_endpoint_that_it_is_given(tmp_path, server, models):
    server.writes((FAILING, 1))
    (tmp_path / "big.yaml").write_text(f"endpoint: {{url: '{server.url}', model: large}}")
    command = [Path(sys.executable).with_name("summbot"), "summarize", "-", "--format", "json"]
    command += ["--config", tmp_path / "big.yaml", "--audience", "expert"]
    done = subprocess.run(command, input=EXPORT, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["rooms"][0]["topics"][0]["lines"][0]["text"] == FAILING
    assert "an expert" in server.requests[0].body["messages"][0]["content"]


def test_the_terminal_reads_no_config_unasked(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(f"endpoint: {{url: '{server.url}', model: large}}")
    unset = dict.fromkeys(["room", "user", "since", "until", "query", "model", "config"])
    with pytest.raises(UserError, match="--audience plain takes a larger model"):
        summarize_file(Path("chat.log"), output="text", length="normal", audience="plain", **unset)
