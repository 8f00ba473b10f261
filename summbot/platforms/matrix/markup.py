"""A message's HTML as plain text."""

from collections.abc import Mapping
from html import unescape
from html.parser import HTMLParser
from urllib.parse import unquote

PERMALINK = "https://matrix.to/#/"
BLOCKS = frozenset(["p", "div", "br", "hr", "li", "tr", "summary", "h1", "h2", "h3", "h4", "h5", "h6"])
MAX_DEPTH = 100  # The specification's limit. Deeper tags are ignored, and their text kept.


def plain(html: str, names: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text, and the ids of the people that it links to."""
    reader = _Reader(names)
    reader.feed(html)
    # Not `close`, which before Python 3.11.14 takes 20 seconds over a message of unfinished tags.
    reader.handle_data(unescape(reader.rawdata))
    while reader.open:
        reader.finish()
    lines = (line.rstrip() for line in "".join(reader.parts).splitlines())
    return "\n".join(line for line in lines if line), reader.people


class _Reader(HTMLParser):
    def __init__(self, names: Mapping[str, str]) -> None:
        super().__init__()
        self.names = names
        self.parts: list[str] = []
        self.people: list[str] = []
        self.open: list[tuple[str, dict[str, str | None], int]] = []  # With where its text starts in `parts`.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "img":
            self.parts.append(dict(attrs).get("alt") or "")
        elif tag in ("br", "hr"):
            self.parts.append("\n")
        elif len(self.open) < MAX_DEPTH:
            self.open.append((tag, dict(attrs), len(self.parts)))

    def handle_endtag(self, tag: str) -> None:
        if any(tag == name for name, _, _ in self.open):
            while self.finish() != tag:
                pass

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def finish(self) -> str:
        tag, attributes, start = self.open.pop()
        self.parts[start:] = [self._wrap(tag, attributes, "".join(self.parts[start:]))]
        return tag

    def _wrap(self, tag: str, attributes: dict[str, str | None], text: str) -> str:
        if "data-mx-spoiler" in attributes:
            return "[spoiler]"
        match tag:
            case "mx-reply":
                self.people.clear()
                return ""
            case "a":
                return self._link(attributes.get("href") or "", text)
            case "pre":
                return f"\n```\n{text}\n```\n"
            case "code" if all(name != "pre" for name, _, _ in self.open):
                return f"`{text}`"
            case "del" | "s" | "strike":
                return f"~~{text}~~"  # Without the marks, what was struck out would read as true.
            case "blockquote":
                return "".join(f"\n> {line}" for line in text.splitlines() if line.strip()) + "\n"
            case "td" | "th":
                return f"{text} "
        return f"\n{text}\n" if tag in BLOCKS else text

    def _link(self, address: str, label: str) -> str:
        if address.startswith(PERMALINK):
            target, _, event = address.removeprefix(PERMALINK).partition("?")[0].partition("/")
            target = unquote(target)
            if target.startswith("@"):
                self.people.append(target)
                return "@" + (self.names.get(target) or label).removeprefix("@")
            if target.startswith(("#", "!")) and not event:
                return "#" + label.removeprefix("#")
        if not address.startswith(("https://", "http://")) or label.strip() in address:
            return label or address
        return f"{label} ({address})"
