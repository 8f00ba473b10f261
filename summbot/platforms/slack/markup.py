"""Slack's message markup, turned into plain text."""

import re
from collections.abc import Mapping
from functools import lru_cache

import emoji

from summbot.chat import Person

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}  # Slack knows no others.
_ENTITY = re.compile("|".join(_ENTITIES))
# Apps often forget to escape, so "List<String>" is no link. Only a date's format may hold spaces.
_BRACKET = r"<(?P<target>!date\^[^<>|]+|(?:[@#!]|[A-Za-z][A-Za-z0-9+.-]*:)[^<>|\s]+)(?:\|(?P<label>[^<>]*))?>"
_IN_CODE = re.compile(f"{_BRACKET}|{_ENTITY.pattern}")
_TOKEN = re.compile(
    r"(?P<code>```.+?```|`[^`\n]+`)|(?<![A-Za-z0-9]):(?P<emoji>[a-z0-9_+-]{1,60}):|" + _IN_CODE.pattern,
    re.DOTALL,
)
_MENTION = re.compile(r"<@([UW][A-Z0-9]+)(?:\|[^<>]*)?>")
# Tildes stay: without them, "~Tuesday~ Thursday" would say something else.
_EMPHASES = (
    re.compile(r"(?<![^\W_]|\*)\*(?!\s)[^*\n]+(?<!\s)\*(?![^\W_]|\*)"),
    re.compile(r"(?<!\w)_(?!\s)[^_\n]+(?<!\s)_(?!\w)"),
)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mentions(markup: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_MENTION.findall(markup)))


def plain(markup: str, people: Mapping[str, Person], channels: Mapping[str, str]) -> str:
    """Resolve everything in one pass, so that nothing in a name or label is read as markup."""

    def resolve(token: re.Match[str], in_code: bool = False) -> str:
        if token.lastgroup == "code":
            return _IN_CODE.sub(lambda inner: resolve(inner, in_code=True), token[0])
        if token.lastgroup == "emoji":
            return _character(token["emoji"])
        if token.lastgroup is None:
            return _unescape(token[0])
        target, label = _unescape(token["target"]), _unescape(token["label"] or "")
        sign, name = target[0], target[1:]
        if sign == "@":
            return "@" + (people[name].name if name in people else label or name)
        if sign == "#":
            return "#" + (label or channels.get(name, name))
        if sign == "!":
            return _special(name, label)
        if label and (in_code or target.partition(":")[2].strip("/") == label.rstrip("/")):
            return label  # Slack made a link of what was typed.
        return f"{label} ({target})" if label and label != target else target

    return _TOKEN.sub(resolve, _without_emphasis(markup))


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[0]], text)


def _without_emphasis(markup: str) -> str:
    masked = _TOKEN.sub(lambda token: "\0" * len(token[0]), markup)
    found = [match for emphasis in _EMPHASES for match in emphasis.finditer(masked)]
    marks = {place for match in found for place in (match.start(), match.end() - 1)}
    return "".join(char for place, char in enumerate(markup) if place not in marks) if marks else markup


def _special(name: str, label: str) -> str:
    kind = name.partition("^")[0]
    if kind == "subteam":
        return "@" + (label.lstrip("@") or "group")
    if kind in ("here", "channel", "everyone"):
        return "@" + kind
    return label or name  # A date always carries its fallback as the label.


@lru_cache(maxsize=4096)
def _character(shortcode: str) -> str:
    """A workspace's own emoji keeps its shortcode."""
    if tone := re.fullmatch(r"skin-tone-([2-6])", shortcode):
        return chr(0x1F3FB + int(tone[1]) - 2)
    if flag := re.fullmatch(r"flag-([a-z]{2})", shortcode):
        return "".join(chr(0x1F1E6 + ord(letter) - ord("a")) for letter in flag[1])
    if shortcode == "simple_smile":  # Slack's own, with no Unicode name.
        return "🙂"
    for spelling in (shortcode, shortcode.replace("-", "_")):
        if emoji.is_emoji(character := emoji.emojize(f":{spelling}:", language="alias")):
            return character
    return f":{shortcode}:"
