"""A title from a conversation's own words, for when no model writes one."""

import re
from collections import Counter
from collections.abc import Sequence

from summbot.digest.quotes import one_line
from summbot.digest.secrets import HIDDEN
from summbot.digest.verify import NEGATIONS
from summbot.digest.words import CODE, MENTION, URL, asserts, content, words

_WORDS = 6
_CHARS = 60


def link_title(opening: str) -> str:
    """For a link with hardly a word beside it: the words of its address, or else its site."""
    addresses = [re.sub(r"^.*?//|www\.|[?#].*", "", url).split("/") for url in URL.findall(opening)]
    if not addresses or len(content(MENTION.sub("", URL.sub("", opening)))) > 2:
        return ""
    parts = [re.sub(r"\.\w+$|%\w\w|_", " ", part) for _, *path in addresses for part in path]
    wordiest = max((re.findall(r"\b[^\W\d_]+\b", part) for part in parts), key=len, default=[])[:10]
    while wordiest and not content(wordiest[-1]):
        wordiest.pop()
    return _shaped(" ".join(wordiest) if len(wordiest) > 1 else f"Link to {addresses[0][0]}")


def own_title(opening: str, texts: Sequence[str]) -> str:
    """The stretch of the opening whose words recur most in the conversation."""
    spread = Counter(word for text in texts for word in content(text))
    prose = MENTION.sub(",", URL.sub(",", CODE.sub(",", opening.replace(HIDDEN, ","))))
    clauses = [one_line(clause).split() for clause in re.split(r"[,.;:!?](?:\s|$)|[,()\n。，、！？]", prose)]
    phrases = [
        clause[start:end]
        for clause in clauses
        for start in range(len(clause))
        if not _negates(clause[:start])
        for end in range(start + 1, min(start + _WORDS, len(clause)) + 1)
        if content(clause[start]) and content(clause[end - 1]) and not asserts(" ".join(clause[start:end]))
    ]
    if not phrases:
        return "Conversation"

    def weight(phrase: list[str]) -> float:
        return sum(spread[word] ** 0.5 * min(len(word), 6) for word in content(" ".join(phrase))) - len(
            phrase
        )

    return _shaped(" ".join(max(phrases, key=weight)).strip("\"'*_"))


def _negates(before: Sequence[str]) -> bool:
    """Whether the next telling word is denied. Cut off from its "not", it would say the opposite."""
    for word in reversed(before):
        if NEGATIONS.intersection(words(word)):
            return True
        if content(word):
            break
    return False


def _shaped(title: str) -> str:
    title = title if len(title) <= _CHARS else title[:_CHARS] + "…"
    return title[:1].upper() + title[1:]
