"""What each message does in its conversation, as probabilities."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from summbot.chat import Note
from summbot.digest.interfaces import Floats, Head, sigmoid
from summbot.digest.people import names
from summbot.digest.vectors import unpack
from summbot.digest.words import CODE, MENTION, URL, content, is_pleasantry, words

_STRETCH = 8  # Messages.
_DECLARES = re.compile(
    r"(?:^|[.,!:] )(?:(?:ok|okay|so|then|right|fine|alright),? )*(?:"
    r"(?:decision|decided|settled|agreed|final(?: call| decision| answer)?)[:,] \w"
    r"|(?:we|i)(?:['’]ve| have)? (?:decided|agreed) (?:to|on|that)|(?:let['’]?s|we['’]ll|we) go with"
    r"|(?:we['’]re|we are) going with)",
    re.I,
)
_REVERSES = re.compile(
    r"\b(?:actually|wait|instead|scra(?:p|tch)|never ?mind|nvm|after all|cancel\w*|revert\w*|change of"
    r"|back to|hold (?:on|off)|can['’]?t|won['’]?t|not)\b",
    re.I,
)


class Tag(IntEnum):
    OPENING = 0  # States the subject. One message a conversation.
    OUTCOME = 1  # Tells how it ended. One message at most.
    EVIDENCE = 2  # Worth reading: the opening, the outcome, and what they rest on.
    SUPERSEDED = 3
    DECISION = 4
    ACTION = 5
    QUESTION = 6  # Still open.
    CHATTER = 7  # The whole conversation is.


def features(notes: Sequence[Note]) -> dict[str, Floats]:
    count = len(notes)
    meaning = unpack([note.meaning for note in notes])
    centre = meaning.mean(axis=0)
    centre /= np.linalg.norm(centre) + 1e-6
    authors = [note.message.author.id for note in notes]
    turns = Counter(authors)
    said = [content(note.message.text) for note in notes]
    last_said = {word: at for at, stems in enumerate(said) for word in stems}
    first_said = {word: at for at, stems in reversed(list(enumerate(said))) for word in stems}
    last_turn = {author: at for at, author in enumerate(authors)}
    first_turn = {author: at for at, author in reversed(list(enumerate(authors)))}
    rows = []
    for at, note in enumerate(notes):
        text, size = note.message.text, max(len(said[at]), 1)
        later = meaning[at + 1 : at + 40] @ meaning[at]
        rows.append(
            [
                at / count,
                at == 0,
                at == count - 1,
                1 / (1 + at),
                1 / (count - at),
                np.log(count) / 3,
                np.log1p(len(words(text))) / 3,
                np.log(size) / 3,
                "?" in text,
                any(character.isdigit() for character in text[:500]),
                bool(URL.search(text)),
                bool(CODE.search(text)),
                bool(MENTION.search(text)),
                is_pleasantry(text),
                note.message.author.is_bot,
                authors[at] == authors[0],
                at > 0 and authors[at] == authors[at - 1],
                at > 1 and authors[at] == authors[at - 2],
                last_turn[authors[at]] == at,
                turns[authors[at]] / count,
                np.log(len(turns)) / 2,
                meaning[at] @ centre,
                meaning[at] @ meaning[0],
                meaning[at] @ meaning[at - 1] if at else 0,
                later[0] if len(later) else 0,
                later.max(initial=0),
                sum(last_said[word] > at for word in said[at]) / size,
                sum(first_said[word] < at for word in said[at]) / size,
                len(said[at] & said[0]) / size,
                names(note.message, notes[0].message.author),
                at > 0 and names(note.message, notes[at - 1].message.author),
                any(names(later_note.message, note.message.author) for later_note in notes[at + 1 : at + 4]),
                first_turn[authors[at]] == at,
                at == min((turn for turn in first_turn.values() if turn), default=0),
                last_turn[authors[0]] > at,
            ]
        )
    return {"rows": np.array(rows, dtype=np.float32), "role": unpack([note.role for note in notes])}


def tag(notes: Sequence[Note], selector: Head | None) -> Floats:
    """A row for each message, a column for each `Tag`."""
    if selector is None:
        return _unsupervised(notes)
    logits = selector.run(features(notes))
    tags = sigmoid(logits)
    for single in (Tag.OPENING, Tag.OUTCOME):  # Messages compete with each other, and with "none" at zero.
        tags[:, single] = np.exp(logits[:, single] - np.logaddexp.reduce(logits[:, single], initial=0))
    tags[:, Tag.CHATTER] = chatter = sigmoid(logits[:, Tag.CHATTER].mean())
    telling = [Tag.OPENING, Tag.OUTCOME, Tag.EVIDENCE]  # These are read only if it is not chatter.
    tags[:, telling] = np.minimum(tags[:, telling] / max(1 - float(chatter), 0.01), 1)
    if len(notes) > 2 * _STRETCH:
        tags[:, Tag.CHATTER] = max(float(chatter), _chatter_throughout(notes, selector))
    _heed_declared_decision([note.message.text for note in notes], tags)
    return tags


def _chatter_throughout(notes: Sequence[Note], selector: Head) -> float:
    """Labelled small talk is short, so the selector takes length for substance. It can judge each stretch."""
    least = 1.0
    for start in range(0, len(notes), _STRETCH):
        least = min(least, float(tag(notes[: start + _STRETCH][-_STRETCH:], selector)[0, Tag.CHATTER]))
        if least < 0.5:
            return 0
    return least


def _heed_declared_decision(texts: Sequence[str], tags: Floats) -> None:
    """The labelled chat seldom says "we decided", so the selector underrates it. It stands if it is last."""
    for at in reversed(range(len(texts))):
        if _DECLARES.search(texts[at]) and "?" not in texts[at] and tags[at, Tag.SUPERSEDED] < 0.2:
            tags[at, Tag.DECISION] = max(tags[at, Tag.DECISION], 0.7)
        if tags[at, Tag.DECISION] > 0.2 or _REVERSES.search(texts[at]):
            return


def _unsupervised(notes: Sequence[Note]) -> Floats:
    """For any language: a message matters when its words recur, and a later one is likelier to stand."""
    said = [frozenset() if is_pleasantry(note.message.text) else content(note.message.text) for note in notes]
    spread = Counter(word for stems in said for word in stems)
    weight = np.array(
        [sum(np.log1p(spread[word]) for word in stems) / np.sqrt(len(stems) + 3) for stems in said]
    )
    central = weight / (weight.max() + 1e-6)
    progress = np.linspace(0, 1, len(notes))
    asks = np.array([note.message.text.rstrip().endswith(("?", "？", "؟")) for note in notes])
    tags = np.zeros((len(notes), len(Tag)), dtype=np.float32)
    tags[np.argmax(central >= 0.4), Tag.OPENING] = 1
    tags[:, Tag.OUTCOME] = central * (0.2 + 0.8 * progress) * np.where(asks, 0.4, 1)
    tags[:, Tag.EVIDENCE] = central / 2
    tags[:, Tag.CHATTER] = len(spread) < 3
    return tags
