"""Private catch-up cards for Slack and Matrix."""

from collections.abc import Iterable, Mapping

from summbot.cards import Card
from summbot.chat import UserError

__all__ = ["Card", "UserError", "summarize"]


def summarize(
    messages: Iterable[Mapping[str, object]],
    *,
    user: str | None = None,
    query: str | None = None,
    model: str | None = None,
) -> Card:
    """Make a card of chat messages.

    Each message has `author` and `text`, and may have `id`, `time`, `room`, `thread` and `reply_to`.
    `user` fills each room's `for_you`, and `query` the card's `answer`. `model` is a preset, a hub id
    or a folder. The models are loaded on the first call and kept for the next.

    Raises `UserError` for a malformed message, and for a `model` that cannot be loaded. If only the
    default models are missing, the card is made of quotes and its `notices` say so.
    """
    from summbot.cli.library import summarize_records  # Importing summbot loads no model library.

    return summarize_records(messages, user, query, model)
