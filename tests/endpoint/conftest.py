from dataclasses import replace

import pytest

from summbot.cli.wiring import load_models
from summbot.config import EndpointSettings
from summbot.digest.pipeline import Pipeline
from summbot.models.endpoint import Endpoint
from tests.endpoint.server import serving


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture(scope="session")
def models():
    """All real. Each test puts its own server in place of this one, which is never called."""
    models, failures = load_models(
        "flan-t5", answering=False, endpoint=EndpointSettings(url="http://127.0.0.1", model="none")
    )
    assert not failures
    return models


@pytest.fixture
def connect(models, server):
    """Makes a pipeline that uses the server. Without `writer`, what the server does not write is quoted."""

    def connect(*, writer=None, checker=None, **settings):
        endpoint = Endpoint(EndpointSettings(**{"url": server.url, "model": "large"} | settings))
        larger = replace(models.larger, endpoint=endpoint, checker=checker or models.larger.checker)
        return Pipeline(replace(models, writer=writer, larger=larger))

    return connect
