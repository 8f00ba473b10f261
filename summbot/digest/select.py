"""Picks the few messages that tell a conversation and its final outcome."""

import re
from collections.abc import Sequence

import numpy as np

from summbot.chat import Message, Note
from summbot.digest.interfaces import Floats
from summbot.digest.quotes import QUOTE_WORDS
from summbot.digest.tags import Tag
from summbot.digest.words import URL, content, is_bare_link, is_pleasantry, length

_CHATTER = (0.7, 0.9, 0.98)  # How sure the selector must be to hide a topic, by the doubts against it.
SUPERSEDED = 0.5
_WORTH_A_LINE = 0.2
_REPLY = re.compile(
    r"\W*(?:yes|yeah|yep|yup|no|nope|nah|sure|ok|okay|agreed?|approved|done|same|\+1|\^)(?!\w)", re.I
)
_ADDRESS = re.compile(r"^(?:@\S+|\S+:) ")
_CORRECTION = re.compile(
    r"^\*\S[^*]*$|^[^*]*\S\*$|^s/|\b(?:i meant?|correction|typo|scratch that|make that|nvm|never ?mind)\b"
    r"|^(?:(?:oh|ah|no) )?(?:sorry|oops|wait|actually|er+m?)\b",
    re.I,
)


def select(notes: Sequence[Note], tags: Floats, first_new: int, *, words: int) -> list[int]:
    """Positions in order: the opening, then about `words` words from `first_new` on. None for chatter."""
    messages = [note.message for note in notes]
    texts = [message.text for message in messages]
    telling = np.array([not is_pleasantry(text) for text in texts])
    human = np.array([not message.author.is_bot for message in messages])
    if not telling.any() or not human[first_new:].any() or _is_chatter(texts, tags):
        return []
    worded = np.array([not is_bare_link(text) for text in texts])
    opening = int(np.argmax((tags[:, Tag.OPENING] + 1e-3) * telling * np.where(worded, 1, 0.02)))
    if not human[opening] and (human & telling)[opening:].any():
        first_human = opening + int((human & telling)[opening:].argmax())
        said = content(texts[first_human])
        if len(said) >= 5 and not said & content(texts[opening]):  # It only came after the notice.
            opening = first_human
    worth = _worth(tags) * np.where(worded & human, 1, 0.7)
    for at in range(len(notes)):
        answers = at > 0 and "?" in texts[at - 1] and _REPLY.match(texts[at])
        if at <= opening or at < first_new or not (telling[at] or answers):
            worth[at] = 0
    chosen, outcomes = {opening, *afterthought(messages, opening)}, 0
    while worth.max() > (_WORTH_A_LINE if outcomes or opening < first_new - 1 else 0.05):
        best = int(worth.argmax())
        worth[best] = 0
        group = {*_prompt(messages, best, opening), best, *afterthought(messages, best)}
        adding = {at for at in group - chosen if at > opening}
        cost = sum(min(length(texts[at]), QUOTE_WORDS) + 1 for at in adding)
        if outcomes and cost > words:
            continue
        chosen, words, outcomes = chosen | adding, words - cost, outcomes + 1
        for at in np.flatnonzero(worth > 0.05).tolist():  # What is already covered is worth less.
            said = content(texts[at])
            worth[at] *= 1 - (len(said & content(texts[best])) / (len(said) + 1)) ** 2
    return sorted(chosen) if max(chosen) >= first_new else []


def _is_chatter(texts: Sequence[str], tags: Floats) -> bool:
    """Terse news looks much like small talk, and a hidden link or figure costs more than a shown joke."""
    has_facts = any(URL.search(text) or re.search(r"\d", text) for text in texts[:2])
    return bool(tags[0, Tag.CHATTER] > _CHATTER[(len(texts) <= 2) + has_facts])


def _worth(tags: Floats) -> Floats:
    standing = tags[:, Tag.OUTCOME] + 0.4 * tags[:, Tag.DECISION] + 0.5 * tags[:, Tag.EVIDENCE]
    superseded = tags[:, Tag.SUPERSEDED]
    return np.asarray(standing * (1 - superseded) * (superseded < SUPERSEDED), dtype=np.float32)


def _prompt(messages: Sequence[Message], at: int, opening: int) -> list[int]:
    """The question or proposal without which a reply makes no sense, or seems to answer the opening."""
    reply = messages[at]
    others = [n for n in range(at - 1, max(at - 4, -1), -1) if messages[n].author.id != reply.author.id]
    said = content(reply.text).difference(*(content(messages[n].author.name) for n in others))
    answered = [n for n in range(at) if messages[n].id == reply.reply_to]
    asking = [n for n in others if "?" in messages[n].text and content(messages[n].text)]
    agrees = _REPLY.match(_ADDRESS.sub("", reply.text)) or _REPLY.match(reply.text)
    if len(said) <= (4 if agrees else 2 if asking else 1):
        return (answered + asking + [n for n in others if content(messages[n].text)])[:1]
    if said & content(messages[opening].text):
        return []
    return [n for n in asking[:1] if said & content(messages[n].text) or (n == at - 1 and len(said) <= 6)]


def afterthought(messages: Sequence[Message], at: int) -> list[int]:
    """The speaker's next message, when it corrects this one or is the link that it speaks of."""
    author = messages[at].author.id
    own = [n for n in range(at + 1, min(at + 4, len(messages))) if messages[n].author.id == author][:1]
    return [
        n
        for n in own
        if (_CORRECTION.search(_ADDRESS.sub("", messages[n].text)) and length(messages[n].text) <= 15)
        or (n == at + 1 and is_bare_link(messages[n].text) and not URL.search(messages[at].text))
    ]
