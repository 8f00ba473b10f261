"""Puts the pipeline to work on views that access has approved. Where a model fails, quotes stand in."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from summbot.bot import excerpts
from summbot.bot.context import describe
from summbot.bot.lanes import Lanes
from summbot.bot.readings import Reading, Readings
from summbot.bot.request import MAX_MESSAGES, Request
from summbot.cards import Answer, Card, Topic
from summbot.chat import Note, Person, Room
from summbot.digest.compose import rank_rooms
from summbot.digest.excerpt import Wish
from summbot.digest.interfaces import NoMemo
from summbot.digest.pipeline import Excerpt, Memo, Pipeline
from summbot.store import Store
from summbot.store.changes import WHOLE_ROOM
from summbot.store.database import EPOCH
from summbot.store.notes import View

log = logging.getLogger(__name__)

_MAX_IN_OVERVIEW = 20_000
_WORDS_ONLY = "The model was not available, so I searched by words alone."


@dataclass(slots=True)
class Progress:
    """What the model has done for one card so far."""

    written: dict[Excerpt, Topic | None] = field(default_factory=dict)  # None where it failed.
    finished: bool = False  # Nothing more will be written, so no topic is called pending.


@dataclass(slots=True)
class Telling:
    """One attempt at a card."""

    request: Request
    reader: Person | None
    follows: Sequence[str]
    memo: Memo
    progress: Progress
    card: Card = field(default_factory=Card)
    pending: list[tuple[float, Excerpt]] = field(default_factory=list)  # With their importance.
    rough: bool = False  # The linker was behind.
    sources: set[tuple[str, str | None]] = field(default_factory=set)  # As `Changes.touched` takes them.

    def notice(self, text: str) -> None:
        self.card = replace(self.card, notices=(*self.card.notices, text))

    def draws_on(self, room: str, topics: Sequence[str]) -> None:
        self.sources |= {(room, None), *((room, topic) for topic in topics)}


class Teller:
    def __init__(self, store: Store, pipeline: Pipeline, lanes: Lanes) -> None:
        self._store = store
        self._pipeline = pipeline
        self.batch = pipeline.batch
        self._plain = Pipeline()
        self._lanes = lanes
        self._readings = Readings(store)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def tell(self, telling: Telling, views: Mapping[Room, View]) -> None:
        if telling.request.kind in ("ask", "about"):
            await self._search(telling, views)
            return
        limit = min(MAX_MESSAGES, _MAX_IN_OVERVIEW // max(1, len(views)))
        for room, view in views.items():
            await self._catch_up(telling, room, view, limit)
        telling.card = replace(telling.card, rooms=rank_rooms(telling.card.rooms))

    async def write(self, batch: Sequence[Excerpt], memo: Memo, progress: Progress) -> None:
        try:
            async with self._turns[batch[0].new[0].message.room]:  # Its next reader finds the work done.
                topics = await self._lanes.write.run(partial(self._pipeline.summarize, batch, memo))
            progress.written.update(zip(batch, topics, strict=True))
        except Exception as error:
            log.warning("The model could not write (%s). The card keeps its quotes.", describe(error))
            if len(batch) == 1:
                progress.written[batch[0]] = None
                return
            for excerpt in batch:
                await self.write([excerpt], memo, progress)

    async def _catch_up(self, telling: Telling, room: Room, view: View, limit: int) -> None:
        wanted = min(telling.request.last or limit, limit)
        reading = await self._readings.read(view, telling.request.thread, wanted)
        if reading.cut_at:
            view = replace(view, after=reading.cut_at)
            if wanted != telling.request.last:
                telling.notice(f"Of #{room.name} I covered only the latest {limit:,} messages.")
        if reading.settled or reading.rough:
            await self._add_room(telling, room, view, reading)

    def _ready(self, reading: Reading, wish: Wish, memo: Memo) -> list[Topic]:
        """What can be told without the model. That changes only when the cache does."""
        version = self._store.cache.version
        if wish not in reading.told or reading.told[wish][0] != version:
            topics = self._pipeline.summarize(_wished(reading.settled, wish), memo, write=False)
            reading.told[wish] = version, topics
        return reading.told[wish][1]

    async def _add_room(self, telling: Telling, room: Room, view: View, reading: Reading) -> None:
        """The `rough` topics are guesses. They are never cached, as no deletion could find them there."""
        wish = Wish.of(telling.request.length, telling.request.audience)
        settled, rough = _wished(reading.settled, wish), _wished(reading.rough, wish)
        telling.draws_on(room.id, [WHOLE_ROOM] if rough else [part.new[0].topic for part in settled])
        telling.rough |= bool(rough)
        try:
            topics = await self._lanes.quote.run(partial(self._ready, reading, wish, telling.memo))
        except Exception as error:
            log.warning("The pipeline failed (%s). The card is made of quotes.", describe(error))
            topics = await self._quotes(settled, failed=True)
        parts, topics = settled + rough, topics + await self._quotes(rough, failed=False)
        progress = telling.progress
        for at, (part, topic) in enumerate(zip(parts, topics, strict=True)):
            if topic.status != "pending":
                continue
            if part in progress.written:
                topics[at] = progress.written[part] or replace(topic, status="failed")
            elif progress.finished:
                topics[at] = replace(topic, status="final")
            elif at < len(settled):
                telling.pending.append((topic.importance, part))
        since = view.after if view.after > EPOCH else None
        composed = await asyncio.to_thread(
            self._pipeline.compose,
            room,
            parts,
            topics,
            reader=telling.reader,
            since=since,
            follows=telling.follows,
        )
        telling.card = replace(telling.card, rooms=(*telling.card.rooms, composed))

    async def _quotes(self, parts: Sequence[Excerpt], *, failed: bool) -> list[Topic]:
        topics = await asyncio.to_thread(self._plain.summarize, parts, NoMemo())
        return [replace(topic, status="failed" if failed else "pending") for topic in topics]

    async def _search(self, telling: Telling, views: Mapping[Room, View]) -> None:
        try:
            notes = await self._lanes.ask.run(
                partial(self._candidates, self._pipeline, telling.request, views)
            )
            rough = not excerpts.is_read(notes)
            if not rough:
                found = await self._lanes.ask.run(partial(_query, self._pipeline, telling.request, notes))
        except Exception as error:
            log.warning("The model could not search (%s). Searching by words.", describe(error))
            notes, rough = (
                await asyncio.to_thread(self._candidates, self._plain, telling.request, views),
                True,
            )
        if rough:
            notes = await asyncio.to_thread(excerpts.roughly_linked, notes)
            found = await asyncio.to_thread(_query, self._plain, telling.request, notes)
            telling.notice(_WORDS_ONLY)
            telling.progress.finished = True
        if isinstance(found, Answer):
            telling.card = replace(telling.card, answer=found)
            topics = {(note.message.room, note.message.id): note.topic for note in notes}
            for source in (line.source for line in found.lines):
                telling.draws_on(source.room, [WHOLE_ROOM if rough else topics[source.room, source.message]])
            return
        rooms = {room.id: room for room in views}
        for room in (rooms[each] for each in dict.fromkeys(part.new[0].message.room for part in found)):
            parts = excerpts.named_apart([part for part in found if part.new[0].message.room == room.id])
            reading = Reading([], parts) if rough else Reading(parts, [])
            await self._add_room(telling, room, views[room], reading)

    def _candidates(self, pipeline: Pipeline, request: Request, views: Mapping[Room, View]) -> list[Note]:
        if request.thread:
            notes = self._store.notes
            return [
                note for view in views.values() for note in notes.thread(view, request.thread, MAX_MESSAGES)
            ]
        return self._store.search.candidates(
            list(views.values()), request.text, pipeline.meaning(request.text)
        )


def _wished(parts: Sequence[Excerpt], wish: Wish) -> list[Excerpt]:
    return [replace(part, wish=wish) for part in parts]


def _query(pipeline: Pipeline, request: Request, notes: Sequence[Note]) -> Answer | list[Excerpt]:
    if not notes:
        return Answer(())
    if request.kind == "ask":
        return pipeline.answer(request.text, notes)
    return pipeline.about(request.text, notes) or Answer(())
