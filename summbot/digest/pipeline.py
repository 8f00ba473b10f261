"""The one pipeline behind the terminal and both bots. Its calls block: keep them off the event loop."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from summbot.cards import Answer, Line, Topic, link_to
from summbot.chat import Message, Note, UserError
from summbot.digest import answer, topics
from summbot.digest.compose import compose, speakers_in
from summbot.digest.draft import Draft, shortened, spoken
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import Memo, Model, Models
from summbot.digest.quotes import quote
from summbot.digest.retell import Assignment, Retelling, retell
from summbot.digest.timeline import LINK_WINDOW
from summbot.digest.vectors import embed
from summbot.digest.words import content, is_foreign
from summbot.digest.write import Job, stands_alone, write

__all__ = ["LINK_WINDOW", "Excerpt", "Memo", "Pipeline"]

log = logging.getLogger(__name__)
_TOPIC = TypeAdapter(Topic)
_RETELLING = TypeAdapter(Retelling)
_PENDING = " pending"  # Ends the key of a topic in quotes, which readers share until it is written.
_RULES_VERSION = 2  # Raise it when the same models would tell a topic differently.


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _identities(*models: Model | None) -> list[str]:
    return [model.identity for model in models if model]


class Pipeline:
    compose = staticmethod(compose)

    def __init__(self, models: Models | None = None) -> None:
        self.models = models = models or Models()
        readers = models.readers
        # Notes made under another id must be read again.
        self.reader_id = _key(_identities(readers.meaning, readers.role))[:16] if readers else ""
        selector = readers.selector if readers else None
        self._writing_id = _key(_RULES_VERSION, _identities(models.writer, models.verifier))
        larger = _identities(models.larger.endpoint, models.larger.checker) if models.larger else []
        self._telling_id = _key(self._writing_id, self.reader_id, _identities(selector), *larger)
        self.batch = 1 if larger else 4  # Topics to write in one call. Someone may be waiting behind it.

    def link(self, messages: Sequence[Message], known: Sequence[Note]) -> list[Note]:
        """Notes for the new messages of one room, after any known note that changes topic (a thread's root).

        `known` is the room's last `LINK_WINDOW` notes, oldest first, preceded by the notes of any
        older messages that `messages` name as `thread` or `reply_to`.
        """
        arrived = self.reread([Note(message, message.id) for message in messages])
        return topics.link(arrived, known, self.models.readers.linker if self.models.readers else None)

    def reread(self, notes: Sequence[Note]) -> list[Note]:
        """Fresh vectors after an edit. The topic stays."""
        readers, texts = self.models.readers, [note.message.text for note in notes]
        if readers is None:
            return [Note(note.message, note.topic) for note in notes]
        vectors = zip(notes, embed(readers.meaning, texts), embed(readers.role, texts), strict=True)
        return [Note(note.message, note.topic, meaning, role) for note, meaning, role in vectors]

    def summarize(self, excerpts: Sequence[Excerpt], memo: Memo, *, write: bool = True) -> list[Topic]:
        """One topic for each excerpt. A model that fails gives quotes with the status "failed".

        If only the larger model fails, the topic is told without it, with the status "fallback".
        Without `write` no slow model runs: what the memo lacks is quoted, with the status "pending".
        """
        speakers = speakers_in(excerpts)
        keys = [self._topic_key(excerpt, speakers) for excerpt in excerpts]
        told = {
            at: _TOPIC.validate_json(kept)
            for at, key in enumerate(keys)
            if (kept := memo.get(key) or (not write and memo.get(key + _PENDING)))
        }
        drafts = {
            at: Draft(excerpt, speakers, self.models.readers)
            for at, excerpt in enumerate(excerpts)
            if at not in told
        }
        jobs = {
            at: draft.jobs() if self.models.writer and self.models.verifier else []
            for at, draft in drafts.items()
        }
        homes = {job: excerpts[at].new[0] for at in jobs for job in jobs[at]}
        written = {job: text for job in homes if (text := memo.get(self._job_key(job))) is not None}
        if write:
            for job, text in self._write([job for job in homes if job not in written]).items():
                written[job] = text
                memo.put(self._job_key(job), text, homes[job].message.room, homes[job].topic)
        for at, draft in drafts.items():
            first = excerpts[at].new[0]
            topic = draft.topic(**{job.task: written.get(job, "") for job in jobs[at]})
            if self.models.larger:
                topic = replace(topic, status="final")  # No language is foreign to it.
            if not all(job in written for job in jobs[at]):
                topic = replace(topic, status="failed" if write else "pending")
            if self.models.larger and (assignment := draft.assignment()):
                if retelling := self._retelling(assignment, first, memo, write=write):
                    topic = retelling.over(topic)
                elif topic.status != "failed":
                    topic = replace(topic, status="fallback" if write else "pending")
            if topic.status not in ("failed", "fallback"):
                key = keys[at] + _PENDING * (topic.status == "pending")
                memo.put(key, _TOPIC.dump_json(topic).decode(), first.message.room, first.topic)
            told[at] = topic
        return [told[at] for at in range(len(excerpts))]

    def _retelling(self, assignment: Assignment, home: Note, memo: Memo, *, write: bool) -> Retelling | None:
        """None if it has yet to be written, or the larger model failed."""
        facts = [(each.room, each.id, each.thread, each.author, each.text) for each in assignment.messages]
        key = _key(self._telling_id, assignment.audience, assignment.citable, facts)
        if kept := memo.get(key):
            return _RETELLING.validate_json(kept)
        try:
            retelling = retell(assignment, self.models.larger) if write and self.models.larger else None
        except Exception as error:
            reason = error if isinstance(error, UserError) else f"Checking failed ({type(error).__name__})."
            log.warning("%s The topic is told without the larger model.", reason)
            return None
        if retelling:
            memo.put(key, _RETELLING.dump_json(retelling).decode(), home.message.room, home.topic)
        return retelling

    def _topic_key(self, excerpt: Excerpt, speakers: Mapping[str, str]) -> str:
        facts = [
            (
                each.room,
                each.id,
                each.author.id,
                speakers[each.author.id],
                each.text,
                each.thread,
                each.reply_to,
            )
            for each in (note.message for note in excerpt.notes)
        ]
        audience = excerpt.wish.audience if self.models.larger else None
        return _key(self._telling_id, len(excerpt.earlier), facts, excerpt.wish.detailed, audience)

    def _job_key(self, job: Job) -> str:
        return _key(
            self._writing_id,
            job.task,
            [(each.room, each.id, each.author.name, each.text) for each in job.messages],
        )

    def _write(self, jobs: Sequence[Job]) -> dict[Job, str]:
        """Leaves out the jobs that the model fails on, so that one bad input spoils no other."""
        if not jobs or self.models.writer is None:
            return {}
        try:
            return dict(zip(jobs, write(jobs, self.models.writer, self.models.verifier), strict=True))
        except Exception as error:
            if len(jobs) > 1:
                return self._write(jobs[: len(jobs) // 2]) | self._write(jobs[len(jobs) // 2 :])
            # The error's own text may be chat.
            log.warning("The model failed with %s; quoting instead.", type(error).__name__)
            return {}

    def meaning(self, query: str) -> bytes:
        """The query as a vector to compare with `Note.meaning`."""
        return embed(self.models.readers.meaning, [query])[0] if self.models.readers else b""

    def answer(self, query: str, notes: Sequence[Note]) -> Answer:
        """Answer from whole conversations, of any rooms, each oldest first."""
        odds = answer.rank(query, notes, self.models)
        speakers = speakers_in([Excerpt(tuple(odds))])
        said = [spoken(note.message, speakers) for note in answer.evidence(odds)]
        jobs = {
            message: Job("answer", (shortened(message),), query)
            for message in said
            if stands_alone(message) and not is_foreign([message.text])
        }
        written = self._write(list(jobs.values()))
        lines = []
        for message in said:
            sentence = written.get(jobs[message]) if message in jobs else None
            text = sentence or quote(
                message.text, lambda runs: [len(content(run) & content(query)) for run in runs]
            )
            lines.append(
                Line(text, "summary" if sentence else "quote", message.author.name, link_to(message))
            )
        return Answer(tuple(lines))

    def about(self, subject: str, notes: Sequence[Note]) -> list[Excerpt]:
        """The conversations among `notes` that concern a subject or an "@person", best first."""
        return [Excerpt(group) for group in answer.concerning(subject, notes, self.models)]
