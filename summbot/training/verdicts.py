"""Sentences that the shipped writer made, each model-judged against its one message."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from summbot.digest.draft import shortened
from summbot.digest.interfaces import Writer
from summbot.digest.transcript import Transcript
from summbot.training.conversations import BUNDLED, Conversation, read_records

Pair = tuple[str, str, bool]


class Verdict(BaseModel):
    conversation: str
    message: int
    split: str
    sentence: str  # In the transcript's aliases.
    true: bool


def judged_pairs(conversations: Sequence[Conversation], writer: Writer, split: str) -> Iterator[Pair]:
    by_id = {conversation.id: conversation for conversation in conversations}
    for verdict in read_records(BUNDLED / "verdicts.jsonl.xz", Verdict):
        if verdict.split == split:
            message = by_id[verdict.conversation].chat()[verdict.message]
            yield Transcript([shortened(message)], writer.knows).text, verdict.sentence, verdict.true
