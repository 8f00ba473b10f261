"""The body of `summbot.summarize`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from summbot.cards import Card
from summbot.cli.summary import find_reader, make_card
from summbot.cli.wiring import load_pipeline
from summbot.platforms.files.formats import UNNAMED_ROOM
from summbot.platforms.files.records import read_records

_kept_pipeline = lru_cache(maxsize=1)(load_pipeline)


def summarize_records(
    records: Iterable[object], user: str | None, query: str | None, model: str | None
) -> Card:
    exports = read_records(enumerate(records), UNNAMED_ROOM, "message")
    if not exports:
        return Card()
    reader = None if user is None else find_reader(exports, user)
    pipeline, notices = _kept_pipeline(model, required=model is not None)
    return replace(make_card(exports, pipeline, reader=reader, query=query), notices=notices)
