"""Files do not say who is a bot, so it is told from names and from what they post."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from summbot.chat import Message

_BOT_NAME = re.compile(
    r"(?<!\btal)(?<!\bab)(?<!\bca)(?<!\bcha)(?<!\bher)bot[\W\d_]*$"  # Talbot and Abbot are people.
    r"|^bot[\W_]|^ubott?u|^(?:chanserv|nickserv|github|gitlab)[\W\d_]*$",
    re.IGNORECASE,
)
_DETAIL = re.compile(r"https?://|\d")
_FEWEST_NOTICES = 8
_MOST_TEMPLATES = 4
_NEARLY_ALL = 0.9


def mark_bots(messages: Sequence[Message]) -> tuple[Message, ...]:
    texts = defaultdict(list)
    for message in messages:
        texts[message.author.name].append(message.text)
    bots = {name for name, said in texts.items() if _only_notices(said)}
    if 2 * len(bots) > len(texts):  # Where most write that way, it sets nobody apart.
        bots = set()
    bots |= set(filter(_BOT_NAME.search, texts))
    return tuple(
        replace(each, author=replace(each.author, is_bot=True)) if each.author.name in bots else each
        for each in messages
    )


def _only_notices(texts: Sequence[str]) -> bool:
    """Nearly all begin in one of a few ways, carry a number or a link, and ask nothing."""
    openings = Counter(
        re.sub(r"\d+", "", text.split()[0])
        for text in texts
        if _DETAIL.search(text) and len(text.split()) > 2 and not text.endswith("?")
    )
    templated = sum(count for _, count in openings.most_common(_MOST_TEMPLATES))
    return len(texts) >= _FEWEST_NOTICES and templated >= _NEARLY_ALL * len(texts)
