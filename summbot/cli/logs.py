"""Logs, on standard error and free of chat text."""

import json
import logging
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text)


def _is_ours(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == "summbot"


def _text(record: logging.LogRecord) -> str:
    """A library's message, or any exception's, may quote an event or a token. Only its place is kept."""
    place = f"{record.name} reported a problem at {record.module}:{record.lineno}"
    text = record.getMessage() if _is_ours(record) else place
    if record.exc_info and record.exc_info[0]:
        text += f" ({record.exc_info[0].__name__})"
    return printable(text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.message, record.asctime = _text(record), self.formatTime(record)
        return self.formatMessage(record)


class _JsonFormatter(logging.Formatter):
    """An object a line, with whatever our own code passed as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _text(record),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        return json.dumps(line | extra if _is_ours(record) else line)


def start_logging(*, timed: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter("%(asctime)s %(levelname)s %(message)s" if timed else "summbot: %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("summbot").setLevel(logging.INFO if timed else logging.WARNING)


def choose_log_format(name: str) -> None:
    """Logging begins as text, before the settings are read."""
    if name == "json":
        logging.captureWarnings(True)
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JsonFormatter())
