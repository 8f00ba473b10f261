"""A real Redis or Valkey on loopback, and `summbot worker` processes with a small model."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import redis

from summbot.config import ModelSettings
from summbot.models.seq2seq import load_seq2seq

MODEL = "google/flan-t5-small"
PASSWORD = "loopback-password"
TIMEOUT = 20


def eventually(probe, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Server:
    def __init__(self, folder):
        self.program = shutil.which("valkey-server") or shutil.which("redis-server")
        assert self.program, "Install valkey-server or redis-server. `make test` does so where there is apt."
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.folder, self.url = folder, f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD, "--save", ""]
        self.process = subprocess.Popen([self.program, *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def idle_workers(self):
        return sum(client["cmd"] == "brpop" for client in self.client.client_list())

    def queued(self):
        return sum(map(self.client.llen, self.client.scan_iter("summbot:flan*", _type="list")))


class Worker:
    def __init__(self, folder, url):
        self._log = folder / "worker.log"
        own = {name: value for name, value in os.environ.items() if not name.startswith("SUMMBOT_")}
        settings = {"NAME": MODEL, "BROKER": url, "THREADS": "1", "TIMEOUT": f"{TIMEOUT}s"}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("summbot"), "worker"],
                cwd=folder,
                env=own | {f"SUMMBOT_MODEL__{key}": value for key, value in settings.items()},
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def jobs(self):
        return [line.split()[-1].rstrip(".") for line in self.log.splitlines() if "Began job" in line]

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def local():
    return load_seq2seq(MODEL, threads=1)


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def model(server):
    return ModelSettings(name=MODEL, broker=server.url, timeout=f"{TIMEOUT}s")


@pytest.fixture
def start_workers(server, local, tmp_path_factory):
    started = []

    def start(count):
        started.extend(Worker(tmp_path_factory.mktemp("worker"), server.url) for _ in range(count))
        eventually(lambda: any(each.process.poll() for each in started) or server.idle_workers() >= count)
        assert all(each.process.poll() is None for each in started), [each.log for each in started]
        return started

    yield start
    for worker in started:
        worker.kill()
        assert not [word for word in (PASSWORD, "certificate", "Traceback") if word in worker.log]
