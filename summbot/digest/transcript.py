"""Messages as a model reads them, one `author: text` line each, and the way back to real names."""

import re
from collections.abc import Callable, Sequence

import emoji

from summbot.chat import Message
from summbot.digest.quotes import one_line
from summbot.digest.words import CODE, MENTION, URL, words

# Each is one token in the T5 and Pegasus vocabularies.
_ALIASES = [
    "Sam",
    "Alex",
    "Chris",
    "Kim",
    "Lee",
    "Pat",
    "Jordan",
    "Taylor",
    "Robin",
    "Casey",
    "Morgan",
    "Jamie",
    "Terry",
    "Kelly",
    "Jesse",
    "Drew",
]
_ABBREVIATIONS = {
    "afaik": "as far as I know",
    "asap": "as soon as possible",
    "atm": "at the moment",
    "bc": "because",
    "b/c": "because",
    "btw": "by the way",
    "cuz": "because",
    "eod": "end of day",
    "idk": "I don't know",
    "iirc": "if I remember correctly",
    "imo": "in my opinion",
    "lgtm": "looks good to me",
    "lmk": "let me know",
    "mtg": "meeting",
    "ooo": "out of office",
    "pls": "please",
    "plz": "please",
    "ppl": "people",
    "rn": "right now",
    "tbh": "to be honest",
    "thx": "thanks",
    "tmr": "tomorrow",
    "tmrw": "tomorrow",
    "u": "you",
    "ur": "your",
    "w/": "with",
    "w/o": "without",
    "wfh": "working from home",
}
_ABBREVIATION = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, _ABBREVIATIONS))})(?=[\s,?!]|$)")
_EMOJI_WORDS = {"👍": "+1", "👎": "-1", "✅": "(done)", "❌": "(no)"}
_EMOTICON = re.compile(r"(?<!\S)(?:[:;=]-?[)(DPp/|]+|<3|\^\^|:[a-z_+-]+:)(?!\S)")
_PLACEHOLDER = re.compile(r"\b(?:URL|CODE|TERM)\d+\b", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\b\w+(?:[-_./]\w+)+")  # The model likes to capitalise these.
_UNWRITABLE = re.compile(
    f"(?P<CODE>{CODE.pattern})|(?P<URL>{URL.pattern})|{_PLACEHOLDER.pattern}", re.I | re.S
)


class Transcript:
    def __init__(self, messages: Sequence[Message], knows: Callable[[str], bool]) -> None:
        self._knows = knows
        self._hidden: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        taken = {word for message in messages for word in words(message.text)}
        self._free_aliases = [alias for alias in _ALIASES if alias.lower() not in taken]
        speakers = {message.author.name for message in messages}
        self.speakers = [self._alias(message.author.name) for message in messages]
        self._names = re.compile(
            "|".join(rf"@{re.escape(name)}(?!\w)" for name in sorted(speakers, key=len, reverse=True))
            + rf"|@\w[\w.-]*(?: [A-Z][a-z]+)\b(?<! I)|{MENTION.pattern}"
        )
        self.text = "\n".join(
            f"{speaker}: {self._shield(message.text)}"
            for speaker, message in zip(self.speakers, messages, strict=True)
        )

    def restore(self, written: str) -> str | None:
        """Real names and shielded text, in one pass. None if the model made a placeholder up."""
        if any(found not in self._hidden for found in _PLACEHOLDER.findall(written)):
            return None
        spellings = {word.casefold(): word for word in _IDENTIFIER.findall(self.text)}
        written = _IDENTIFIER.sub(lambda found: spellings.get(found[0].casefold(), found[0]), written)
        return self._reveal(written)

    def _reveal(self, written: str) -> str:
        stand_in = re.compile(rf"\b(?:{'|'.join(self._hidden)})\b")
        return stand_in.sub(lambda found: self._hidden[found[0]], written)

    def disguise(self, sentence: str) -> str:
        """The reverse of `restore`, to turn a reference summary into a training target."""
        originals = "|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)(?:{originals})(?!\w)", lambda found: self._stand_ins[found[0]], sentence)

    def _shield(self, text: str) -> str:
        text = _UNWRITABLE.sub(lambda found: self._hide(found.lastgroup or "TERM", found[0]), text)
        text = self._names.sub(lambda mention: "@" + self._alias(mention[0][1:]), text)
        text = emoji.replace_emoji(text, lambda found, _: f" {_EMOJI_WORDS.get(found[0], '')} ")
        text = _ABBREVIATION.sub(lambda found: _ABBREVIATIONS[found[0]], _EMOTICON.sub("", text))
        return " ".join(
            word if all(map(self._knows, word)) else self._hide("TERM", self._reveal(word))
            for word in one_line(text).split()
        )

    def _alias(self, name: str) -> str:
        if name not in self._stand_ins and self._free_aliases:
            self._stand_ins[name] = alias = self._free_aliases.pop(0)
            self._hidden[alias] = name
        return self._hide("TERM", name)

    def _hide(self, kind: str, original: str) -> str:
        if original not in self._stand_ins:
            self._stand_ins[original] = f"{kind}{1 + sum(each.startswith(kind) for each in self._hidden)}"
            self._hidden[self._stand_ins[original]] = original
        return self._stand_ins[original]
