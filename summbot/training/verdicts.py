"""Sentences and titles that the writer made, each model-judged against its source."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from summbot.digest.draft import shortened, title_job
from summbot.digest.interfaces import Writer
from summbot.digest.transcript import Transcript
from summbot.training.conversations import BUNDLED, Conversation, read_records

Pair = tuple[str, str, bool]


class Verdict(BaseModel):
    conversation: str
    message: int
    split: str
    sentence: str  # In the transcript's aliases.
    title: bool = False  # Of the conversation from that message on.
    true: bool


def judged_pairs(conversations: Sequence[Conversation], writer: Writer, split: str) -> Iterator[Pair]:
    by_id = {conversation.id: conversation for conversation in conversations}
    for verdict in read_records(BUNDLED / "verdicts.jsonl.xz", Verdict):
        if verdict.split == split:
            messages = by_id[verdict.conversation].chat()[verdict.message :]
            source = title_job(messages).messages if verdict.title else [shortened(messages[0])]
            yield Transcript(source, writer.knows).text, verdict.sentence, verdict.true
