"""The wording of a card, the same on every platform."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from summbot.cards import Card, Length, Line, Page, Role, RoomCard, Section, Span, Style, Topic
from summbot.digest.quotes import one_line

MARKS = {"decision": "Decided", "action": "To do", "question": "Open"}
_STATUSES = {
    "pending": "Quotes for now; summaries follow.",
    "failed": "The model failed on some topics, so those are quoted.",
    "fallback": "The larger model failed on some topics, so those are told without it.",
    "foreign": "Only English is summarised; other languages are quoted.",
}
_SHOWN_PEOPLE = 4


def lay_out(card: Card, zone: tzinfo, length: Length = "normal") -> Page:
    """What needs the reader, in any room, comes first, so that a page that is cut short keeps it."""
    sections: list[Section] = []
    if card.answer:
        lines = [_row(line) for line in card.answer.lines]
        sections.append(
            Section(tuple(lines) or ((Span("I found nothing on that, but may have missed it."),),))
        )
    overview = len(card.rooms) > 1
    headline = _headline(card, zone)
    if card.rooms:
        sections.append(_plain(headline, "strong", "heading"))
    for room in card.rooms:
        label = f"Needs you in {_name(room)}" if overview else "Needs you"
        sections += [Section((_row(line, label),)) for line in room.for_you]
    for room in card.rooms:
        if overview and not room.topics and not room.for_you:
            sections.append(_plain(f"{_name(room)} · {_rest(room)}", "muted", "body"))
        elif overview:
            sections.append(_plain(_coverage(room, zone), "strong", "body"))
        told = {line.source for line in room.for_you}
        for topic in room.topics:
            lines = [_row(line) for line in lines_of(topic, length) if not told >= set(line.sources)]
            if lines:
                sections.append(Section((_title(topic), *lines)))
        if room.other and room.topics and overview:
            sections.append(_plain(f"+ {_rest(room)}", "muted", "body"))
        elif room.other and not overview:
            sections.append(_plain(f"+ {_rest(room)}", "muted", "footer"))
    sections += [_plain(notice, "muted", "footer") for notice in _notices(card)]
    return Page(headline, tuple(sections))


def lines_of(topic: Topic, length: Length) -> tuple[Line, ...]:
    if length == "brief":
        return tuple(line for line in topic.lines if line.mark == "decision")[-1:] or topic.lines[-1:]
    return topic.details if length == "detailed" else topic.lines


def _row(line: Line, label: str | None = None) -> tuple[Span, ...]:
    label = label or (MARKS[line.mark] if line.mark else None)
    return (
        *([Span(one_line(label), "strong"), Span(" · ")] if label else []),
        Span(one_line(line.spoken) + " "),
        *([Span(f"({one_line(line.handled_by)} replied) ", "muted")] if line.handled_by else []),
        Span("↗", link=line.source),
        *(span for source in line.also for span in (Span(" "), Span("↗", link=source))),
    )


def _title(topic: Topic) -> tuple[Span, ...]:
    people = ", ".join(topic.people[:_SHOWN_PEOPLE])
    if len(topic.people) > _SHOWN_PEOPLE:
        people += f" +{len(topic.people) - _SHOWN_PEOPLE}"
    about = f" · {_messages(len(topic.messages))} · {one_line(people)}"
    return Span(one_line(topic.title), "strong"), Span(
        about + " · quoted" * (topic.status == "failed"), "muted"
    )


def _headline(card: Card, zone: tzinfo) -> str:
    if len(card.rooms) == 1:
        return _coverage(card.rooms[0], zone)
    if not card.rooms:
        return "Your answer" if card.answer else "summbot"
    return f"{_messages(sum(room.message_count for room in card.rooms))} in {len(card.rooms)} rooms"


def _coverage(room: RoomCard, zone: tzinfo) -> str:
    covered = f"{_name(room)} · {_messages(room.message_count)}"
    if room.since is None:
        return covered
    since = room.since.astimezone(zone)
    this_week = timedelta(0) <= datetime.now(UTC) - since < timedelta(days=6)
    day = f"{since:%a}" if this_week else f"{since.day} {since:%b %Y}"
    return f"{covered} since {day} {since:%H:%M}"


def _rest(room: RoomCard) -> str:
    talk = len(room.other) - room.unreadable
    parts = [f"{_messages(talk)} of small talk and bot notices"] if talk or not room.unreadable else []
    if room.unreadable:
        parts.append(f"{_messages(room.unreadable)} that I could not decrypt")
    return ", and ".join(parts)


def _notices(card: Card) -> Iterator[str]:
    statuses = {topic.status for room in card.rooms for topic in room.topics}
    yield from (notice for status, notice in _STATUSES.items() if status in statuses)
    yield from card.notices


def _name(room: RoomCard) -> str:
    return "#" + one_line(room.room.name)


def _messages(count: int) -> str:
    return f"{count:,} message" + "s" * (count != 1)


def _plain(text: str, style: Style, role: Role) -> Section:
    return Section(((Span(text, style),),), role)
