"""Picks the few messages that tell a conversation and its final outcome."""

import re
from collections.abc import Sequence

import numpy as np

from summbot.chat import Note
from summbot.digest.interfaces import Floats
from summbot.digest.quotes import QUOTE_WORDS
from summbot.digest.tags import Tag
from summbot.digest.words import MENTION, content, is_pleasantry, length

CHATTER = 0.7
SUPERSEDED = 0.5
_WORTH_A_LINE = 0.25
_REPLY = re.compile(
    r"\W*(?:yes|yeah|yep|yup|no|nope|nah|sure|ok|okay|agreed|approved|done|same|\+1|\^)(?!\w)", re.I
)


def select(notes: Sequence[Note], tags: Floats, first_new: int, *, words: int) -> list[int]:
    """Positions in order: the opening, then about `words` words from `first_new` on. None for chatter."""
    texts = [note.message.text for note in notes]
    telling = np.array([not is_pleasantry(text) for text in texts])
    human = np.array([not note.message.author.is_bot for note in notes])
    if not telling.any() or not human[first_new:].any() or tags[0, Tag.CHATTER] > CHATTER:
        return []
    opening = int(np.argmax((tags[:, Tag.OPENING] + 1e-6) * telling))
    worth = _worth(tags)
    for at in range(len(notes)):
        answers = at > 0 and "?" in texts[at - 1] and _REPLY.match(texts[at])
        if at <= opening or at < first_new or not (telling[at] or answers):
            worth[at] = 0
    chosen = [opening]
    while worth.max() > (_WORTH_A_LINE if len(chosen) > 1 or opening < first_new - 1 else 0.05):
        best = int(worth.argmax())
        worth[best] = 0
        adding = [at for at in (_prompted_by(notes, best), best) if at is not None and at not in chosen]
        cost = sum(min(length(texts[at]), QUOTE_WORDS) + 1 for at in adding)
        if len(chosen) > 1 and cost > words:
            continue
        chosen += adding
        words -= cost
        for at in np.flatnonzero(worth > 0.05).tolist():  # What is already covered is worth less.
            said = content(texts[at])
            worth[at] *= 1 - (len(said & content(texts[best])) / (len(said) + 1)) ** 2
    return sorted(chosen) if max(chosen) >= first_new else []


def _worth(tags: Floats) -> Floats:
    standing = tags[:, Tag.OUTCOME] + 0.4 * tags[:, Tag.DECISION] + 0.5 * tags[:, Tag.EVIDENCE]
    superseded = tags[:, Tag.SUPERSEDED]
    return np.asarray(standing * (1 - superseded) * (superseded < SUPERSEDED), dtype=np.float32)


def _prompted_by(notes: Sequence[Note], at: int) -> int | None:
    """The question or proposal without which a short reply makes no sense."""
    reply = notes[at].message
    text = MENTION.sub("", reply.text)
    if len(content(text)) > (3 if _REPLY.match(text) else 1):
        return None
    before = range(at - 1, max(at - 4, -1), -1)
    others = [n for n in before if notes[n].message.author.id != reply.author.id]
    named = [n for n in range(at) if notes[n].message.id == reply.reply_to]
    asking = [n for n in others if "?" in notes[n].message.text]
    return next(iter(named + asking + [n for n in others if content(notes[n].message.text)]), None)
