"""Hands freed memory back to the system. glibc would keep each thread's peak for good."""

import ctypes
import platform
import threading
import time

_EVERY_SECONDS = 2
_M_ARENA_MAX = -8


def keep_trimming() -> None:
    """Call before any thread starts."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)  # Only the first arena is trimmed in full.

    def work() -> None:
        while True:
            time.sleep(_EVERY_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=work, name="summbot-trim", daemon=True).start()
