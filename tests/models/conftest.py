import tempfile
from pathlib import Path

import pytest

from summbot.models.cache import CACHE_VARIABLE


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def convert_here(tmp_path_factory):
    """Convert in this process, which saves importing torch once more."""
    from summbot.models.convert.export import export
    from summbot.models.convert.fetch import fetch

    def convert(source, kind):
        folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
        export(kind, fetch(str(source)), folder)
        return folder

    return convert
