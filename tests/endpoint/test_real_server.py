"""transformers' own OpenAI-compatible server, with a real model far too small for the job."""

import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from summbot.config import EndpointSettings
from summbot.digest.pipeline import Pipeline
from summbot.models import endpoint
from tests.endpoint.topics import tell

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = snapshot_download(MODEL, revision=REVISION, allow_patterns=["*.json", "model.safetensors"])
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        host, port = free.getsockname()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu"]
    with subprocess.Popen([*command, "--host", host, "--port", str(port)]) as process:
        try:
            deadline = time.monotonic() + 120
            while not listens((host, port)):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield {"url": f"http://{host}:{port}", "model": folder}
        finally:
            process.terminate()


def test_a_real_server_is_understood_and_a_weak_model_spoils_nothing(
    served, connect, models, monkeypatch, caplog
):
    monkeypatch.setattr(endpoint, "_MAX_TOKENS", 40)  # Left alone, it rambles for a minute.
    client = endpoint.Endpoint(EndpointSettings(**served))
    assert "answers at" in client.check()
    question = "What is the capital of France? Answer in one short sentence."
    assert "Paris" in client.complete([{"role": "user", "content": question}], {"type": "object"})

    # This server ignores the schema, and the model then writes prose.
    normal = tell(Pipeline(replace(models, larger=None)))
    assert tell(connect(writer=models.writer, **served)) == replace(normal, status="fallback")
    assert "cut off" in caplog.text or "not reply in the form" in caplog.text
