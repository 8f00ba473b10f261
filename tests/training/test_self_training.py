"""`adapt` and `distill` through the command line, with tiny writers and the real verifier."""

import json
import string
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from typer.testing import CliRunner

from summbot.chat import Message, Note, Person, UserError
from summbot.cli.app import app
from summbot.cli.unlabelled import WORK
from summbot.digest.write import Job, drafts
from summbot.models import seq2seq, shipped
from summbot.models.convert.export import export
from summbot.models.convert.fetch import fetch
from summbot.models.encoder import load_encoder
from summbot.models.student import Variant
from summbot.training import distill, loop, tasks, tune
from summbot.training.adapt import gap_sentences
from summbot.training.rewards import Judges, Summary
from tests.training.tiny import untrained

THINGS = "printer server camera kettle router scanner laptop fridge heater monitor phone speaker".split()  # noqa: SIM905
PLACES = ["office", "kitchen"]
SUBJECTS = [f"{place} {thing}" for thing in THINGS for place in PLACES]
SAID, REPLY = "the {} is broken again", "who can fix the {}?"
PROMPT, TRUE, FALSE = f"Summarize: Sam: {SAID}", "Sam said the {} is broken again.", "Sam fixed the {}."


def tiny_tokenizer():
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
    )
    tokenizer.decoder = decoders.Metaspace()
    special = ["<pad>", "</s>", "<unk>", "<mask_1>"]
    alphabet = list(string.ascii_letters + string.digits + ".,:?")
    texts = [each.format(subject) for subject in SUBJECTS for each in (PROMPT, TRUE, FALSE, REPLY)]
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>")


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    """Makes a writer that gives this many false sentences for each true one."""

    @cache
    def make(family, false):
        tokenizer, folder = tiny_tokenizer(), tmp_path_factory.mktemp(family)
        model = untrained(family, tokenizer, layers=1, scale_embedding=True)
        pairs = [(PROMPT.format(s), text.format(s)) for s in SUBJECTS for text in [TRUE, *false * [FALSE]]]
        prompts, targets = map(list, zip(*pairs, strict=True))
        inputs = tokenizer(prompts, text_target=targets, padding=True, return_tensors="pt").to(loop.DEVICE)
        inputs["labels"][inputs["labels"] == 0] = tune.IGNORED
        loop.train(model, range(100), lambda _: model(**inputs).loss, rate=1e-2, folder=folder)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        (folder / "summbot.json").write_text("{}")
        return str(folder)

    return make


@pytest.fixture(autouse=True)
def converted(tmp_path, monkeypatch):
    """Converts writers in this process, which saves importing torch each time."""

    @cache
    def convert(name):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        export("seq2seq", fetch(name), folder)
        return folder

    monkeypatch.setattr(seq2seq, "seq2seq_folder", convert)
    return convert


@pytest.fixture
def losses(monkeypatch):
    runs = []

    def train(*arguments, **options):
        runs.append(loop.train(*arguments, **options))
        return runs[-1]

    monkeypatch.setattr(tune, "train", train)
    monkeypatch.setattr(distill, "train", train)
    return runs


def conversation(subject):
    return [
        Message(subject, "ops", Person("k", "k_m"), SAID.format(subject)),
        Message(f"{subject}?", "ops", Person("b", "ben"), REPLY.format(subject), thread=subject),
    ]


@pytest.fixture
def run(tmp_path):
    said = [message for subject in SUBJECTS for message in conversation(subject)]
    rows = [{"id": m.id, "author": m.author.name, "text": m.text, "thread": m.thread} for m in said]
    (tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def call(mode, model, *options):
        paths = [str(tmp_path / "chat.jsonl"), "--out", str(tmp_path / "out"), "--model", model]
        return CliRunner().invoke(
            app, ["train", mode, *paths, "--all-rooms", *options], catch_exceptions=False
        )

    return call


def first_choices(model, subjects):
    written = seq2seq.load_seq2seq(str(model)).generate([PROMPT.format(s) for s in subjects], max_tokens=20)
    return [best[0][0] for best in written]


@pytest.mark.parametrize(("family", "objective"), [("t5", "reconstruction"), ("pegasus", "matching")])
def test_adapting_replaces_a_false_habit_with_what_the_verifier_accepts(
    family, objective, writer, run, losses, tmp_path
):
    base, subjects = writer(family, 2), SUBJECTS[:4]
    assert first_choices(base, subjects) == [FALSE.format(subject) for subject in subjects]
    result = run("adapt", base, "--steps", "60", "--objective", objective)
    assert sum(losses[0][-10:]) < 0.8 * sum(losses[0][:10])
    assert first_choices(tmp_path / "out", subjects) == [TRUE.format(subject) for subject in subjects]
    # A card takes the first of three candidates that is accepted, so it never showed the habit.
    assert "The new model is no better" in result.stdout


def test_a_student_copies_what_it_has_never_seen_and_runs_without_torch(
    writer, run, losses, converted, tmp_path
):
    out = tmp_path / "out"
    run("distill", writer("pegasus", 0), "--steps", "30", "--diversity", "sd2")
    assert losses[0][-1] < losses[0][0] / 10
    assert {file.suffix for file in out.iterdir()} == {".json", ".safetensors"}
    subjects = ["McKay NAS", "v2.10 build_bot", "office `make -j4`"]
    jobs = [Job("sentence", tuple(conversation(subject)[:1])) for subject in subjects]
    written = [
        transcript.restore(texts[0]) for transcript, texts in drafts(jobs, seq2seq.load_seq2seq(str(out)))
    ]
    assert written == [f"k_m said the {subject} is broken again." for subject in subjects]
    script = f"""
import sys, pathlib
from summbot.models.student.writer import Student
student = Student(pathlib.Path({str(converted(str(out)))!r}), 1)
written = student.generate(["", "\\u200b", "word " * 5000, "[SEP] \\ud800 )("], max_tokens=4, candidates=3)
assert all(written) and "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(UserError, match="distilled student"):
        tune.Trainee(str(out))


def test_a_student_without_diversity_runs_too(writer, tmp_path):
    teacher = seq2seq.load_seq2seq(writer("pegasus", 0))
    pairs = 2 * [(PROMPT.format("printer"), "Broken printer")]
    distill.distill(pairs, teacher, tmp_path / "out", steps=8, diversity=Variant.NONE)
    assert first_choices(tmp_path / "out", ["printer"]) == ["Broken printer"]


def test_an_interruption_leaves_private_work_that_is_not_done_again(writer, run, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tune, "train", interrupt)
        assert run("adapt", writer("pegasus", 2)).exit_code == 130
    work = tmp_path / "out" / WORK
    assert [path.stat().st_mode & 0o777 for path in (work, *work.iterdir())] == [0o700, 0o600]
    monkeypatch.setattr(Judges, "sample", interrupt)
    assert run("adapt", writer("pegasus", 2), "--steps", "1").exit_code == 0
    assert not work.exists()


@pytest.fixture
def asked():
    talks = [[Note(message, subject) for message in conversation(subject)] for subject in SUBJECTS]
    return [task for task in tasks.unlabelled(talks, 100) if task.job.task == "sentence"]


def test_each_reward_prefers_the_better_summary(asked):
    judges = Judges(tune.Trainee("google/flan-t5-small"), load_encoder(shipped.MEANING), asked)
    texts = [TRUE.format(SUBJECTS[0]), TRUE.format("kitchen fridge"), "again is Sam the office said of"]
    true, misplaced, garbled = (Summary(asked[0], text) for text in texts)
    for worse, rewards in [
        (misplaced, [judges.reconstruction, judges.partial, judges.matching]),
        (garbled, [judges.cosummary, judges.fluency]),
    ]:
        for reward in rewards:
            good, bad = reward([true, worse])
            assert good > bad, reward


def test_a_word_that_few_conversations_use_cannot_win_the_matching(writer, asked):
    judges = Judges(tune.Trainee(writer("pegasus", 0)), load_encoder(shipped.MEANING), asked)
    own, other = judges.matching([Summary(asked[0], TRUE.format(f"office {each}")) for each in THINGS[:2]])
    assert own == pytest.approx(other)


def test_gap_sentences_mask_the_most_central_message(writer):
    said = ["lunch is here", "the printer and the scanner are broken", "which printer?", "my scanner works"]
    said.append("the scanner" + 400 * ".")  # Past the limit.
    notes = [Note(Message(str(at), "ops", Person("k", "Kay"), text), "0") for at, text in enumerate(said)]
    task = tasks.Task(Job("title", (notes[0].message,)), "0", tuple(note.message for note in notes))
    assert gap_sentences([task], tune.Trainee(writer("pegasus", 0))) == [
        (f"Sam: {said[0]} <mask_1> Sam: {said[2]} Sam: {said[3]}", f"Sam: {said[1]}")
    ]


def test_no_conversation_is_both_learned_and_held_back(asked):
    learned, held_back = tasks.hold_back(asked)
    assert (len(learned), len(held_back)) == (21, 3)
    assert not {task.job for task in learned} & set(held_back)
    with pytest.raises(UserError, match="more chat"):
        tasks.hold_back(asked[:3])
