"""What `summbot doctor` says of the broker and the workers."""

import pytest

from summbot.chat import UserError
from summbot.cli.worker import check_broker, check_workers
from summbot.config import ModelSettings


def test_a_wrong_password_is_told_from_a_broker_that_is_down(server, model):
    assert check_broker(model) == "it answers"
    with pytest.raises(UserError, match="refused the password"):
        check_broker(ModelSettings(broker=f"redis://:hush@127.0.0.1:{server.port}/0"))
    server.stop()
    with pytest.raises(UserError, match=r"Start it, or correct model\.broker"):
        check_broker(model)


def test_a_worker_must_answer_for_the_bots_model(server, model, local, start_workers):
    with pytest.raises(UserError, match=f"Start more, each with the model {local.identity}"):
        check_workers(ModelSettings(name=model.name, broker=server.url, timeout="1s"))
    start_workers(1)
    assert local.identity in check_workers(model)
