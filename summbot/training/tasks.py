"""What the bot would ask a writer about some conversations, and which answers it would accept."""

import itertools
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from summbot.chat import Export, Message, Note, UserError
from summbot.digest.compose import speakers_in
from summbot.digest.draft import Draft, shortened, spoken, title_job
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.interfaces import PairScorer, Writer
from summbot.digest.pipeline import Pipeline
from summbot.digest.transcript import Transcript
from summbot.digest.verify import TRUSTED, trust
from summbot.digest.write import Job, acceptable, keeps_the_gist, stands_alone, write
from summbot.training.conversations import Conversation
from summbot.training.loop import resumably

LONGEST = 48  # Tokens of a title or sentence.
NONE_ACCEPTED = (
    "The verifier accepts nothing that this model writes, so there is nothing to learn from. "
    "Teach it the format first with `summbot train tune`, or use the default model."
)
_WINDOW = 12  # Messages. Further on, a conversation has little to do with its opening.
_STRIDE = 3
_STRETCH = 1000  # Messages that are split into conversations together.
_HELD_BACK_ONE_IN = 8
_MOST_HELD_BACK = 300


@dataclass(frozen=True)
class Task:
    job: Job
    topic: str
    conversation: tuple[Message, ...]  # From the job's first message on.


def labelled(conversation: Conversation) -> Iterator[tuple[Job, str]]:
    """Each job with its reference text."""
    messages = conversation.chat()
    if conversation.opening is None or not messages:
        return
    if conversation.title:
        yield title_job(messages[conversation.opening :]), conversation.title
    sentences = re.split(r"(?<=\.) (?=[A-Z])", conversation.summary or "")
    opening = messages[conversation.opening]
    if stands_alone(opening):
        yield (
            Job("sentence", (shortened(opening),)),
            (sentences[0] if conversation.sentence is None else conversation.sentence),
        )
    if conversation.query and (answer := conversation.answer):
        sources = [messages[at] for at in conversation.answering()]
        source = max(sources, key=lambda each: answer.startswith(each.author.name))
        if stands_alone(source):
            yield Job("answer", (shortened(source),), conversation.query), answer


def answer_jobs(asked: Sequence[Conversation]) -> list[Job]:
    """Each labelled query, against every message that could be found for it."""
    jobs = []
    for conversation in asked:
        messages = conversation.chat()
        for at in sorted({*conversation.answering(), *conversation.evidence}):
            if conversation.query and stands_alone(messages[at]):
                jobs.append(Job("answer", (shortened(messages[at]),), conversation.query))
    return jobs


def linked(rooms: Sequence[Export], pipeline: Pipeline, work: Path) -> list[tuple[Note, ...]]:
    """The rooms' conversations."""

    def link(batch: Sequence[Sequence[Message]]) -> list[list[str]]:
        return [[note.topic for note in pipeline.link(stretch, [])] for stretch in batch]

    stretches = [
        room.messages[at : at + _STRETCH] for room in rooms for at in range(0, len(room.messages), _STRETCH)
    ]
    topics = resumably("Finding conversations", link, stretches, key=tuple, size=1, folder=work)
    return [
        group for each in zip(stretches, topics, strict=True) for group in conversations(map(Note, *each))
    ]


def unlabelled(talks: Sequence[Sequence[Note]], limit: int) -> list[Task]:
    """For readers who missed a whole conversation, and then for those who left later and later."""
    tasks: dict[Job, Task] = {}
    for start in itertools.count(0, _STRIDE):
        if not (talks := [notes for notes in talks if len(notes) > start]):
            break
        for notes in talks:
            excerpt = Excerpt(tuple(notes[start : start + _WINDOW]))
            speakers = speakers_in([excerpt])
            said = [spoken(note.message, speakers) for note in excerpt.notes]
            for job in Draft(excerpt, speakers, None).jobs():
                opening = [message.id for message in said].index(job.messages[0].id)
                tasks.setdefault(job, Task(job, f"{said[0].room} {notes[0].topic}", tuple(said[opening:])))
                if len(tasks) == limit:
                    return list(tasks.values())
    return list(tasks.values())


def hold_back(tasks: Sequence[Task]) -> tuple[list[Task], list[Job]]:
    """Tasks to learn from, and jobs from other conversations to compare on."""
    topics = sorted({task.topic for task in tasks}, key=lambda topic: zlib.crc32(ascii(topic).encode()))
    if len(topics) < _HELD_BACK_ONE_IN:
        raise UserError(
            f"Training needs at least {_HELD_BACK_ONE_IN} English conversations that are more than small "
            f"talk, and found {len(topics)}. Give it more chat."
        )
    held = set(topics[: min(len(topics) // _HELD_BACK_ONE_IN, _MOST_HELD_BACK)])
    compared = [task.job for task in tasks if task.topic in held][:_MOST_HELD_BACK]
    return [task for task in tasks if task.topic not in held], compared


def accepted(
    jobs: Sequence[Job],
    candidates: Sequence[Sequence[str]],
    knows: Callable[[str], bool],
    verifier: PairScorer,
) -> list[list[str]]:
    """For each job, every candidate that could stand on a card."""
    transcripts = [Transcript(job.messages, knows) for job in jobs]
    lawful = [
        (at, text)
        for at, (job, transcript) in enumerate(zip(jobs, transcripts, strict=True))
        for text in dict.fromkeys(candidates[at])
        if acceptable(text, job, transcript)
        and (job.task != "sentence" or keeps_the_gist(text, transcript.text))
    ]
    kept: list[list[str]] = [[] for _ in jobs]
    chances = trust([(transcripts[at].text, text) for at, text in lawful], verifier)
    for (at, text), chance in zip(lawful, chances, strict=True):
        if chance >= TRUSTED[jobs[at].task]:
            kept[at].append(text)
    return kept


def compare(jobs: Sequence[Job], before: Writer, after: Writer, verifier: PairScorer) -> str:
    """A sign test on the jobs that only one of the two can write for."""
    old, new = ([bool(text) for text in write(jobs, each, verifier)] for each in (before, after))
    gain, changed = sum(new) - sum(old), sum(a != b for a, b in zip(old, new, strict=True))
    if abs(gain) > 2 * changed**0.5:
        verdict = "better" if gain > 0 else "worse"
    else:
        verdict = "no better: the difference is within chance" if gain > 0 else "no better"
    return (
        f"Of {len(jobs)} titles and sentences for held-back conversations, the verifier accepts "
        f"{sum(old)} from the original model and {sum(new)} from the new one. The new model is {verdict}."
    )
