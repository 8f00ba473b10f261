from contextlib import closing

import pytest

from summbot.store import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, "test")) as store:
        yield store
