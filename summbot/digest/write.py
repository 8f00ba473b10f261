"""Asks the model for titles and sentences, and keeps only what passes the checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from summbot.chat import Message
from summbot.digest.interfaces import PairScorer, Writer
from summbot.digest.quotes import one_line
from summbot.digest.transcript import Transcript
from summbot.digest.verify import TRUSTED, TRUSTED_TITLE, adds_nothing, passes_rules, trust
from summbot.digest.words import CODE, URL, content, length, words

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
    passed: list[list[str]] = [[] for _ in jobs]
    for titles in (True, False):
        batch = [at for at, job in enumerate(jobs) if (job.task == "title") == titles]
        prompts = [jobs[at].prompt(transcripts[at], instruct=writer.follows_instructions) for at in batch]
        limit = _TITLE_TOKENS if titles else _SENTENCE_TOKENS
        outputs = writer.generate(prompts, max_tokens=limit, candidates=CANDIDATES) if batch else []
        for at, candidates in zip(batch, outputs, strict=True):
            texts = dict.fromkeys(text for text, _ in candidates)
            passed[at] = [text for text in texts if acceptable(text, jobs[at], transcripts[at])]
    return list(zip(transcripts, passed, strict=True))


def acceptable(text: str, job: Job, transcript: Transcript) -> bool:
    if job.task != "title":
        return passes_rules(text, transcript.speakers[0], transcript.text)
    telling = [word for word in words(text) if content(word)]
    return (
        1 <= length(text) <= _TITLE_WORDS
        and len(telling) == len(content(text)) > 0
        and bool(content(text.split()[-1]))
        and (transcript.restore(text) or "").lower() == text.lower()  # No speaker, link or code.
        and adds_nothing(text, transcript.text)
    )


def write(jobs: Sequence[Job], writer: Writer, verifier: PairScorer | None) -> list[str]:
    """For each job the best text that can be trusted, or "" when there is none."""
    drafted = drafts(jobs, writer)
    pairs = [(transcript.text, text) for transcript, texts in drafted for text in texts]
    chance = dict(zip(pairs, trust(pairs, verifier), strict=True))
    results = []
    for job, (transcript, texts) in zip(jobs, drafted, strict=True):
        least = TRUSTED_TITLE if job.task == "title" else TRUSTED
        trusted = [text for text in texts if chance[transcript.text, text] >= least]
        if job.task == "sentence":
            trusted = [text for text in trusted if _keeps_the_gist(text, transcript.text)]
        results.append(one_line(transcript.restore(trusted[0]) or "") if trusted else "")
    return results


def _keeps_the_gist(sentence: str, source: str) -> bool:
    """A sentence that drops most of a message is worth less than the quote."""
    said = content(source.partition(": ")[2])
    return len(said & content(sentence)) >= min(len(said) / 2, 7)
