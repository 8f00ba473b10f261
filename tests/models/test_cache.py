import json
import socket
import subprocess
import sys

import pytest
import transformers

from summbot.models import checkpoints
from summbot.models.cache import CACHE_VARIABLE
from summbot.models.checkpoints import ModelUnavailable, fingerprint, resolve_preset
from summbot.models.encoder import load_encoder
from summbot.models.seq2seq import load_seq2seq

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
FLAN = "google/flan-t5-small"


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        yield


def write_adapter(folder, base, weights=b"first"):
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))
    (folder / "adapter_model.safetensors").write_bytes(weights)


def test_a_converted_model_needs_neither_the_hub_nor_torch():
    load_encoder(EMBEDDER)
    load_seq2seq(FLAN)
    script = f"""
import os, sys
def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"), event
sys.addaudithook(refuse)
from summbot.models.encoder import load_encoder
from summbot.models.seq2seq import load_seq2seq
load_encoder({EMBEDDER!r}).embed(["hello"])
load_seq2seq({FLAN!r}).generate(["hello"], max_tokens=2)
print(sorted({{"torch", "transformers", "huggingface_hub", "onnx"}} & set(sys.modules)))
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "1"]


def test_racing_processes_convert_once_and_damage_is_explained(empty_cache, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(EMBEDDER)
    config = transformers.BertConfig(hidden_size=24, num_hidden_layers=1, intermediate_size=24)
    tokenizer.save_pretrained(tmp_path / "tiny")
    transformers.BertModel(config).save_pretrained(tmp_path / "tiny")
    script = "from summbot.models.encoder import *; print(load_encoder('tiny').identity)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    racers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(2)]
    outputs, progress = zip(*(racer.communicate() for racer in racers), strict=True)
    assert "".join(progress).count("Preparing the model") == 1
    assert set(outputs) == {load_encoder(str(tmp_path / "tiny")).identity + "\n"}

    [folder] = [path for path in empty_cache.iterdir() if path.is_dir()]
    assert len({file.stat().st_mode for file in folder.iterdir()}) == 1  # Or another user cannot use a copy.
    (folder / "encoder.weights").unlink()
    with pytest.raises(ModelUnavailable, match=f"Delete {folder}"):
        load_encoder(str(tmp_path / "tiny"))


def test_an_unreachable_hub_names_the_remedy(empty_cache, no_hub):
    with pytest.raises(ModelUnavailable, match=r"google/pegasus-cnn_dailymail.*give its folder"):
        load_seq2seq("pegasus")
    assert not [path for path in empty_cache.iterdir() if path.is_dir()]


def test_a_folder_that_holds_no_model_is_refused(empty_cache, tmp_path):
    with pytest.raises(ModelUnavailable, match="is not a folder"):
        load_seq2seq(str(tmp_path / "missing"))
    with pytest.raises(ModelUnavailable, match=r"has no config\.json"):
        load_seq2seq(str(tmp_path))
    (tmp_path / "adapter_config.json").write_text("{")
    with pytest.raises(ModelUnavailable, match="base_model_name_or_path"):
        load_seq2seq(str(tmp_path))


def test_a_model_of_the_wrong_kind_is_refused(empty_cache):
    with pytest.raises(ModelUnavailable, match=r"Cannot convert.*choose another model"):
        load_seq2seq(EMBEDDER)


def test_a_cache_that_cannot_be_written_names_its_variable(empty_cache):
    empty_cache.write_text("a file is in the way")
    with pytest.raises(ModelUnavailable, match=CACHE_VARIABLE):
        load_encoder(EMBEDDER)


def test_the_fingerprint_follows_the_weights_and_the_base(tmp_path):
    write_adapter(tmp_path, FLAN)
    first = fingerprint(str(tmp_path))
    (tmp_path / "metrics.json").write_text("{}")
    assert fingerprint(str(tmp_path)) == first
    assert checkpoints.REVISIONS[FLAN] in first
    write_adapter(tmp_path, FLAN, b"other")
    assert fingerprint(str(tmp_path)) != first


def test_the_default_preset_is_the_bundled_adapter():
    assert checkpoints.adapter_base(resolve_preset("flan-t5")) == "google/flan-t5-base"
    assert resolve_preset(FLAN) == FLAN
