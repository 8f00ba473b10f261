"""SIGTERM and Ctrl-C end the bot with status 0, whatever it is doing."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

GRACE_SECONDS = 8


def exit_on_signals(stop: Callable[[], object] = sys.exit) -> None:
    """`stop` begins an orderly end. If it takes too long the process ends anyway, which loses nothing."""

    def handle(*_: object) -> None:
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: None)
        deadline = threading.Timer(GRACE_SECONDS, exit_now, [0])
        deadline.daemon = True
        deadline.start()
        stop()

    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, handle)


def exit_now(status: int) -> NoReturn:
    """Python's own exit can abort while a thread is inside a model."""
    sys.stdout.flush()
    os._exit(status)
