"""`summbot worker`, and the bot's end of it."""

import logging
from importlib.util import find_spec
from pathlib import Path

from summbot.chat import UserError
from summbot.cli.logs import choose_log_format
from summbot.cli.settings import load_settings
from summbot.config import ModelSettings
from summbot.digest.interfaces import Writer
from summbot.models.seq2seq import load_seq2seq, seq2seq_folder

log = logging.getLogger(__name__)


def _broker_url(settings: ModelSettings) -> str:
    if settings.broker is None:
        raise UserError("A worker needs model.broker, such as redis://127.0.0.1:6379/0. Give it the bot's.")
    if not (find_spec("celery") and find_spec("redis")):
        raise UserError("model.broker needs the workers extra: pip install 'summbot[workers]'.")
    return settings.broker.get_secret_value()


def remote_writer(settings: ModelSettings) -> Writer:
    url = _broker_url(settings)
    from summbot.bot.lanes import someone_waits
    from summbot.models.remote import RemoteWriter

    writer = RemoteWriter(seq2seq_folder(settings.name), url, settings.timeout.total_seconds(), someone_waits)
    log.info("Sending work to the workers that run %s.", writer.identity)
    return writer


def check_broker(settings: ModelSettings) -> str:
    url = _broker_url(settings)
    from redis import AuthenticationError, RedisError

    from summbot.models.remote import Broker

    try:
        with Broker(url, "doctor", settings.timeout.total_seconds()).redis as client:
            client.ping()
    except AuthenticationError:
        raise UserError("The broker refused the password. Correct it in model.broker.") from None
    except RedisError as error:  # Its text may quote the URL.
        raise UserError(
            f"Cannot use the broker ({type(error).__name__}). Start it, or correct model.broker."
        ) from None
    return "it answers"


def check_workers(settings: ModelSettings) -> str:
    writer = remote_writer(settings)
    from summbot.models.remote import WorkersUnavailable

    try:
        writer.generate(["Hello."], max_tokens=1)
    except WorkersUnavailable as error:
        raise UserError(f"Cannot use the workers: {error}") from None
    except RuntimeError:
        raise UserError("A worker's model failed. See its log, and run `summbot doctor` there.") from None
    return f"one answered for {writer.identity}"


def run_worker(config: Path | None) -> int:
    settings = load_settings(config)
    choose_log_format(settings.log_format)
    url = _broker_url(settings.model)
    from summbot.models.remote import work

    model = load_seq2seq(settings.model.name, threads=settings.model.threads, device=settings.model.device)
    log.info("Waiting for work for %s.", model.identity)
    return work(model, url, settings.model.timeout.total_seconds())
