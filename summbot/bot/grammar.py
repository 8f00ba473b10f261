"""Reads what follows "/summarize"."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import get_args

from summbot.cards import Audience, Length
from summbot.chat import UserError
from summbot.digest.times import parse_time

MAX_CHARS = 1000
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_LENGTHS: dict[str, Length] = {length: length for length in get_args(Length)}
_AUDIENCES: dict[str, Audience] = {audience: audience for audience in get_args(Audience)}
_ALONE = ("help", "why", "settings", "on", "off", "more", "again")
_WITH_TEXT = ("follow", "unfollow", "zone")
_QUERIES = ("ask", "about")
_WORDS = (
    *(*_ALONE, *_WITH_TEXT, *_QUERIES, *_LENGTHS, *_AUDIENCES, *WEEKDAYS),
    *("all", "share", "always", "since", "last", "yesterday", "today"),
    *("mute", "unmute", "daily", "weekly", "quiet", "forget"),
)
_CLOCK = re.compile(r"([0-9]{1,2})(?:[:.]([0-9]{2}))? ?(am|pm)?")
_COUNT = re.compile(r"(?:last )?([0-9]{1,9})(?: messages?)?")


@dataclass(frozen=True, slots=True)
class Order:
    verb: str = "card"
    room: str | None = None  # As typed, with its "#".
    everywhere: bool = False
    share: bool = False
    length: Length | None = None
    audience: Audience | None = None
    since: str | None = None
    last: int | None = None
    text: str = ""
    weekday: int | None = None
    times: tuple[time, ...] = ()  # Of a digest, or of quiet hours. None at all cancels them.


def parse(text: str, now: datetime) -> Order:
    """Raises `UserError` with a hint."""
    if len(text) > MAX_CHARS:
        raise UserError(f"That is too long. A command may have {MAX_CHARS} characters.")
    words = text.split()
    verb = _keyword(words[0]) if words else ""
    rest = " ".join(words[1:])
    if verb == "help" or (verb in _ALONE and not rest):
        return Order(verb)
    if verb in _WITH_TEXT:
        if not rest:
            example = "Europe/Berlin" if verb == "zone" else "database migration"
            raise UserError(f"Say which, as in: {verb} {example}")
        return Order(verb, text=rest)
    if verb == "forget":
        if _keyword(rest) != "me":
            raise UserError("To erase all that I hold of you, say: forget me")
        return Order(verb)
    if verb == "quiet":
        return _quiet(rest.casefold())
    return _with_place(words, now)


def _keyword(word: str) -> str:
    return word.casefold().strip(".,!?:`-")


def _with_place(words: list[str], now: datetime) -> Order:
    """The forms whose words may come in any order, up to "ask" or "about"."""
    order, loose = Order(), []
    for at, word in enumerate(words):
        keyword = _keyword(word)
        if keyword in _QUERIES and order.verb == "card":
            order = _query(replace(order, verb=keyword), words[at + 1 :])
            break
        if word.startswith("#") and len(word) > 1:
            if order.room:
                raise UserError("Name one room, or say: all")
            order = replace(order, room=word.rstrip(",:"))
        elif keyword in ("mute", "unmute", "daily", "weekly", "always") and order.verb == "card":
            order = replace(order, verb=keyword)
        elif keyword in _LENGTHS:
            order = replace(order, length=_LENGTHS[keyword])
        elif keyword in _AUDIENCES:
            order = replace(order, audience=_AUDIENCES[keyword])
        elif keyword == "all":
            order = replace(order, everywhere=True)
        elif keyword == "share":
            order = replace(order, share=True)
        elif keyword not in ("since", "at", "on", "in", "from"):
            loose.append(word.casefold())
    if order.everywhere and order.room:
        raise UserError("Name one room or say all, but not both.")
    if order.share and (order.everywhere or order.verb not in ("card", *_QUERIES)):
        raise UserError("I share only a card or an answer about one room, in that room.")
    if order.audience and order.verb not in ("card", "about", "always"):
        raise UserError(f"{order.audience} goes with a card. To keep it, say: always {order.audience}")
    if order.verb in ("daily", "weekly"):
        return _digest(order, loose)
    kept = Order("always", length=order.length, audience=order.audience)
    if order.verb == "always" and (loose or order != kept or not (order.length or order.audience)):
        raise UserError("Say: always brief, normal or detailed, or: always plain, standard or expert")
    if order.verb in ("mute", "unmute") and (loose or order.everywhere):
        raise UserError(f"Say {order.verb} in a room, or {order.verb} #room. For all rooms, say off or on.")
    return _range(order, loose, now) if loose else order


def _query(order: Order, words: list[str]) -> Order:
    if len(words) > 1 and re.match(r"#\D", words[0]) and not order.room:  # "#123" is a ticket.
        order, words = replace(order, room=words[0].rstrip(",:")), words[1:]
    if not words:
        example = "ask when is the release?" if order.verb == "ask" else "about backups"
        raise UserError(f"Say what you want to know, as in: {example}")
    return replace(order, text=" ".join(words))


def _range(order: Order, words: list[str], now: datetime) -> Order:
    said = " ".join(words)
    if count := _COUNT.fullmatch(said):
        if not int(count[1]) or order.verb != "card":
            raise UserError("A count goes with a card, as in: last 200")
        return replace(order, last=int(count[1]))
    try:
        parse_time(said, now)
    except UserError:
        if re.search(r"\d", words[0]):
            raise
        raise UserError(_hint(words)) from None
    return replace(order, since=said)


def _hint(words: list[str]) -> str:
    unknown = next((word for word in words if word not in _WORDS), " ".join(words))
    close = difflib.get_close_matches(unknown, _WORDS, 1, 0.7)
    advice = f"Did you mean {close[0]}?" if close else "To ask a question, begin with ask."
    return f'I do not understand "{unknown[:40]}". {advice}'


def _clock(text: str) -> time | None:
    if found := _CLOCK.fullmatch(text.strip()):
        hour, half = int(found[1]), found[3]
        if half and not 1 <= hour <= 12:
            return None
        with suppress(ValueError):
            return time(hour % 12 + 12 * (half == "pm") if half else hour, int(found[2] or 0))
    return None


def _digest(order: Order, words: list[str]) -> Order:
    if words == ["off"]:
        return order
    days = [(word, n) for word in words for n, day in enumerate(WEEKDAYS) if _names_day(word, day)]
    at = _clock(" ".join(word for word in words if word not in dict(days)))
    if at is None or len(days) != (order.verb == "weekly"):
        raise UserError("Say when, as in: daily 9:00, or weekly fri 16:00. To stop, say: daily off")
    return replace(order, weekday=days[0][1] if days else None, times=(at,))


def _names_day(word: str, day: str) -> bool:
    return len(word) >= 3 and f"{day}s".startswith(word.rstrip(",."))


def _quiet(said: str) -> Order:
    if said == "off":
        return Order("quiet")
    edges = [_clock(edge) for edge in re.split(r"[-–—]|\bto\b", said.removeprefix("from "))]
    if len(edges) != 2 or edges[0] is None or edges[1] is None or edges[0] == edges[1]:
        raise UserError("Say from when to when, as in: quiet 19:00-08:00. To stop, say: quiet off")
    return Order("quiet", times=(edges[0], edges[1]))
