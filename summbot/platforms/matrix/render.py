"""A page as the content of a Matrix message: HTML, and the same in plain text."""

import json
from collections.abc import Callable, Sequence
from html import escape
from urllib.parse import quote, urlencode

from summbot.cards import Page, Ref, Section, Span
from summbot.chat import Button
from summbot.platforms.matrix.markup import PERMALINK
from summbot.platforms.matrix.translate import Json

MAX_CONTENT_BYTES = 40_000  # An event holds 64 KiB, and encryption adds a third.
REACTIONS: dict[Button, tuple[str, str]] = {
    "caught_up": ("✅", "caught up"),
    "mute": ("🔕", "mute"),
    "useful": ("👍", "useful"),
    "not_useful": ("👎", "not useful"),
    "more": ("➕", "more"),
}
STYLES = {"plain": "{}", "strong": "<strong>{}</strong>", "muted": "<em>{}</em>"}

Via = Callable[[str], Sequence[str]]  # The servers through which a room can be found.


def button_for(reaction: str) -> Button | None:
    """Clients add a variation selector or a skin tone after the emoji."""
    return next((button for button, (emoji, _) in REACTIONS.items() if reaction.startswith(emoji)), None)


def permalink(ref: Ref, via: Via) -> str:
    query = urlencode([("via", server) for server in via(ref.room)])
    return f"{PERMALINK}{quote(ref.room, safe='!')}/{quote(ref.message, safe='$')}?{query}"


def render(page: Page, via: Via) -> Json:
    sections = [section for section in page.sections if section.lines] or [Section(((Span(page.headline),),))]
    if page.buttons:
        legend = " · ".join(" ".join(REACTIONS[button]) for button in page.buttons)
        sections.append(Section(((Span(f"React with {legend}"),),), "footer"))
    paragraphs, blocks = [], []
    for section in sections:
        paragraphs.append("\n".join("".join(_text(span, via) for span in line) for line in section.lines))
        html = "<br>".join("".join(_html(span, via) for span in line) for line in section.lines)
        blocks.append(f"<h4>{html}</h4>" if section.role == "heading" else f"<p>{html}</p>")
    return {
        "msgtype": "m.text" if page.notify else "m.notice",
        "body": "\n\n".join(paragraphs),
        "format": "org.matrix.custom.html",
        "formatted_body": "".join(blocks),
        "m.mentions": {},  # With this key, names and "@room" in the text ping nobody.
    }


def replacement(event: str, content: Json) -> Json:
    return {
        "msgtype": "m.notice",
        "body": "* The card above was updated.",  # A full copy would halve what fits on a card.
        "m.mentions": {},
        "m.new_content": content,
        "m.relates_to": {"rel_type": "m.replace", "event_id": event},
    }


def fits(content: Json) -> bool:
    return len(json.dumps(content)) <= MAX_CONTENT_BYTES


def _text(span: Span, via: Via) -> str:
    return f"{span.text} {permalink(span.link, via)} " if span.link else span.text


def _html(span: Span, via: Via) -> str:
    html = STYLES[span.style].format(escape(span.text))
    return f'<a href="{escape(permalink(span.link, via))}">{html}</a>' if span.link else html
