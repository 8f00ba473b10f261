from datetime import timedelta

import diskcache
import pytest

from summbot.store.memo import Cache


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the cache unpickled a value",)


def test_a_change_drops_only_its_topic(store):
    memo = store.cache.memo()
    memo.put("a", "long " * 20_000, "room", "one")
    memo.put("b", "kept", "room", "two")
    assert memo.get("a") == "long " * 20_000
    store.changes.record("room", "one")
    store.cache.sweep()
    assert (memo.get("a"), memo.get("b")) == (None, "kept")


def test_work_begun_before_a_deletion_is_refused_after_it(store):
    memo = store.cache.memo()
    store.changes.record("room", "one")
    store.cache.sweep()
    memo.put("a", "stale", "room", "one")
    assert memo.get("a") is None
    store.cache.memo().put("a", "fresh", "room", "one")
    assert memo.get("a") == "fresh"


def test_entries_expire(store, tmp_path):
    memo = Cache(tmp_path / "brief", store.changes, timedelta(0)).memo()
    memo.put("a", "gone", "room", "one")
    assert memo.get("a") is None


def test_pickles_are_neither_written_nor_read(store, tmp_path):
    with diskcache.Cache(tmp_path / "summaries-test") as planted:
        planted["a"] = Trap()
    assert store.cache.memo().get("a") is None
    with pytest.raises(TypeError):
        store.cache.memo().put("a", ["list"], "room", "one")


@pytest.mark.parametrize("while_open", [False, True])
def test_a_corrupt_cache_is_rebuilt(store, tmp_path, while_open):
    store.cache.memo().put("a", "lost", "room", "one")
    (tmp_path / "summaries-test" / "cache.db").write_bytes(b"garbage" * 999)
    memo = (store.cache if while_open else Cache(tmp_path / "summaries-test", store.changes)).memo()
    assert memo.get("a") is None
    memo.put("a", "new", "room", "one")
    assert memo.get("a") == "new"
