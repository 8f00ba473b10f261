"""`summbot worker`, and the bot's end of it."""

import logging
from importlib.util import find_spec
from pathlib import Path

from summbot.chat import UserError
from summbot.config import ModelSettings, load_settings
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


def run_worker(config: Path | None) -> int:
    settings = load_settings(config).model
    url = _broker_url(settings)
    from summbot.models.remote import work

    model = load_seq2seq(settings.name, threads=settings.threads)
    log.info("Waiting for work for %s.", model.identity)
    return work(model, url, settings.timeout.total_seconds())
