"""Decisions, actions, open questions and requests: always in the speakers' words."""

import re
from collections.abc import Iterator, Mapping, Sequence

from summbot.cards import Line, Mark, Topic, link_to
from summbot.chat import Message, Person
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import Floats
from summbot.digest.people import addresses, find_name, names
from summbot.digest.quotes import quote
from summbot.digest.secrets import hide_secrets
from summbot.digest.tags import Tag
from summbot.digest.words import is_pleasantry

THRESHOLDS: dict[Mark, tuple[Tag, float]] = {
    "decision": (Tag.DECISION, 0.6),
    "action": (Tag.ACTION, 0.5),
    "question": (Tag.QUESTION, 0.6),
}
_SURE = 0.9
_COMMITS = re.compile(r"\b(?:i|we|ill|im|me|mine|will|gonna|please|pls|on it|you)\b|^\w+ing\b", re.I)
_FIRST_PERSON = re.compile(
    r"\b(?:i['’]?ll|i will|i can|i['’]?m|i am|on me|on it|will do|let me|mine)\b", re.I
)
_ASKS = re.compile(
    r"[?？]|^(?:@?\S+ ){0,2}(?:can|could|do|did|is|are|what|when|where|which|who|how|any)\b"
    r"|\b(?:you|your|yours|u|ur|please|pls|plz|needs?|wait(?:ing)? (?:on|for)|blocked|should|must|has to"
    r"|mind|lmk|ptal|cc)\b",
    re.I,
)
_THANKS = re.compile(r"\b(?:thanks?|thx|ty|cheers|congrats)\b", re.I)
_EVERYONE = re.compile(r"(?<!\w)@(?:channel|here|everyone|room)\b")


def marks(messages: Sequence[Message], tags: Floats, at: int) -> list[Mark]:
    """What one message is, weightiest first."""
    message, chances = messages[at], tags[at]
    found = [
        mark
        for mark, (tag, least) in THRESHOLDS.items()
        if chances[tag] >= max(least, chances[Tag.SUPERSEDED])
    ]
    if "action" in found and chances[Tag.ACTION] < _SURE and not _COMMITS.search(message.text):
        found.remove("action")
    if "question" in found and any(_answers(reply, message) for reply in messages[at + 1 : at + 3]):
        found.remove("question")
    return found


def _answers(reply: Message, question: Message) -> bool:
    spoken_to = reply.reply_to == question.id or addresses(reply, question.author)
    return reply.author != question.author and (spoken_to or addresses(question, reply.author))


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


def needs(reader: Person, excerpt: Excerpt, topic: Topic, speakers: Mapping[str, str]) -> Iterator[Line]:
    """Mentions of the reader, replies to them, and requests to them by name or to everyone."""
    theirs = {note.message.id for note in excerpt.notes if note.message.author.id == reader.id}
    marked = {line.source.message for line in topic.highlights}
    told = marked | {source.message for line in topic.lines for source in line.sources}
    messages = [note.message for note in excerpt.new]
    for at, message in enumerate(messages):
        named = names(message, reader) and (message.id in marked or _ASKS.search(message.text))
        summoned = _EVERYONE.search(message.text) and _ASKS.search(message.text)
        # Not every message in their thread is for them: only those that the topic turns on.
        replied = message.reply_to in theirs or (message.thread in theirs and message.id in told)
        wanted = named or summoned or replied or addresses(message, reader)
        if wanted and message.id not in theirs and message.text and not _only_thanks(message, reader):
            text = quote(hide_secrets(message.text), lambda runs: [_concerns(run, reader) for run in runs])
            handler = _handler(message, messages[at + 1 :], reader, topic)
            handled_by = {**speakers, reader.id: "you"}[handler.id] if handler else None
            yield Line(text, "quote", speakers[message.author.id], link_to(message), handled_by=handled_by)


def _concerns(text: str, reader: Person) -> int:
    return 2 * bool(find_name(text, reader)) + bool(_ASKS.search(text))


def _handler(request: Message, later: Sequence[Message], reader: Person, topic: Topic) -> Person | None:
    """Whoever answered a request directly, or soon afterwards took something on or gave the outcome."""
    settling = {line.source.message for line in topic.highlights if line.mark == "action"}
    asking = {reply.id for reply in later if "?" in reply.text}  # A written sentence has lost the mark.
    for line in topic.lines[1:]:
        if line.kind == "summary":
            settling |= {source.message for source in line.sources} - asking
        elif "?" not in line.text:
            settling.add(line.source.message)
    for distance, reply in enumerate(later[:20]):
        settles = reply.reply_to == request.id or (distance < 3 and reply.id in settling)
        settles = settles and not names(reply, reader) and _ASKS.search(request.text) is not None
        if reply.author.id == reader.id or (settles and reply.author.id != request.author.id):
            return reply.author
    return None


def _only_thanks(message: Message, reader: Person) -> bool:
    """A bare "@Ana" or "hi @Ana" is a call for attention, and "yes" is an answer."""
    rest = message.text.replace(reader.name, "")
    return is_pleasantry(rest) and bool(_THANKS.search(rest))
