"""A server that fails costs nothing but its sentences."""

import logging
import socket
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from summbot.chat import UserError
from summbot.config import EndpointSettings
from summbot.digest.pipeline import Pipeline
from summbot.models import endpoint
from summbot.models.endpoint import MAX_REPLY_BYTES, Endpoint
from tests.digest.room import DictMemo
from tests.endpoint.server import completion, serving, summary
from tests.endpoint.topics import FAILING, Gullible, tell, written

GOOD = summary((FAILING, 1))
FAULTS = {
    "took over 0.2 seconds": lambda request: request.hang(),
    "raise endpoint.timeout": lambda request: (
        request.reply(b"{", headers={"Content-Length": 9}),
        request.hang(),
    ),
    "status 429": lambda request: request.reply(b"slow down", 429),
    "status 500": lambda request: request.reply(str(request.body).encode(), 500),
    "Check endpoint.key": lambda request: request.reply(request.headers["Authorization"].encode(), 401),
    "cut off": lambda request: request.reply(completion(GOOD, "length")),
    "ClientPayloadError": lambda request: request.reply(
        completion(GOOD)[:50], headers={"Content-Length": 999}
    ),
    "ServerDisconnectedError": lambda request: None,
    "over 256 KiB": lambda request: request.reply(completion(GOOD + " " * MAX_REPLY_BYTES)),
    "did not send a chat completion": lambda request: request.reply(b"<html>nightly</html>"),
    "not reply in the form": lambda request: request.reply(completion(GOOD[:-5])),
    "Try a larger one": lambda request: request.reply(completion(None)),
}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(endpoint, "time", clock)
    return clock


@pytest.mark.parametrize("logged", FAULTS)
def test_a_fault_gives_the_normal_topic_and_is_not_kept(connect, models, server, clock, caplog, logged):
    caplog.set_level(logging.DEBUG)
    server.act, memo = FAULTS[logged], DictMemo()
    hangs = "took over" in logged or "timeout" in logged
    pipeline = connect(checker=Gullible(), key="hunter2", timeout="0.2s" if hangs else "30s")
    normal = tell(Pipeline(replace(models, writer=None, larger=None)))
    assert tell(pipeline, memo=memo) == replace(normal, status="fallback")
    assert logged in caplog.text
    assert "hunter2" not in caplog.text
    assert "nightly" not in caplog.text
    server.writes((FAILING, 1))
    assert written(tell(connect(checker=Gullible()), memo=memo)) == [FAILING]


def test_with_the_server_down_the_local_model_still_writes(connect, models):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        topic = tell(connect(writer=models.writer, url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert topic == replace(tell(Pipeline(replace(models, larger=None))), status="fallback")
    assert written(topic)


@pytest.mark.parametrize(("retry_after", "rest"), [("120", 120), ("soon", 30), ("99999999", 600)])
def test_a_server_that_limits_the_rate_is_left_alone(connect, server, clock, retry_after, rest):
    server.act = lambda request: request.reply(status=429, headers={"Retry-After": retry_after})
    pipeline = connect(checker=Gullible())
    tell(pipeline)
    server.writes((FAILING, 1))
    clock.now += rest - 1
    assert (tell(pipeline).status, len(server.requests)) == ("fallback", 1)
    clock.now += 2
    assert written(tell(pipeline)) == [FAILING]


def test_chat_goes_to_no_redirect_and_no_proxy(connect, server, monkeypatch, caplog):
    with serving() as elsewhere:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        server.act = lambda request: request.reply(status=307, headers={"Location": elsewhere.url})
        assert tell(connect()).status == "fallback"
    assert (len(server.requests), elsewhere.requests) == (1, [])
    assert "Redirects are not followed" in caplog.text


def test_thoughts_and_a_code_fence_are_passed_over(connect, server):
    server.act = lambda request: request.reply(completion(f"<think>{{hm}}</think>\n```json\n{GOOD}\n```"))
    assert written(tell(connect(checker=Gullible()))) == [FAILING]


def test_the_check_sends_the_key_and_names_a_remedy(server):
    client = Endpoint(EndpointSettings(url=server.url, model="large", key="hunter2"))
    assert client.check() == f"large answers at {server.url}"
    [request] = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer hunter2")
    server.act = lambda request: request.reply(status=404)
    with pytest.raises(UserError, match=r"Check endpoint\.model"):
        client.check()


def test_the_check_fails_on_a_server_that_would_refuse_every_topic(server):
    server.act = lambda request: request.reply(
        completion(GOOD), 400 if "response_format" in request.body else 200
    )
    with pytest.raises(UserError, match=r"status 400.*JSON schema"):
        Endpoint(EndpointSettings(url=server.url, model="large")).check()


def test_the_check_waits_as_long_as_the_setting_that_its_remedy_names(server):
    server.act = lambda request: (server.closing.wait(2), request.reply(completion(GOOD)))
    with pytest.raises(UserError, match=r"over 0\.1 seconds.*endpoint\.timeout"):
        Endpoint(EndpointSettings(url=server.url, model="large", timeout="0.1s")).check()


def test_a_request_that_fails_later_does_not_cut_a_rest_short(server, clock):
    client = Endpoint(EndpointSettings(url=server.url, model="large"))

    def fail_after_another_is_limited(request):
        server.act = lambda other: other.reply(status=429, headers={"Retry-After": 120})
        with suppress(UserError):
            client.complete([], {})
        request.reply(status=400)

    server.act = fail_after_another_is_limited
    with pytest.raises(UserError, match="status 400"):
        client.complete([], {})
    assert (client.complete([], {}), len(server.requests)) == (None, 2)
