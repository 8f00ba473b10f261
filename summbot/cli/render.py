"""A page for the terminal, or as Markdown. No text from a chat is ever read as markup."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from summbot.cards import Page, Section, Span
from summbot.digest.quotes import one_line

_STYLES = {"plain": "", "strong": "bold", "muted": "dim"}
_WIDEST = 110
_MARKDOWN = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=//|\w+:)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)=])")


def print_page(page: Page, console: Console) -> None:
    """Lines are wrapped for a terminal, and left whole for a pipe."""
    for block in _blocks(page.sections):
        for spans in block:
            line = Text.assemble(*((_words(span), _style(span)) for span in spans))
            indent = 2 * _is_item(spans)
            if console.is_terminal:
                console.print(Padding.indent(line, indent), width=min(console.width, _WIDEST))
            else:
                console.print(Text(" " * indent) + line, soft_wrap=True)
        console.print()


def to_markdown(page: Page) -> str:
    headings = {spans for section in page.sections if section.role == "heading" for spans in section.lines}
    paragraphs = []
    for block in _blocks(page.sections):
        lines = []
        for spans in block:
            if spans in headings:
                lines.append("## " + "".join(_escaped(_words(span)) for span in spans))
            else:
                text = _LIST_MARKER.sub(r"\1\\\2", "".join(map(_marked, spans)).strip())
                lines.append("- " * _is_item(spans) + text)
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _blocks(sections: Sequence[Section]) -> Iterator[list[tuple[Span, ...]]]:
    """Sections, with a run of untitled items such as "Needs you" drawn together."""
    block: list[tuple[Span, ...]] = []
    for section in sections:
        if block and not (_is_item(block[0]) and _is_item(section.lines[0])):
            yield block
            block = []
        block += section.lines
    if block:
        yield block


def _is_item(spans: Sequence[Span]) -> bool:
    return any(span.link for span in spans)


def _words(span: Span) -> str:
    """A file has no address to link to, so a link shows its message's id."""
    return span.text + one_line(span.link.message) if span.link else span.text


def _style(span: Span) -> str:
    return "cyan dim" if span.link else _STYLES[span.style]


def _marked(span: Span) -> str:
    text = _escaped(_words(span))
    return f"**{text}**" if span.style == "strong" and text else text


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)
