"""A limit on the JSON of an export, checked before it is parsed."""

from summbot.chat import UserError

MAX_VALUES = 5_000_000  # "{}," takes 25 times its size once parsed, so bytes alone do not bound memory.


def check_values(data: bytes, name: object, remedy: str) -> None:
    """Counts too many, never too few: each value follows one of these characters."""
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise UserError(f"{name} holds more than {MAX_VALUES:,} JSON values. {remedy}")
