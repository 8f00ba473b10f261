import json

import pytest
import torch
import transformers
from typer.testing import CliRunner

from summbot.chat import UserError
from summbot.cli.app import app
from summbot.digest.write import Job, drafts
from summbot.models.cache import CACHE_VARIABLE
from summbot.models.convert.fetch import fetch
from summbot.models.seq2seq import load_seq2seq
from summbot.training import loop
from summbot.training.conversations import read_conversations
from summbot.training.tune import examples
from tests.training.tiny import untrained

SUBJECTS = ["printer", "server", "build", "camera"]
ROWS = [
    {
        "messages": [{"author": "k_m", "text": f"the office {subject} is broken again"}],
        "summary": f"k_m said the {subject} is broken. Nobody answered.",
        "title": f"Broken {subject}",
        "evidence": [0],
    }
    for subject in SUBJECTS
]


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "chats.jsonl"
    path.write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)), encoding="utf-8")
    return path


def tiny(family, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch("google/flan-t5-small").base)
    model = untrained(family, tokenizer, layers=2)
    # LoRA leaves the output layer frozen, so it must be able to give a sure answer as it is.
    torch.nn.init.normal_(model.get_input_embeddings().weight)
    if family == "t5":
        torch.nn.init.constant_(model.decoder.final_layer_norm.weight, 6)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("family", ["t5", "pegasus"])
def test_a_tuned_folder_writes_what_it_was_taught(family, data, tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    out, base = tmp_path / "tuned", tiny(family, tmp_path / "base")
    arguments = ["train", "tune", str(data), "--out", str(out), "--model", base, "--steps", "400"]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    jobs = [Job("sentence", tuple(each.chat())) for each in read_conversations(data)]
    written = [transcript.restore(texts[0]) for transcript, texts in drafts(jobs, load_seq2seq(str(out)))]
    assert written == [f"k_m said the {subject} is broken." for subject in SUBJECTS]


def test_a_target_that_invents_is_not_taught(data):
    [conversation, *_] = read_conversations(data)
    conversation.summary = "k_m said the printer caught fire."
    assert [target for _, target in examples([conversation], str.isascii)] == ["Broken printer"]


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def run(folder, stop_at=None):
        torch.manual_seed(0)
        model, steps = torch.nn.Linear(1, 1), []

        def loss_of(step):
            if step == stop_at:
                raise KeyboardInterrupt
            steps.append(step)
            return (model(torch.ones(1)).float() - 3).square().sum()

        losses = loop.train(model, range(120), loss_of, rate=0.1, folder=folder)
        return steps[0], losses, model.weight.item()

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "a", stop_at=70)
    first_step, losses, weight = run(tmp_path / "a")
    assert first_step == 50
    assert (losses, weight) == run(tmp_path / "b")[1:]
    assert losses[-1] < losses[0] / 100


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 1"),
        ('{"messages": [{"author": "a"}]}', "text"),
        (json.dumps({**ROWS[0], "evidence": [4]}), "from 0"),
    ],
)
def test_a_bad_line_is_named(line, cause, data):
    data.write_text(line)
    with pytest.raises(UserError, match=cause):
        read_conversations(data)
