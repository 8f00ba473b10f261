import random
import re
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import Deleted, Edited, Message, Note, Person, Room
from summbot.store import Store
from summbot.store.notes import View
from summbot.store.search import ENOUGH

ROOM = Room("r", "ops")
START = datetime(2026, 3, 2, tzinfo=UTC)


def at(second):
    return START + timedelta(seconds=second)


def message(number, text, author="ben"):
    return Message(f"m{number}", "r", Person(author, author.title()), text, at(number))


def apply(store, *events, room=ROOM):
    with store.db.transaction():
        for event in events:
            if isinstance(event, Message):
                store.history.post(room, event, event.time)
            elif isinstance(event, Edited):
                store.history.edit(room, event)
            else:
                store.history.delete(room, event, START)


EVENTS = [
    message(1, "first"),
    Edited("r", "m1", "ben", "second", at(10), revision="e1"),
    Edited("r", "m1", "ben", "withdrawn", at(11), revision="e2"),
    Edited("r", "m1", "cy", "forged", at(12), revision="e3"),
    Deleted("r", "e2"),
    message(2, "doomed"),
    Edited("r", "m2", "ben", "doomed anyway", at(13), revision="e4"),
    Deleted("r", "m2"),
    replace(message(3, ""), unreadable=True),
    message(3, "decrypted"),
    message(4, "old"),
    Edited("r", "m4", "ben", "newer", at(14)),
    Edited("r", "m4", "ben", "newest", at(15)),
    message(5, "original"),
    Edited("r", "m5", "ben", "regretted", at(16), revision="e5"),
    Deleted("r", "e5"),
]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.permutations(EVENTS * 2))
def test_order_and_repetition_do_not_matter(events):
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder), "test")) as store:
        apply(store, *events)
        assert [each.text for each in store.notes.everything("r")] == [
            "second",
            "decrypted",
            "newest",
            "original",
        ]
        store.db.run("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")


def test_a_note_of_text_that_has_since_changed_is_not_kept(store):
    apply(store, first := message(1, "before"), Edited("r", "m1", "ben", "after", at(2)))
    store.notes.save([Note(first, "m1", b"\x01")], "reader")
    assert store.notes.rooms_to_read() == ["r"]


def test_another_model_reads_everything_again(store):
    apply(store, first := message(1, "text"))
    store.notes.save([Note(first, "topic", b"\x01")], "old")
    store.notes.expect_reader("old")
    assert store.notes.rooms_to_read() == []
    store.notes.expect_reader("new")
    assert store.notes.to_read("r", START, 5) == [Note(first, "topic")]


def test_a_long_history_is_narrowed_by_words_meaning_and_author_within_the_view(store):
    def vector(axis):
        return (np.eye(8, dtype=np.int8)[axis] * 127).tobytes()

    closed = replace(ROOM, shares_history=False)
    special = {
        10: "the backups are secret",
        300: "backups run nightly",
        301: "correction: weekly",
        700: "snapshots are kept",
    }
    messages = [
        message(n, special.get(n, "filler"), "dee" if n == 900 else "ben") for n in range(ENOUGH + 200)
    ]
    apply(store, *messages, room=closed)
    notes = [Note(each, f"t{n // 4}", vector(int(n in (10, 700)))) for n, each in enumerate(messages)]
    store.notes.save(notes, "reader")

    def found(query, meaning=b""):
        return {note.message.id for note in store.search.candidates([View("r", at(11))], query, meaning)}

    assert found('the "backup* NEAR(') == {"m300", "m301", "m302", "m303"}
    assert "m700" in found("copies", vector(1))
    assert "m10" not in found("backups", vector(1))
    assert "m900" in found("@Dee")


def test_no_byte_of_an_erased_message_stays_in_a_busy_database(store, tmp_path):
    dice = random.Random(1)
    messages = [message(n, f"zq{n:04}zq " + "word " * int(300 ** dice.random())) for n in range(3000)]
    apply(store, *messages)
    dice.shuffle(messages)
    for each in messages[::7]:
        apply(store, Edited("r", each.id, "ben", each.text + "more " * 40, at(9999), revision=f"e{each.id}"))
    for each in messages[:2500]:
        apply(store, Deleted("r", each.id))
    list(store.eraser.scrub())
    store.compact()
    assert store.db.empty_log(wait=True)
    left = {int(n) for path in tmp_path.glob("*.db*") for n in re.findall(rb"zq(\d{4})zq", path.read_bytes())}
    assert left == {int(each.id[1:]) for each in messages[2500:]}


def test_the_index_survives_any_number_of_scrubs(store):
    apply(store, *(message(n, f"hello word{n}") for n in range(3000)))
    for n in range(1100):
        apply(store, Deleted("r", f"m{n}"))
        list(store.eraser.scrub())
    store.compact()
    assert store.db.rows("SELECT rowid FROM search WHERE search MATCH 'word1100 OR word7'") == [(1101,)]


@pytest.mark.parametrize("arrivals", range(1, 5))
def test_messages_that_arrive_during_a_scrub_do_not_end_it(store, arrivals):
    filler = (message(n, " ".join(f"a{n}x{k}" for k in range(400))) for n in range(1, 300))
    apply(store, message(0, "zzsecret"), *filler)
    list(store.eraser.scrub())
    apply(store, Deleted("r", "m0"))
    steps = store.eraser.scrub()
    next(steps)
    for n in range(arrivals):
        apply(store, message(1000 + n, "hello"))
    list(steps)
    assert not store.db.rows("SELECT 1 FROM search_data WHERE instr(block, CAST('zsecret' AS BLOB))")


def test_a_forgotten_room_stays_forgotten_under_its_new_id(store):
    store.eraser.bar("r", at(5))
    store.rooms.move("r", "new", with_history=True)
    apply(store, message(1, "read again from the server"), room=Room("new", "ops"))
    assert store.notes.everything("new") == []
