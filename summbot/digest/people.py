"""Who a message names, and how to tell namesakes apart."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from summbot.chat import Message, Person
from summbot.digest.words import FUNCTION_WORDS, content, words

_TALKS_ABOUT = re.compile(r"['’]s\b| (?:is|was|has|had|and|said|says|\w+ed)\b")


@lru_cache(maxsize=4096)
def _name_pattern(name: str) -> re.Pattern[str]:
    """The whole name or its first word, as "priya" for "priya.n". A name such as "Will" needs its "@"."""
    forms = {name, *[word for word in words(name) if len(word) > 1][:1]}
    bare = {form for form in forms if len(form) > 1 and form.casefold() not in FUNCTION_WORDS}
    patterns = [
        re.escape(form) if form in bare else rf"@{re.escape(form)}|^{re.escape(form)}(?=[:,])"
        for form in forms
    ]
    return re.compile(
        rf"(?<![\w/])(?:{'|'.join(sorted(patterns, key=len, reverse=True))})(?!\w)", re.IGNORECASE
    )


def find_name(text: str, person: Person) -> re.Match[str] | None:
    return _name_pattern(person.name).search(text) if person.name else None


def names(message: Message, person: Person) -> bool:
    if person.id in message.mentions:
        return True
    found = find_name(message.text, person)
    # Where the platform lists whom a message mentions, any other "@Name" is a namesake.
    return found is not None and not (message.mentions and _is_mention(found))


def addresses(message: Message, person: Person) -> bool:
    """By a mention, or by the name at either end."""
    found = find_name(message.text, person)
    if not found or not names(message, person):
        return person.id in message.mentions
    before, after = message.text[: found.start()], message.text[found.end() :]
    opens = not content(before) and not _TALKS_ABOUT.match(after)
    closes = before.rstrip().endswith(",") and not words(after)
    return person.id in message.mentions or _is_mention(found) or opens or closes


def _is_mention(found: re.Match[str]) -> bool:
    return "@" in found.string[max(found.start() - 1, 0) : found.start() + 1]


def distinct_names(people: Iterable[Person]) -> dict[str, str]:
    """A name for each id. People who share one get their id beside it."""
    latest = {person.id: " ".join(person.name.split()) or person.id for person in people}
    holders = defaultdict(list)
    for person, name in latest.items():
        holders[name.casefold()].append(person)
    return {
        person: f"{name} ({person})" if len(holders[name.casefold()]) > 1 and name != person else name
        for person, name in latest.items()
    }
