import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from summbot.chat import Message, Person, Room, UserError
from summbot.cli.chats import read_rooms
from summbot.store import Store
from summbot.store.people import Preferences
from summbot.training.loop import resumably


def texts(path, most=100, all_rooms=False):
    return {each.text for room in read_rooms(path, most, all_rooms=all_rooms) for each in room.messages}


def test_only_the_public_channels_of_a_slack_export_are_read(tmp_path):
    lists = {"channels": "open", "groups": "closed", "mpims": "group", "dms": "D1"}
    for name, room in lists.items():
        (tmp_path / f"{name}.json").write_text(json.dumps([{"id": room, "name": room}]))
    for room in [*lists.values(), "unlisted"]:
        (tmp_path / room).mkdir()
        day = [{"type": "message", "user": "U1", "text": room, "ts": "1772442000.000100"}]
        (tmp_path / room / "2026-03-02.json").write_text(json.dumps(day))
    assert texts(tmp_path) == {"open"}
    assert texts(tmp_path, all_rooms=True) == {*lists.values(), "unlisted"}


def test_the_history_is_read_without_private_text_or_people_who_turned_the_bot_off(tmp_path):
    now, lobby = datetime(2026, 3, 2, tzinfo=UTC), Room("lobby", "lobby", public=True)
    posts = [
        (replace(lobby, shares_history=False), "kim", "while it hid its history"),
        (lobby, "kim", "open"),
        (lobby, "ben", "turned off"),
        (Room("private", "private"), "kim", "private"),
        (Room("sealed", "sealed", public=True, encrypted=True), "kim", "encrypted"),
    ]
    with closing(Store(tmp_path, "matrix")) as store:
        for room, who, text in posts:
            store.rooms.save(room)
            store.history.post(room, Message(text, room.id, Person(who, who), text, now), now)
        store.people.prefer("ben", Preferences(off=True))
    assert texts(tmp_path) == {"open"}
    assert texts(tmp_path, all_rooms=True) == {text for _, who, text in posts if who == "kim"}


def test_logs_say_nothing_of_their_readers_and_share_the_limit(tmp_path, caplog):
    (tmp_path / "long.log").write_text("".join(f"kim: long {number}\n" for number in range(9)))
    (tmp_path / "short.log").write_text("ben: short\n")
    (tmp_path / "picture.png").write_bytes(b"\0\1")
    with pytest.raises(UserError, match="--all-rooms"):
        texts(tmp_path)
    assert texts(tmp_path, most=3, all_rooms=True) == {"short", "long 7", "long 8"}
    assert "picture.png" in caplog.text


def test_interrupted_work_goes_on_after_a_line_that_was_cut_short(tmp_path):
    done = []

    def squares(stop_at=None):
        def work(batch):
            if stop_at in batch:
                raise KeyboardInterrupt
            done.extend(batch)
            return [number**2 for number in batch]

        return resumably("Squaring", work, range(6), key=str, size=2, folder=tmp_path)

    with pytest.raises(KeyboardInterrupt):
        squares(stop_at=4)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    assert squares() == squares() == [0, 1, 4, 9, 16, 25]
    assert done == [0, 1, 2, 3, 2, 3, 4, 5]
