"""The student's units. It reads word pieces but writes words, so names and numbers are copied whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Encoding, Tokenizer

from summbot.models.runtime import Ints, padded, tokenizable

UNKNOWN, START, END = range(3)
FORMS = 3  # A word is copied as it is, with a capital, or without one.
QUERY, CONVERSATION = 1, 2  # The parts of a prompt. Padding is 0.
MAX_PIECES = 256

_GLUE = "\b"  # On the side where a mark has no space.
_CHUNK = re.compile(r"""([("'@*]{0,4})(.+?)('s)?([.,;:!?)"'*]{0,8})""")
_SPEAKER = re.compile(r"(?<=\s)[A-Z]\w*: ")


def split(text: str) -> list[str]:
    """Words, and the marks around them. Whatever lies within a word stays there."""
    words = []
    for chunk in filter(None, map(_CHUNK.fullmatch, text.replace(_GLUE, " ").split())):
        opening, word, possessive, closing = chunk.groups()
        words += [mark + _GLUE for mark in opening]
        words += [word, *(_GLUE + mark for mark in [possessive, *closing] if mark)]
    return words


def join(words: Sequence[str]) -> str:
    return re.sub(f" ?{_GLUE} ?", "", " ".join(words))


def forms(word: str) -> tuple[str, str, str]:
    return word, word[0].upper() + word[1:], word[0].lower() + word[1:]


def query_and_conversation(prompt: str) -> tuple[list[str], list[str]]:
    """The query is all that comes before the first speaker, so it includes the instruction."""
    speaker = _SPEAKER.search(prompt)
    start = speaker.start() if speaker else 0
    return split(prompt[:start]), split(prompt[start:])


@dataclass(frozen=True)
class Source:
    """A prompt. Its own words are numbered after those of the vocabulary."""

    pieces: Encoding
    starts: list[int]  # Each word's first piece.
    parts: list[int]
    copies: list[int]  # The numbers of each word's forms, word by word.
    own: dict[str, int]


class Lexicon:
    """The few words that can be written without copying them."""

    def __init__(self, words: Sequence[str], tokenizer: Tokenizer) -> None:
        self._words = ["", "", "", *words]
        self._numbers = {word: number for number, word in enumerate(self._words)}
        self._tokenizer = tokenizer

    def __len__(self) -> int:
        return len(self._words)

    def read(self, prompt: str) -> Source:
        query, conversation = query_and_conversation(tokenizable(prompt, MAX_PIECES))
        words = [*query, *conversation] or ["."]
        encoding = self._tokenizer.encode([word.strip(_GLUE) for word in words], is_pretokenized=True)
        starts: dict[int, int] = {}  # Without the words past the limit, and those that have no piece.
        for piece, word in enumerate(encoding.word_ids):
            if word is not None:
                starts.setdefault(word, piece)
        starts = starts or {0: 0}
        own: dict[str, int] = {}
        copies = [
            self._numbers.get(form) or own.setdefault(form, len(self) + len(own))
            for at in starts
            for form in forms(words[at])
        ]
        parts = [QUERY if at < len(query) else CONVERSATION for at in starts]
        return Source(encoding, list(starts.values()), parts, copies, own)

    def encode(self, text: str, source: Source) -> list[int]:
        return [*(self._numbers.get(word) or source.own.get(word, UNKNOWN) for word in split(text)), END]

    def decode(self, numbers: Sequence[int], source: Source) -> str:
        words = [*self._words, *source.own]
        return join([words[number] for number in numbers if END < number < len(words)])


def tables(sources: Sequence[Source]) -> dict[str, Ints]:
    """Parts as [source, word], and copies as [source, word, form]."""
    copies = padded([source.copies for source in sources]).reshape(len(sources), -1, FORMS)
    return {"parts": padded([source.parts for source in sources]), "copies": copies}
