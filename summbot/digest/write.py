"""Asks the model for titles and sentences, and keeps only what passes the checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from summbot.chat import Message
from summbot.digest.interfaces import PairScorer, Writer
from summbot.digest.quotes import one_line
from summbot.digest.transcript import Transcript
from summbot.digest.verify import TRUSTED, adds_nothing, passes_rules, trust
from summbot.digest.words import CODE, URL, asserts, content, length, words

CANDIDATES = 3
_TITLE_TOKENS = 14
_SENTENCE_TOKENS = 48
_TITLE_WORDS = 7
_INSTRUCTIONS = {"title": "Write a title:", "sentence": "Summarize:", "answer": "Answer:"}


@dataclass(frozen=True, slots=True)
class Job:
    task: Literal["title", "sentence", "answer"]
    messages: tuple[Message, ...]  # A sentence has one, so it cannot give words to the wrong speaker.
    query: str = ""

    def prompt(self, transcript: Transcript, *, instruct: bool = True) -> str:
        asking = [_INSTRUCTIONS[self.task]] if instruct else []
        return " ".join([*asking, *([self.query] if self.query else []), transcript.text])


def stands_alone(message: Message) -> bool:
    """Code and fragments turn into nonsense when they are rewritten."""
    prose = URL.sub("", CODE.sub("", message.text))
    symbols = len(re.findall(r"[{}<>\[\]=|\\;_]|::|\(\)", prose))
    return length(prose) >= 4 and len(content(prose)) >= 2 and symbols <= 3 and "```" not in message.text


def drafts(jobs: Sequence[Job], writer: Writer) -> list[tuple[Transcript, list[str]]]:
    """For each job, the candidates that pass the rules, still in the transcript's aliases."""
    transcripts = [Transcript(job.messages, writer.knows) for job in jobs]
    asked = list(zip(jobs, transcripts, strict=True))
    outputs = writer.generate(
        [job.prompt(transcript, instruct=writer.follows_instructions) for job, transcript in asked],
        max_tokens=[_TITLE_TOKENS if job.task == "title" else _SENTENCE_TOKENS for job in jobs],
        candidates=CANDIDATES,
    )
    return [
        (transcript, [text for text in dict(candidates) if acceptable(text, job, transcript)])
        for (job, transcript), candidates in zip(asked, outputs, strict=True)
    ]


def acceptable(text: str, job: Job, transcript: Transcript) -> bool:
    if job.task != "title":
        return passes_rules(text, transcript.speakers[0], transcript.text)
    telling = [word for word in words(text) if content(word)]
    return (
        1 <= length(text) <= _TITLE_WORDS
        and len(telling) == len(content(text)) > 0
        and bool(content(text.split()[-1]))
        and not asserts(text)
        and (transcript.restore(text) or "").lower() == text.lower()  # No speaker, link or code.
        and adds_nothing(text, transcript.text)
    )


def write(jobs: Sequence[Job], writer: Writer, verifier: PairScorer | None) -> list[str]:
    """For each job the best text that can be trusted, or "" when there is none."""
    drafted = drafts(jobs, writer)
    untried = {
        at: [text for text in texts if job.task != "sentence" or keeps_the_gist(text, transcript.text)]
        for at, (job, (transcript, texts)) in enumerate(zip(jobs, drafted, strict=True))
    }
    results = [""] * len(jobs)
    # A candidate is verified only once those before it have been doubted.
    while tried := {at: texts.pop(0) for at, texts in untried.items() if texts}:
        chances = trust([(drafted[at][0].text, text) for at, text in tried.items()], verifier)
        for (at, text), chance in zip(tried.items(), chances, strict=True):
            if chance >= TRUSTED[jobs[at].task]:
                results[at] = one_line(drafted[at][0].restore(text) or "")
                del untried[at]
    return results


def keeps_the_gist(sentence: str, source: str) -> bool:
    """A sentence that drops most of a message is worth less than the quote."""
    said = content(source.partition(": ")[2])
    return len(said & content(sentence)) >= min(len(said) / 2, 7)
