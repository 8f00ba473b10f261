"""Logs, on standard error and free of chat text."""

import logging


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text)


class _Formatter(logging.Formatter):
    """A library's message, or any exception's, may quote an event or a token. Only its place is kept."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] == "summbot"
        text = (
            record.getMessage()
            if ours
            else f"{record.name} reported a problem at {record.module}:{record.lineno}"
        )
        if record.exc_info and record.exc_info[0]:
            text += f" ({record.exc_info[0].__name__})"
        record.message, record.asctime = printable(text), self.formatTime(record)
        return self.formatMessage(record)


def start_logging(*, timed: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter("%(asctime)s %(levelname)s %(message)s" if timed else "summbot: %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("summbot").setLevel(logging.INFO if timed else logging.WARNING)
