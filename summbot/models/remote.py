"""Generation by Celery workers, through Redis or Valkey.

A queued Celery message lasts until somebody takes it, so it carries only a job's id. The prompts and
the answer lie beside the queue, as JSON under keys that the server expires.
"""

import json
import logging
import math
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from summbot.models.seq2seq import LocalWriter
from summbot.models.vocabulary import Vocabulary

log = logging.getLogger(__name__)

PAUSE_SECONDS = 3  # After a failure, calls fail at once for this long.
_SOCKET_SECONDS = 5
_TASK = "summbot.generate"
_URGENT, _BACKGROUND = 0, 9  # On Redis the lower number goes first.


class WorkersUnavailable(Exception):
    """No answer came. The text holds no prompt and no password."""


class Broker:
    """Each model has a queue of its own, so no worker ever answers for another."""

    def __init__(self, url: str, identity: str, timeout: float) -> None:
        self.timeout = math.ceil(timeout)
        sockets = {"socket_timeout": _SOCKET_SECONDS, "socket_connect_timeout": _SOCKET_SECONDS}
        self.redis = Redis.from_url(url, retry=Retry(NoBackoff(), 1), **sockets)
        self.celery = Celery("summbot", set_as_current=False)
        self.celery.conf.update(
            broker_read_url=url,  # CELERY_BROKER_URL would override `broker_url`.
            broker_write_url=url,
            broker_use_ssl=url.startswith("rediss:")
            and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
            broker_connection_max_retries=None,
            broker_transport_options=sockets
            | {
                "global_keyprefix": "summbot:",
                "max_retries": 0,
                # A killed worker's job goes to another in good time. A slow one may be done twice.
                "visibility_timeout": timeout / 4,
                "unacked_restore_interval": 1,
                "unacked_restore_throttle": 1,
                "unacked_mutex_expire": _SOCKET_SECONDS,
            },
            accept_content=["json"],
            task_queues={identity: {"queue_arguments": {"x-expires": 2000 * self.timeout}}},
            task_default_queue=identity,
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,  # A job that is fetched early cannot be overtaken.
            worker_enable_remote_control=False,
        )


def _request_key(job: str) -> str:
    return f"summbot:request:{job}"


def _answer_key(job: str) -> str:
    return f"summbot:answer:{job}"


class RemoteWriter(Vocabulary):
    """Stands in for `Seq2Seq`. Any thread may call it; `urgent` says whether a person waits for that one."""

    def __init__(self, folder: Path, url: str, timeout: float, urgent: Callable[[], bool]) -> None:
        super().__init__(folder)
        self._broker = Broker(url, self.identity, timeout)
        self._urgent = urgent
        self._paused_until = {_URGENT: 0.0, _BACKGROUND: 0.0}

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        priority = _URGENT if self._urgent() else _BACKGROUND
        if time.monotonic() < self._paused_until[priority]:
            raise WorkersUnavailable("they failed a moment ago")
        request = {"prompts": list(prompts), "max_tokens": max_tokens, "candidates": candidates}
        try:
            answer = json.loads(self._ask(json.dumps(request), priority))
        except WorkersUnavailable as error:
            self._paused_until[priority] = time.monotonic() + PAUSE_SECONDS
            log.warning("Cannot use the workers: %s", error)
            raise
        if answer is None:
            raise RuntimeError("the worker's model failed")
        return [[(text, score) for text, score in written] for written in answer]

    def _ask(self, request: str, priority: int) -> bytes | str:
        broker, job = self._broker, uuid4().hex
        deadline = time.monotonic() + broker.timeout
        try:
            broker.redis.set(_request_key(job), request, ex=broker.timeout)
            broker.celery.send_task(_TASK, [job], priority=priority, ignore_result=True)
            while time.monotonic() < deadline:
                if popped := broker.redis.blpop([_answer_key(job)], timeout=1):
                    return popped[1]
        except (RedisError, KombuError, OSError) as error:
            raise WorkersUnavailable(f"{type(error).__name__} from the broker. Check model.broker.") from None
        raise WorkersUnavailable(
            f"none answered in {broker.timeout} s. Start more, each with the model {self.identity}."
        )


def work(model: LocalWriter, url: str, timeout: float) -> int:
    """Take one job at a time until signalled, waiting out the broker's absences. Gives the exit status."""
    broker = Broker(url, model.identity, timeout)

    def generate(job: str) -> None:
        with suppress(RedisError):  # The bot has noticed as well, and quotes.
            if request := broker.redis.get(_request_key(job)):  # Or it is done, or nobody waits any longer.
                log.info("Began job %s.", job)
                answer = _answer(model, request)
                with broker.redis.pipeline() as together:
                    together.rpush(_answer_key(job), answer)
                    together.expire(_answer_key(job), broker.timeout)
                    together.delete(_request_key(job))
                    together.execute()

    broker.celery.task(name=_TASK, shared=False)(generate)
    broker.celery.log.already_setup = True  # Keep our own logging, which leaves out libraries' text.
    worker = broker.celery.Worker(
        hostname=f"{uuid4().hex}@summbot",
        pool="solo",  # ONNX Runtime's threads do not survive a fork.
        concurrency=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _answer(model: LocalWriter, request: bytes | str) -> str:
    try:
        return json.dumps(model.generate(**json.loads(request)))
    except Exception as error:
        log.warning("The model failed with %s.", type(error).__name__)  # Its text may be chat.
        return json.dumps(None)
