"""A page as Block Kit. Rich text is the one kind of block in which nothing is parsed."""

from urllib.parse import quote, urlencode

from summbot.cards import Page, Ref, Section, Span
from summbot.chat import Button
from summbot.platforms.slack.markup import escape
from summbot.platforms.slack.translate import Json

MAX_BLOCKS = 50
MAX_CHARS = 12_000  # Slack publishes no total for rich text. This is its total for Markdown blocks.
MAX_HEADLINE_CHARS = 500  # Under Slack's 4,000 even when every character needs escaping.

LABELS: dict[Button, str] = {
    "caught_up": "Caught up",
    "mute": "Mute room",
    "useful": "👍",
    "not_useful": "👎",
    "more": "Show more",
}
_STYLES = {"strong": {"bold": True}, "muted": {"italic": True}}
_LONGEST_WORKSPACE = f"https://{'w' * 21}.enterprise.slack.com/"


def permalink(workspace: str, ref: Ref) -> str:
    path = f"archives/{quote(ref.room, safe='')}/p{quote(ref.message.replace('.', ''), safe='')}"
    query = "?" + urlencode({"thread_ts": ref.thread, "cid": ref.room}) if ref.thread else ""
    return f"{workspace.rstrip('/')}/{path}{query}"


def fits(page: Page) -> bool:
    blocks = to_blocks(page, _LONGEST_WORKSPACE)
    runs = [
        run for block in blocks if block["type"] == "rich_text" for run in block["elements"][0]["elements"]
    ]
    utf16_units = sum(
        len((run["text"] + run.get("url", "")).encode("utf-16-le", "replace")) // 2 for run in runs
    )
    return len(blocks) <= MAX_BLOCKS and utf16_units <= MAX_CHARS


def to_arguments(page: Page, workspace: str, handle: str | None = None) -> Json:
    """What `chat.postMessage`, `chat.postEphemeral` and `chat.update` have in common."""
    return {
        "text": escape(page.headline[:MAX_HEADLINE_CHARS]),
        "blocks": to_blocks(page, workspace, handle),
        "parse": "none",
        "link_names": False,
    }


def to_blocks(page: Page, workspace: str, handle: str | None = None) -> list[Json]:
    """The buttons carry `handle`, for cards that a press does not otherwise identify."""
    sections = [runs for section in page.sections if (runs := _runs(section, workspace))]
    blocks: list[Json] = [
        {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": runs}]}
        for runs in sections or [[_run(Span(page.headline or " "), workspace)]]
    ]
    if page.buttons:
        buttons = [_button(button, handle) for button in dict.fromkeys(page.buttons)]
        blocks.append({"type": "actions", "elements": buttons})
    return blocks


def _runs(section: Section, workspace: str) -> list[Json]:
    runs: list[Json] = []
    for line in section.lines:
        if runs:
            runs.append({"type": "text", "text": "\n"})
        runs += [_run(span, workspace) for span in line if span.text]  # Slack rejects empty text.
    return runs


def _run(span: Span, workspace: str) -> Json:
    run: Json = {"type": "text", "text": span.text}
    if span.link:
        run |= {"type": "link", "url": permalink(workspace, span.link)}
    if span.style in _STYLES:
        run["style"] = _STYLES[span.style]
    return run


def _button(button: Button, handle: str | None) -> Json:
    element = {"type": "button", "action_id": button, "text": {"type": "plain_text", "text": LABELS[button]}}
    return {**element, "value": handle} if handle else element
