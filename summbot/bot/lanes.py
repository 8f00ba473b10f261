"""Threads for the pipeline's blocking calls. One for each kind of work, so a hung model stops no other."""

import asyncio
import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from summbot.config import ModelSettings

T = TypeVar("T")

_QUICK_SECONDS = 20  # Laying out quotes runs no slow model.
_THREADS_A_WORKER = 4  # Enough that background work, on both platforms, leaves half of them free.
_urgent = ContextVar("urgent", default=True)


def someone_waits() -> bool:
    """Whether the job that calls this is urgent."""
    return _urgent.get()


class Lane:
    """Runs a job a thread. Callers wait for their job, so the queue is no longer than they are many."""

    def __init__(self, name: str, timeout: float, threads: int = 1) -> None:
        self._timeout = timeout
        self._jobs: queue.PriorityQueue[tuple[int, int, Callable[[], Any] | None, Future[Any]]]
        self._jobs = queue.PriorityQueue()
        self._order = itertools.count()
        self._busy_since: dict[Future[Any], float] = {}
        # Not an executor's threads: Python would wait for those at exit, even if a job never returns.
        self._threads = [
            threading.Thread(target=self._work, name=f"summbot-{name}", daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    async def run(self, job: Callable[[], T], *, urgent: bool = True) -> T:
        """Raises `TimeoutError` once this job has run too long, or while that of every thread has."""
        if self._patience() <= 0:
            raise TimeoutError
        future: Future[T] = Future()
        self._jobs.put((0 if urgent else 1, next(self._order), job, future))
        result = asyncio.wrap_future(future)
        try:
            while not result.done():
                if (patience := self._patience(future)) <= 0:
                    raise TimeoutError
                await asyncio.wait([result], timeout=patience)
            return result.result()
        finally:
            result.cancel()

    def _patience(self, future: Future[Any] | None = None) -> float:
        busy = self._busy_since.copy()
        since = max(busy.values()) if len(busy) == len(self._threads) else None
        since = busy.get(future, since) if future else since
        return self._timeout if since is None else since + self._timeout - time.monotonic()

    def _work(self) -> None:
        while True:
            rank, _, job, future = self._jobs.get()
            if job is None:
                return
            if future.set_running_or_notify_cancel():
                self._busy_since[future] = time.monotonic()
                _urgent.set(rank == 0)
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
                del self._busy_since[future]

    def stop(self) -> None:
        for _ in self._threads:
            self._jobs.put((-1, next(self._order), None, Future()))

    def join(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(max(0, min(deadline - time.monotonic(), self._patience())))


class Lanes:
    def __init__(self, model: ModelSettings) -> None:
        timeout = model.timeout.total_seconds()
        self.link = Lane("link", timeout)
        self.write = Lane("write", timeout, _THREADS_A_WORKER * model.workers if model.broker else 1)
        self.ask = Lane("ask", timeout)
        self.quote = Lane("quote", _QUICK_SECONDS)

    def close(self, seconds: float = 3) -> None:
        lanes, deadline = (self.link, self.write, self.ask, self.quote), time.monotonic() + seconds
        for lane in lanes:
            lane.stop()
        for lane in lanes:
            lane.join(deadline)
