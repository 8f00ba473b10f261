from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import UserError
from summbot.platforms.files.logs import read_log
from summbot.platforms.files.stamps import is_dated

seeded = settings(derandomize=True, deadline=None, database=None)
MORNING = datetime(2026, 3, 2, 9, 14, tzinfo=UTC)
DATED = [
    "[2026-03-02 09:14:00] <{}> {}",
    "2026-03-02T09:14:00Z <@{}> {}",
    "2026-03-02 09:14:00\t+{}\t{}",
    "release 2026-03-02 [09:14:00] <{}>\t {}  ",
    "1772442840 <{}> {}",
    "02.03.26, 09:14 - {}: {}",
    "[Mar 2, 2026, 9:14:00\u202fAM] {}: {}",
    "{} (2026-03-02 09:14): {}",
]
UNDATED = ["[09:14] <{}> {}", "09:14 < {}> {}", "(09:14:00 AM) {}: {}", "Mar 02 09:14:00 <{}>\t{}"]
UNTIMED = ["{}: {}", "<{}> {}", "**{}:** {}", "[{}]: {}", "  {}: {}", "{}：{}", "{}:\xa0{}"]


def said(messages):
    return [(each.author.name, each.text) for each in messages]


@pytest.mark.parametrize("form", DATED + UNDATED + UNTIMED)
def test_forms_of_a_line(read, form):
    talk = [("kim", "ben: ship at 10:30?"), ("|ben|", "see <https://example.org>")]
    messages = read("\n".join(form.format(*each) for each in talk))
    assert said(messages) == talk
    assert [each.id for each in messages] == ["0", "1"]
    if form in DATED:
        assert messages[0].time == MORNING
    elif form in UNDATED:
        assert (f"{messages[0].time:%H:%M}", is_dated(messages[0].time)) == ("09:14", False)
    else:
        assert messages[0].time is None


@pytest.mark.parametrize(
    "event",
    [
        "=== lee [~lee@example.org]  has joined #release",
        "=== kim is now known as kim_",
        "=== mode/#release [+o kim]  by lee",
        "release 2026-03-02 === lee is now known as lee_",
        "[09:15] *** Quits: lee (lee@example.org) (Ping timeout)",
        "[09:15] * lee (lee@example.org) has left #release",
        "[09:15] * Joins: lee (lee@example.org)",
        "09:15 -!- lee [lee@example.org] has quit [Bye: all]",
        "2026-03-02 09:15:00\t<--\tlee (lee@example.org) has quit",
        "(09:15:00) lee left the room.",
        "--- Log closed Mon Mar 02 09:15:00 2026",
    ],
)
def test_comings_and_goings_are_dropped_and_take_no_number(read, event):
    messages = read(f"[09:14] <kim> one\n{event}\n[09:16] <ben> two")
    assert [(each.id, each.text) for each in messages] == [("0", "one"), ("1", "two")]


def test_actions_notices_and_colours(read):
    messages = read(
        "[09:14] <\x0304kim\x0f> \x02ship\x02 \x0303,01it\x03\n[09:14]  * ben has left the cake out\n"
        "=== kim sighs\n[09:15] -eval- 42"
    )
    assert said(messages) == [
        ("kim", "ship it"),
        ("ben", "has left the cake out"),
        ("kim", "sighs"),
        ("eval", "42"),
    ]
    assert [each.author.is_bot for each in messages] == [False, False, False, True]


def test_lines_that_continue_a_message(read):
    more = "\n* first\nhttps://example.org\n  host: db\nAnd this is the other thing: no\n```\nport: 5432\n```"
    assert said(read(f"Stand-up notes\n\nKim Lee: two things{more}\n\nBen:\nfine")) == [
        ("Kim Lee", "two things" + more),
        ("Ben", "fine"),
    ]
    assert said(read("[09:14] kim: it says\nError: no disk\nHint: buy one")) == [
        ("kim", "it says\nError: no disk\nHint: buy one")
    ]


def test_a_title_with_a_colon_is_not_a_speaker_in_a_stamped_log(read):
    assert said(read("Channel: release\n[09:14] <kim> a\n[09:15] <ben> b")) == [("kim", "a"), ("ben", "b")]


@pytest.mark.parametrize(
    "stamps",
    [("23:59", "00:01"), ("12:59", "01:01"), ("11:59 PM", "12:01 AM"), ("Dec 31 23:59", "Jan 01 00:01")],
)
def test_the_clock_runs_on(read, stamps):
    first, second = read("".join(f"[{stamp}] <kim> hi\n" for stamp in stamps))
    assert second.time - first.time == timedelta(minutes=2)


def test_the_day_comes_from_the_log_or_from_its_name(read):
    log = "--- Log opened Fri Feb 27 08:00:00 2026\n08:01 <kim> a\n"
    log += "--- Day changed Mon Mar 02 2026\n09:14 <kim> b"
    assert [each.time for each in read(log)] == [datetime(2026, 2, 27, 8, 1, tzinfo=UTC), MORNING]
    assert read("[09:14] <kim> a", "release_20260302.log")[0].time == MORNING


def test_bots_by_name_and_by_templates(read):
    names = ["FloodBot1", "ci-bot", "dependabot[bot]", "ubottu", "Talbot", "Abbot", "bottle"]
    log = [f"{name}: hello" for name in names]
    for number in range(10):
        log += [
            f"builder: Build #{number} passed on main",
            f"kim: {'abcdefghij'[number]}s went up by {number}",
        ]
    assert {each.author.name for each in read("\n".join(log)) if each.author.is_bot} == {
        *names[:4],
        "builder",
    }


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("Just some prose.\nMore of it.", "does not read as chat"),
        ("Note: a book\n" + "of many lines\n" * 200, "does not read as chat"),
        ("[09:14] <kim> a\n[25:61] <kim> b", "line 2: '25:61' is not a time"),
        ("kim: " + "x" * 70_000, "line 1: the message is longer"),
    ],
    ids=range(4),
)
def test_what_cannot_be_read_is_named(read, log, cause):
    with pytest.raises(UserError, match=cause):
        read(log)


nicks = st.from_regex(r"[a-zA-Z][a-zA-Z0-9_|^-]{0,15}", fullmatch=True)
texts = st.text(
    st.characters(categories=["L", "N", "P", "S"], include_characters=" ", exclude_characters="`")
)


@seeded
@given(
    st.lists(st.tuples(nicks, texts), min_size=1),
    st.sampled_from([*DATED[:4], *UNDATED, "{}: {}", "<{}> {}"]),
)
def test_no_text_is_lost_or_given_to_another_speaker(talk, form):
    talk = [(nick, text.strip() or "ok") for nick, text in talk]
    [export] = read_log([form.format(*each) for each in talk], "room")
    assert said(export.messages) == talk


@seeded
@given(st.lists(st.integers(0, 20 * 60), min_size=14, max_size=30))
def test_pauses_survive_a_log_with_no_dates(pauses):
    times = [MORNING.replace(hour=23) + timedelta(minutes=sum(pauses[:at])) for at in range(len(pauses) + 1)]
    [export] = read_log([f"[{time:%H:%M}] <kim> hi" for time in times], "room")
    assert [b.time - a.time for a, b in pairwise(export.messages)] == [timedelta(minutes=m) for m in pauses]


pieces = [
    "[09:14]",
    "99:99",
    "2026-03-02",
    "1/2/26",
    " ",
    "\t",
    "<kim>",
    "kim:",
    "*",
    "===",
    "-a-",
    "```",
    "\x03",
    "x",
]


@seeded
@given(st.lists(st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=7).map("".join)))
def test_any_lines_are_numbered_from_zero_or_refused(lines):
    with suppress(UserError):
        messages = [each for export in read_log(lines, "room") for each in export.messages]
        assert sorted(int(each.id) for each in messages) == list(range(len(messages)))
        assert all(each.author.name for each in messages)
