"""Threads for the pipeline's blocking calls. One for each kind of work, so a hung model stops no other."""

import asyncio
import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_QUICK_SECONDS = 20  # Laying out quotes runs no slow model.


class Lane:
    """Runs one job at a time. Callers wait for their job, so the queue is no longer than they are many."""

    def __init__(self, name: str, timeout: float) -> None:
        self._timeout = timeout
        self._jobs: queue.PriorityQueue[tuple[int, int, Callable[[], Any] | None, Future[Any]]]
        self._jobs = queue.PriorityQueue()
        self._order = itertools.count()
        self._busy_since: float | None = None
        # Not an executor's thread: Python would wait for that at exit, even if its job never returns.
        self._thread = threading.Thread(target=self._work, name=f"summbot-{name}", daemon=True)
        self._thread.start()

    async def run(self, job: Callable[[], T], *, urgent: bool = True) -> T:
        """Raises `TimeoutError` while any job, this or one ahead of it, has run too long."""
        if self._patience() <= 0:
            raise TimeoutError
        future: Future[T] = Future()
        self._jobs.put((0 if urgent else 1, next(self._order), job, future))
        result = asyncio.wrap_future(future)
        try:
            while not result.done():
                if (patience := self._patience()) <= 0:
                    raise TimeoutError
                await asyncio.wait([result], timeout=patience)
            return result.result()
        finally:
            result.cancel()

    def _patience(self) -> float:
        since = self._busy_since
        return self._timeout if since is None else since + self._timeout - time.monotonic()

    def _work(self) -> None:
        while True:
            _, _, job, future = self._jobs.get()
            if job is None:
                return
            if future.set_running_or_notify_cancel():
                self._busy_since = time.monotonic()
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
                self._busy_since = None

    def stop(self) -> None:
        self._jobs.put((-1, next(self._order), None, Future()))

    def join(self, deadline: float) -> None:
        self._thread.join(max(0, min(deadline - time.monotonic(), self._patience())))


class Lanes:
    def __init__(self, timeout: float) -> None:
        self.link = Lane("link", timeout)
        self.write = Lane("write", timeout)
        self.ask = Lane("ask", timeout)
        self.quote = Lane("quote", _QUICK_SECONDS)

    def close(self, seconds: float = 3) -> None:
        lanes, deadline = (self.link, self.write, self.ask, self.quote), time.monotonic() + seconds
        for lane in lanes:
            lane.stop()
        for lane in lanes:
            lane.join(deadline)
