"""Decisions, actions, open questions and requests: always in the speakers' words."""

import re
from collections.abc import Iterator, Mapping, Sequence

from summbot.cards import Line, Mark, Topic, link_to
from summbot.chat import Message, Note, Person
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import Floats
from summbot.digest.people import addresses, find_name, names
from summbot.digest.quotes import quote
from summbot.digest.secrets import hide_secrets
from summbot.digest.tags import Tag
from summbot.digest.words import content, is_pleasantry

THRESHOLDS: dict[Mark, tuple[Tag, float]] = {
    "decision": (Tag.DECISION, 0.6),
    "action": (Tag.ACTION, 0.6),
    "question": (Tag.QUESTION, 0.6),
    "request": (Tag.REQUEST, 0.03),  # A missed request costs far more than a needless one.
}
_HANDLED = 0.8
_FIRST_PERSON = re.compile(
    r"\b(?:i['’]?ll|i will|i can|i['’]?m|i am|on me|on it|will do|let me|mine)\b", re.I
)
_THANKS = re.compile(r"\b(?:thanks?|thx|ty|cheers|congrats)\b", re.I)
_EVERYONE = re.compile(r"(?<!\w)@(?:channel|here|everyone|room)\b")


def marks(tags: Floats) -> list[Mark]:
    """What one message is, weightiest first."""
    return [mark for mark, (tag, least) in THRESHOLDS.items() if tags[tag] >= least]


def owner(message: Message, people: Sequence[Person]) -> Person:
    """Whoever commits, or the one person whom the author hands it to."""
    named = [person for person in people if person.id != message.author.id and names(message, person)]
    if len(named) != 1 or _FIRST_PERSON.search(message.text):
        return message.author
    found = find_name(message.text, named[0])
    handed = found and re.match(
        r"[,:]? (?:will|is|can|please|pls|you|to|takes|owns)\b", message.text[found.end() :]
    )
    return named[0] if handed or addresses(message, named[0]) else message.author


def handler(notes: Sequence[Note], tags: Floats, at: int) -> Person | None:
    """The first person to take a request up, when the selector is sure that somebody did."""
    asker = notes[at].message.author.id
    replies = (note.message for note in notes[at + 1 : at + 4])
    others = (reply.author for reply in replies if reply.author.id != asker and content(reply.text))
    return next(others, None) if tags[at, Tag.HANDLED] >= _HANDLED else None


def needs(reader: Person, excerpt: Excerpt, topic: Topic, speakers: Mapping[str, str]) -> Iterator[Line]:
    """Mentions of the reader, replies to them, and requests to them by name or to everyone."""
    requests = {line.source.message: line for line in topic.highlights if line.mark == "request"}
    theirs = {note.message.id for note in excerpt.notes if note.message.author.id == reader.id}
    told = {line.source.message for line in topic.lines}
    for message in (note.message for note in excerpt.new if note.message.author.id != reader.id):
        request = requests.get(message.id)
        asked = request and (names(message, reader) or _EVERYONE.search(message.text))
        # Not every message in their thread is for them: only those that the topic turns on.
        replied = message.reply_to in theirs or (message.thread in theirs and message.id in told)
        if (asked or replied or addresses(message, reader)) and not _only_thanks(message, reader):
            text = quote(
                hide_secrets(message.text), lambda runs: [bool(find_name(run, reader)) for run in runs]
            )
            handled_by = request.handled_by if request else None
            yield Line(text, "quote", speakers[message.author.id], link_to(message), handled_by=handled_by)


def _only_thanks(message: Message, reader: Person) -> bool:
    """A bare "@Ana" or "hi @Ana" is a call for attention, and "yes" is an answer."""
    rest = message.text.replace(reader.name, "")
    return is_pleasantry(rest) and bool(_THANKS.search(rest))
