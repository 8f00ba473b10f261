"""Text logs: `name: text`, and what IRC clients and loggers write."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from summbot.chat import MAX_MESSAGE_CHARS, Export, Message, Person, Room, UserError
from summbot.platforms.files.bots import mark_bots
from summbot.platforms.files.stamps import read_stamps

_COLOURS = re.compile(
    r"\x03(?:\d\d?(?:,\d\d?)?)?|\x04[\da-fA-F]{6}|\x1b\[[\d;]*m|[\x02\x0f\x11\x16\x1d-\x1f]"
)
_PLAIN_SPACING = str.maketrans("\xa0\u202f", "  ", "\u200e\ufeff")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    rf"(?:\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}}|{_MONTH}  ?\d\d?(?:,? \d{{4}})?|\d\d?[ -]{_MONTH}[ -]\d{{4}})"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[ap]\.?m\b\.?)?(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?"
_STAMP = re.compile(
    rf"(?:(?P<room>#?[\w.-]{{1,50}}) (?={_DATE} (?:\[|===)))?"
    rf"[\[(]?(?:(?P<date>{_DATE})[\]T, ]{{1,3}}\[?)?(?:(?P<clock>{_CLOCK}|1\d{{9}}(?= <))|(?====))"
    r"[\])]?(?: [-|](?= ))?(?:\s+|(?=[<=]))",
    re.IGNORECASE,
)
_DAY = re.compile(
    rf"(?:--- (?:Log opened|Day changed)|\*{{4}} BEGIN LOGGING AT|Session (?:Start|Time):) "
    rf"(?P<day>{_DATE}(?: {_CLOCK} \d{{4}})?)",
    re.IGNORECASE,
)
_NICK = r"[@+%~&]?(?P<name>[^\s<>]{1,60}?)"
_ANGLED = re.compile(r"< ?[@+%~&]?(?P<name>[^\s<>][^<>]{0,60})>:?(?:\s+|$)")
_TABBED = re.compile(rf"{_NICK}\t")
_NOTICE = re.compile(r"-(?P<name>[^\s!:(/-][^\s:(/]{0,60}?)(?:[:(/]\S{1,100})?-\s+")
_ACTION = re.compile(rf"(?P<sign>\*|===)\s+{_NICK}(?:\s+|$)")
_NAMED = re.compile(
    r"\*{0,2}(?P<name>[^\s:：*\"{}>=-](?:[^\s:：*\"{}=]| (?=\S)){0,49}?)\*{0,2}"
    rf"(?: [\[(](?P<stamp>(?:{_DATE}[T, ]{{1,2}})?{_CLOCK})[\])])? ?(?::(?:\*\*)?(?:\s+|$|(?=[^\W\d]))|：)",
    re.IGNORECASE,
)
_SYSTEM = re.compile(r"(?:-!-|-->|<--|<->|---?(?=\s)|===|=!=|\*{3,}|Session (?:Close|Ident):)")
_COMING_AND_GOING = re.compile(
    r"(?:\*|===)\s+(?:(?:Joins|Parts|Quits):|Now talking|Topic (?:is|for|set)|Set by|"
    r"\S+\s+(?:[\[(]\S*[\])]\s+)?"
    r"(?:has (?:joined|left|quit)(?: IRC| the channel)?(?:$| [#(\[])|has (?:been )?kicked|is now known as|"
    r"was kicked|Quit \(|has changed the topic|"
    r"sets (?:mode|ban)|(?:gives|removes) (?:channel|voice|ban)|changes topic))"
)
_DATE_IN_NAME = re.compile(r"(?<!\d)(?:19|20)\d\d-?[01]\d-?[0-3]\d(?!\d)")
_MOST_NAME_WORDS = 4
_MOST_LINES_A_MESSAGE = 50  # On average. Beyond it, the file is some other text with a stray colon.

Form = Literal["stamped", "angled", "named"]


@dataclass(slots=True)
class _Entry:
    """What a line is, if its form turns out to be the file's."""

    form: Form
    name: str = ""  # Empty for joins, leaves and the like.
    text: str = ""
    stamp: str = ""
    room: str = ""
    is_notice: bool = False
    doubtful: bool = False  # An action only if that name also speaks.


def read_log(lines: Sequence[str], name: str) -> list[Export]:
    """`name` is the file's. It names the room and gives the day, unless the log does."""
    lines = [_COLOURS.sub("", line).translate(_PLAIN_SPACING).rstrip() for line in lines]
    margin = min((len(line) - len(line.lstrip()) for line in lines if line), default=0)
    lines = [line[margin:] for line in lines]
    entries = [_entry(line) for line in lines]
    form = _form(entries)
    speakers = {entry.name for entry in entries if entry and not entry.doubtful}
    stamps: dict[int, str] = {}
    said: dict[int, tuple[_Entry, list[str]]] = {}
    current: list[str] = []
    for number, (line, entry, fenced) in enumerate(zip(lines, entries, _fenced(lines), strict=True), 1):
        if day := _DAY.match(line):
            stamps[number], current = day["day"], []
        elif entry and entry.form == form and not (fenced and form == "named"):
            current = [entry.text]
            if entry.name and entry.name in speakers:
                said[number] = entry, current
                stamps |= {number: entry.stamp} if entry.stamp else {}
        elif form != "named" and _SYSTEM.match(line):
            current = []
            if entry and entry.name and entry.name in speakers:
                said[number] = entry, [entry.text]
        else:
            current.append(line)
    if not said or sum(map(bool, lines)) > _MOST_LINES_A_MESSAGE * (len(said) + 1):
        raise UserError("it does not read as chat. Write each message as `name: text` or `<name> text`.")
    times = read_stamps(stamps, "line", _day_in(name))
    rooms: dict[str, list[Message]] = {}
    room = next((entry.room for entry, _ in said.values() if entry.room), name.removeprefix("#"))
    time = None
    for position, (number, (entry, parts)) in enumerate(said.items()):
        text, room, time = "\n".join(parts).strip(), entry.room or room, times.get(number, time)
        if len(text) > MAX_MESSAGE_CHARS:
            raise UserError(f"line {number}: the message is longer than {MAX_MESSAGE_CHARS:,} characters.")
        author = Person(entry.name, entry.name, is_bot=entry.is_notice)
        rooms.setdefault(room, []).append(Message(str(position), room, author, text, time))
    return [Export(Room(room, room), mark_bots(messages)) for room, messages in rooms.items()]


def _entry(line: str) -> _Entry | None:
    head = _STAMP.match(line)
    if not head:
        return _irc(line, "angled") or _named(line)
    body = line[head.end() :]
    entry = _irc(body, "stamped") or _named(body)
    if not entry and (tabbed := _TABBED.match(body)):
        entry = _Entry("stamped", tabbed["name"], body[tabbed.end() :])
    if not entry and not _is_event(body):
        return None
    entry = entry or _Entry("stamped")
    entry.form, entry.room = "stamped", (head["room"] or "").removeprefix("#")
    entry.stamp = " ".join(filter(None, (head["date"], head["clock"]))) if head["clock"] else ""
    return entry


def _is_event(body: str) -> bool:
    return bool(re.search(r"\b(?:joined|left|quit|entered|added|removed|created|changed|encrypted)\b", body))


def _irc(body: str, form: Form) -> _Entry | None:
    if _COMING_AND_GOING.match(body):
        return _Entry(form)
    if found := _ACTION.match(body):
        return _Entry(form, found["name"], body[found.end() :], doubtful=found["sign"] == "===")
    if _SYSTEM.match(body):
        return _Entry(form)
    if found := _ANGLED.match(body) or _NOTICE.match(body):
        return _Entry(form, found["name"].strip(), body[found.end() :], is_notice=found.re is _NOTICE)
    return None


def _named(body: str) -> _Entry | None:
    found = _NAMED.match(body)
    if not found or len(found["name"].split()) > _MOST_NAME_WORDS or found["name"].isdigit():
        return None
    name = re.sub(r"^\[(.+)\]$", r"\1", found["name"].strip())
    return _Entry("named", name, body[found.end() :].strip(), found["stamp"] or "")


def _form(entries: Sequence[_Entry | None]) -> Form | None:
    """Lines in any other form continue a message. The first has the say, unless it is only a title."""
    forms = [entry.form for entry in entries if entry and entry.name and not entry.doubtful]
    if not forms:
        return None
    counts = Counter(forms)
    commonest, most = counts.most_common(1)[0]
    return commonest if most > 3 * counts[forms[0]] or (forms[0] == "named" and most > 1) else forms[0]


def _fenced(lines: Sequence[str]) -> list[bool]:
    """Whether each line begins inside a closed block of code."""
    inside, opened = [False] * len(lines), None
    for at, line in enumerate(lines):
        if line.count("```") % 2 and opened is None:
            opened = at
        elif line.count("```") % 2 and opened is not None:
            inside[opened + 1 : at + 1], opened = [True] * (at - opened), None
    return inside


def _day_in(name: str) -> datetime | None:
    with suppress(ValueError):
        if found := _DATE_IN_NAME.search(name):
            return datetime.fromisoformat(found[0]).astimezone()
    return None
