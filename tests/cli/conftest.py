import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from summbot.cli import app, summarize
from summbot.digest.pipeline import Pipeline
from summbot.models.cache import CACHE_VARIABLE


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def summbot(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, with no models."""
    monkeypatch.setattr(summarize, "load_pipeline", lambda *_, **__: (Pipeline(), ()))
    monkeypatch.setattr(app, "start_logging", lambda: None)  # It would take the log from pytest.
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["summbot", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            app.main()
        return Result(stop.value.code, *capsys.readouterr())

    yield call
    logging.getLogger("summbot").setLevel(logging.NOTSET)  # Doctor quietens it.


@pytest.fixture
def program():
    return str(Path(sys.executable).with_name("summbot"))


@pytest.fixture
def without_models(tmp_path):
    """An environment whose model cache cannot be made."""
    (tmp_path / "blocked").touch()
    return os.environ | {CACHE_VARIABLE: str(tmp_path / "blocked" / "models")}
