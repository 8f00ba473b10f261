import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import MAX_MESSAGE_CHARS, Message, Person, UserError
from summbot.platforms.files.records import read_json_lines

seeded = settings(derandomize=True, deadline=None, database=None)
MORNING = datetime(2026, 3, 2, 9, 14, tzinfo=UTC)


def lines(*changes):
    return "\n".join(json.dumps({"author": "kim", "text": "ship it"} | change) for change in changes)


def test_every_key_is_read_and_others_are_ignored(read):
    record = {
        "id": "m7",
        "time": "2026-03-02T09:14:00Z",
        "room": "#release",
        "thread": "m2",
        "reply_to": "m5",
    }
    assert read(lines(record | {"likes": [1]})) == [
        Message("m7", "release", Person("kim", "kim"), "ship it", MORNING, "m2", "m5")
    ]


def test_a_missing_id_is_the_number_in_the_whole_file(read):
    messages = read(lines({"room": "a"}, {"room": "b"}) + "\n\n" + lines({"room": "a"}))
    assert [(each.room, each.id) for each in messages] == [("a", "0"), ("a", "2"), ("b", "1")]


def test_keys_in_any_case_and_numbers_as_a_data_frame_writes_them(read):
    first, second = read(
        '{"ID": 7, "Author": 12, "TEXT": 3.50, "replyTo": NaN}\n'
        '{"id": 1467.000100, "author": "a", "text": "", "Reply-To": 7.0}'
    )
    assert (first.id, first.author.name, first.text, first.reply_to) == ("7", "12", "3.50", None)
    assert (second.id, second.reply_to) == ("1467.000100", "7")


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-02 09:14",
        "2026-03-02t09:14:00z",
        "2026-03-02T10:14:00+01:00[Europe/Berlin]",
        "2026/03/02 09:14:00 UTC",
        "2026-03-02 04:14 EST",
        "02.03.2026 09:14",
        "2 March 2026 9:14 am",
        "Mon, 02 Mar 2026 09:14:00 GMT",
        "Mon Mar 02 2026 10:14:00 GMT+0100 (Central European Time)",
        "20260302T091400Z",
        "20260302091400",
        1772442840,
        1772442840.0,
        1772442840000,
        1772442840000000000,
        "1772442840.000000",
    ],
)
def test_spellings_of_a_time(read, time):
    assert read(lines({"time": time}))[0].time == MORNING


def test_a_time_with_no_zone_is_local(read, local_zone):
    local_zone("CET-1")
    assert read(lines({"time": "2026-03-02 10:14"}))[0].time == MORNING


@pytest.mark.parametrize(
    ("first", "later"), [("02/03/2026 09:14", "14/03/2026 09:00"), ("03/02/26 09:14", "03/14/26 09:00")]
)
def test_one_clear_date_settles_the_order_of_day_and_month(read, first, later):
    assert read(lines({"time": first}, {"time": later}))[0].time == MORNING


def test_messages_are_put_in_order_and_one_with_no_time_keeps_its_place(read):
    assert [each.id for each in read(lines({"time": 1772442900}, {}, {"time": 1772442840}))] == [
        "2",
        "0",
        "1",
    ]


def test_a_repeated_line_counts_once_and_rooms_may_share_ids(read):
    assert len(read(lines({"id": 1}, {"id": "1"}, {"id": 1, "room": "other", "text": "no"}))) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (lines({"id": "0", "text": "else"}), "taken by a different message, at line 1"),
        (lines({"time": "02/03/2026"}), "day first or month first"),
        (lines({"time": "soon"}), "not a time"),
        (lines({"time": "2026-03-02 09:14 IST"}), "not a time"),
        (lines({"time": 1e300}), "not a time"),
        (lines({"author": " "}), 'no "author"'),
        (lines({"text": None}), 'no "text"'),
        (lines({"text": ["a"]}), "must be a string"),
        (lines({"text": "x" * (MAX_MESSAGE_CHARS + 1)}), "longer than 65,536"),
        ('{"author": "kim", "text": "cut', "not valid JSON"),
        ("[1]", "not an object"),
        ("[" * 100_000, "nested more than 100"),
        ("1" * 2**21, "longer than 1,048,576"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(read, line, cause):
    with pytest.raises(UserError, match=f"room.txt: line 2.*{cause}"):
        read(lines({}) + "\n" + line)


def test_brackets_in_text_are_not_nesting_and_half_an_emoji_is_replaced(read):
    assert read(lines({"text": "[" * 500 + "\ud83d"}))[0].text == "[" * 500 + "?"


@seeded
@given(st.lists(st.tuples(st.text(min_size=1).filter(str.strip), st.text()), min_size=1), st.booleans())
def test_any_text_comes_back_whole(said, escaped):
    written = [json.dumps({"author": name, "text": text}, ensure_ascii=escaped) for name, text in said]
    [export] = read_json_lines(written, "room")
    assert [(each.author.name, each.text) for each in export.messages] == [
        (name.strip(), text.strip()) for name, text in said
    ]


values = (
    st.none() | st.booleans() | st.floats() | st.integers() | st.text("0123456789:-/. TZ+apm") | st.text()
)


@seeded
@given(st.lists(st.dictionaries(st.sampled_from(["id", "time", "room", "thread", "reply_to"]), values)))
def test_any_values_are_read_in_order_with_distinct_ids_or_refused(changes):
    with suppress(UserError):
        for export in read_json_lines(lines(*changes).split("\n"), "room"):
            times = [each.time for each in export.messages if each.time]
            assert times == sorted(times)
            assert len({each.id for each in export.messages}) == len(export.messages)
