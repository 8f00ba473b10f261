"""Usage: python -m benchmarks.training DATA OUT PART... The tables of docs/self-training.md.

The parts are variants, student, cost and adaptation. A model that OUT already holds is not trained again.
Judging sheets are written to OUT, and their figures are printed once a judge's marks lie beside them.
"""

import json
import lzma
import random
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from statistics import mean

from rouge_score.rouge_scorer import RougeScorer

from benchmarks.common import default_models
from summbot.chat import Note
from summbot.digest.draft import shortened, title_job
from summbot.digest.excerpt import Excerpt
from summbot.digest.pipeline import Pipeline
from summbot.digest.transcript import Transcript
from summbot.digest.words import words
from summbot.digest.write import CANDIDATES, Job
from summbot.models.checkpoints import ADAPTER_CONFIG
from summbot.models.seq2seq import load_seq2seq
from summbot.models.student import DEFAULT_VARIANT, Variant
from summbot.platforms.files.formats import read_chat
from summbot.training import judging, tasks
from summbot.training.adapt import adapt
from summbot.training.conversations import corpus, read_conversations
from summbot.training.distill import distill, lessons
from summbot.training.irc import read_logs
from summbot.training.measures import percent
from summbot.training.objectives import Objective

TEACHER = "flan-t5"
IRC_PROMPTS = 14_000
ADAPT_PROMPTS = 700
ADAPT_STEPS = 40
VARIANT_STEPS = 300
STUDENT_STEPS = 1200
JUDGED = 200  # Of the dev jobs.


def repeats_a_trigram(text: str) -> bool:
    said = words(text)
    trigrams = list(zip(said, said[1:], said[2:], strict=False))
    return len(set(trigrams)) < len(trigrams)


class Experiments:
    def __init__(self, data: Path, out: Path) -> None:
        self.data, self.out, self.models = data, out, default_models()
        self.general, *self.other_channels = sorted(
            read_chat(data / "slack-export"), key=lambda e: -len(e.messages)
        )

    def transcript(self, job: Job) -> Transcript:
        return Transcript(job.messages, self.models.writer.knows)

    def logged(self, split: str) -> list[list[Note]]:
        """IRC conversations, without those that are labelled."""
        labelled = {turn.text for each in corpus(self.data) for turn in each.messages if len(turn.text) > 30}
        return [
            [Note(message, topic) for message in messages]
            for log in read_logs(self.data, split)
            for topic, messages in log.conversations().items()
            if not any(message.text in labelled for message in messages)
        ]

    @cached_property
    def dev(self) -> dict[Job, str]:
        return {
            job: self.transcript(job).disguise(reference)
            for each in read_conversations(self.data / "chats")
            if each.split == "dev"
            for job, reference in tasks.labelled(each)
        }

    @cached_property
    def slack(self) -> dict[Job, str]:
        """Model-labelled. The references use the transcript's aliases."""
        said = {message.id: message for room in self.other_channels for message in room.messages}
        references = {}
        for line in lzma.decompress(
            Path(__file__).with_name("slack-references.jsonl.xz").read_bytes()
        ).splitlines():
            row = json.loads(line)
            messages = [said[each] for each in row["messages"]]
            references[title_job(messages)] = row["title"]
            if row["sentence"]:
                references[Job("sentence", (shortened(messages[0]),))] = row["sentence"]
        return references

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        train = [each for each in corpus(self.data) if each.split == "train"]
        jobs = [job for each in train for job, _ in tasks.labelled(each)] + tasks.answer_jobs(train)
        jobs += [task.job for task in tasks.unlabelled(self.logged("train"), IRC_PROMPTS)]
        return lessons(list(dict.fromkeys(jobs)), self.models.writer, self.models.verifier, self.out / "work")

    def measure(self, name: str, references: dict[Job, str]) -> dict[Job, str]:
        """Prints the figures of the first candidate, and returns what a card would show."""
        writer, jobs = load_seq2seq(name if name == TEACHER else str(self.out / name)), list(references)
        prompts = [job.prompt(self.transcript(job)) for job in jobs]
        texts = [
            [text for text, _ in each]
            for each in writer.generate(prompts, max_tokens=tasks.LONGEST, candidates=CANDIDATES)
        ]
        kept = tasks.accepted(jobs, texts, writer.knows, self.models.verifier)
        scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
        rows = [
            {kind: score.fmeasure for kind, score in scorer.score(references[job], written[0]).items()}
            | {"repeats": repeats_a_trigram(written[0]), "accepted": bool(good)}
            for job, written, good in zip(jobs, texts, kept, strict=True)
        ]
        for task in ("all", *sorted({job.task for job in jobs})):
            among = [row for job, row in zip(jobs, rows, strict=True) if task in ("all", job.task)]
            print(
                name, task, len(among), {key: percent(mean(row[key] for row in among), 1) for key in rows[0]}
            )
        return {
            job: self.transcript(job).restore(good[0]) if good else ""
            for job, good in zip(jobs, kept, strict=True)
        }

    def judge(self, name: str, kinds: dict[Job, str], systems: dict[str, dict[Job, str]]) -> None:
        if any((self.out / name).glob("marks-*.txt")):
            print(json.dumps(judging.judged(self.out / name), indent=1))
            return

        def entry(job: Job, text: str) -> judging.Entry:
            label = f'Answer to "{job.query}"' if job.query else job.task.capitalize()
            return judging.Entry(text and f"{label}: {text}", bool(text))

        cases = [
            (kind, Excerpt(tuple(Note(each, "") for each in job.messages))) for job, kind in kinds.items()
        ]
        entries = {system: [entry(job, shown[job]) for job in kinds] for system, shown in systems.items()}
        judging.write_sheets(cases, entries, self.out / name)

    def missing(self, name: str) -> bool:
        return not (self.out / name / ADAPTER_CONFIG).exists()

    def variants(self) -> None:
        for variant in Variant:
            if self.missing(variant):
                distill(
                    self.pairs, self.models.writer, self.out / variant, steps=VARIANT_STEPS, diversity=variant
                )
            self.measure(variant, self.dev)

    def student(self) -> None:
        if self.missing("student"):
            out = self.out / "student"
            distill(self.pairs, self.models.writer, out, steps=STUDENT_STEPS, diversity=DEFAULT_VARIANT)
        shown = {
            name: self.measure(name, self.dev) | self.measure(name, self.slack)
            for name in (TEACHER, "student")
        }
        kinds = dict.fromkeys(random.Random(0).sample(list(self.dev), JUDGED), "dev") | dict.fromkeys(
            self.slack, "Slack"
        )
        self.judge("student-sheets", kinds, shown)

    def cost(self) -> None:
        prompts = [job.prompt(self.transcript(job)) for job in random.Random(0).sample(list(self.dev), 160)]
        for name in 2 * [TEACHER, str(self.out / "student")]:
            command = [sys.executable, "-m", "benchmarks.writer_cost", name]
            subprocess.run(command, input=json.dumps(prompts), text=True, check=True)

    def adaptation(self) -> None:
        """#general is small, so IRC channels other than Ubuntu's fill up the prompts."""
        work, models = self.out / "work", self.models
        own = tasks.unlabelled(tasks.linked([self.general], Pipeline(models), work), ADAPT_PROMPTS)
        others = self.logged("other")
        random.Random(0).shuffle(others)
        learned = own + tasks.unlabelled(others, ADAPT_PROMPTS - len(own))
        print(f"{len(own)} prompts from Slack and {len(learned) - len(own)} from IRC")
        judges = {"encoder": models.readers.meaning, "verifier": models.verifier, "work": work}
        for objective in filter(self.missing, Objective):
            adapt(learned, self.out / objective, TEACHER, objective, steps=ADAPT_STEPS, **judges)
        shown = {name: self.measure(name, self.slack) for name in (TEACHER, *Objective)}
        self.judge("adaptation-sheets", {job: job.task for job in self.slack}, shown)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    experiments = Experiments(Path(sys.argv[1]), Path(sys.argv[2]))
    for part in sys.argv[3:]:
        getattr(experiments, part)()
