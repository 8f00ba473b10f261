"""The endpoints over HTTP, on the real bot and store."""

import asyncio
import json
import logging
import socket
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from prometheus_client.parser import text_string_to_metric_families

from summbot.chat import Posted, UserError
from summbot.cli import monitor
from summbot.cli.logs import _JsonFormatter
from summbot.cli.monitor import Monitor
from tests.bot.harness import TALK, Writer, running, until


@pytest.fixture
async def watched(tmp_path):
    watcher = Monitor()
    async with running(tmp_path, pipeline=Writer()) as world, TestClient(TestServer(watcher.app())) as client:

        async def health():
            response = await client.get("/health")
            body = await response.json()
            return response.status, body["status"], *body["platforms"].values()

        async def metrics():
            families = text_string_to_metric_families(await (await client.get("/metrics")).text())
            samples = [sample for family in families for sample in family.samples]
            return Counter({(each.name, *each.labels.values()): each.value for each in samples})

        assert await health() == (503, "starting")
        watcher.watch(world.bot)
        await world.room("ops")
        yield SimpleNamespace(world=world, health=health, metrics=metrics)


async def test_health_follows_the_connection(watched):
    for connected, expected in (
        (False, (503, "starting", "connecting")),
        (True, (200, "ok", "ok")),
        (False, (503, "failing", "disconnected")),
        (True, (200, "ok", "ok")),
    ):
        watched.world.bot.set_connected(connected)
        assert await watched.health() == expected


async def test_a_store_that_takes_nothing_or_too_little_is_unhealthy(watched, monkeypatch):
    monkeypatch.setattr("summbot.bot.bot.STORAGE_PAUSE_SECONDS", 0.01)
    world, db = watched.world, watched.world.store.db
    world.bot.set_connected(True)
    db.run("PRAGMA query_only = ON")
    assert await watched.health() == (503, "failing", "cannot write")
    db.run("PRAGMA query_only = OFF")
    assert await watched.health() == (200, "ok", "ok")

    db.run("PRAGMA max_page_count = 1")  # No more than it has.
    saying = asyncio.create_task(world.say("ops", "ben", "long " * 10_000))
    assert await watched.health() == (503, "failing", "cannot write")
    db.run("PRAGMA max_page_count = 100000")
    await saying
    assert await watched.health() == (200, "ok", "ok")


async def test_metrics_count_what_happened_and_name_nobody(watched, caplog):
    caplog.set_level(logging.INFO, "summbot")
    world, before = watched.world, await watched.metrics()
    await world.miss("ops", lines=TALK[:2])
    await world.read("ops")
    sealed = world.message("ops", "ben", "", unreadable=True)
    world.wait(seconds=30)
    await world.feed(Posted(sealed), Posted(world.message("ops", "ben", "", unreadable=True), live=False))
    world.pipeline.gate.clear()
    await world.miss("ops")
    await world.read("ops")
    await until(lambda: world.pipeline.calls and world.platform.sent)
    assert (await watched.metrics())["summbot_queue_depth", "memory", "update"] == 1
    world.wait(seconds=7)
    world.pipeline.gate.set()
    [card] = await world.news()
    await world.press(card, "useful")

    after = await watched.metrics()
    grown = after - before
    assert grown["summbot_cards_withheld_total", "memory", "min_unread"] == 3  # Ana, Ben and Cy, once each.
    assert grown["summbot_undecryptable_events_total", "memory"] == 1
    assert grown["summbot_ingest_lag_seconds_count", "memory"] == 9
    assert grown["summbot_ingest_lag_seconds_sum", "memory"] == pytest.approx(1 + 31 + 15)
    for version, seconds in (("first", 0), ("final", 7)):
        assert grown["summbot_card_latency_seconds_count", "return", "memory", version] == 1
        assert grown["summbot_card_latency_seconds_sum", "return", "memory", version] == pytest.approx(
            seconds
        )
    assert grown["summbot_card_lines_total", "summary", "memory"] == card.text.count("Written from") > 0
    assert grown["summbot_cache_lookups_total", "hit"] and grown["summbot_cache_lookups_total", "miss"]
    assert [after["summbot_feedback", "memory", rating] for rating in ("useful", "not_useful")] == [1, 0]
    assert after["summbot_queue_depth", "memory", "update"] == 0
    assert not {"ana", "ben", "ops", card.handle} & {label for key in after for label in key}

    lines = [json.loads(_JsonFormatter().format(record)) for record in caplog.records]
    *_, withheld, sent = [line for line in lines if line.get("event", "").startswith("card_")]
    assert withheld.items() >= {"event": "card_withheld", "reason": "min_unread", "level": "info"}.items()
    assert sent.items() >= {"event": "card_sent", "platform": "memory", "messages": 6, "rooms": 1}.items()
    assert "certificate" not in str(lines)


def test_json_holds_neither_a_librarys_words_nor_its_fields():
    record = logging.makeLogRecord({"name": "nio", "levelname": "ERROR", "msg": "zebra", "body": "zebra"})
    assert "zebra" not in _JsonFormatter().format(record)


async def test_a_stuck_bot_is_reported_from_another_thread(watched, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "summbot")
    monkeypatch.setattr(monitor, "PATIENCE_SECONDS", 0.05)
    watcher = Monitor()
    watcher.watch(watched.world.bot)
    watcher.listen("127.0.0.1:0")
    with closing(HTTPConnection(caplog.records[-1].address, timeout=30)) as connection:  # Blocks the loop.
        connection.request("GET", "/health")
        assert json.load(connection.getresponse())["platforms"] == {"memory": "not responding"}
        connection.request("GET", "/metrics")
        assert b"summbot_ingest_lag_seconds" in connection.getresponse().read()


def test_a_taken_port_stops_the_bot_only_if_it_was_chosen(monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(UserError, match=r"change monitor\.listen"):
            Monitor().listen(address)
        monkeypatch.setattr(monitor, "DEFAULT_ADDRESS", address)
        Monitor().listen(address)
    assert "Going on without them" in caplog.text
