"""The order of rooms, and how much of each is told."""

from dataclasses import replace
from datetime import UTC

import pytest

from summbot.cards import Card, Line, Ref, RoomCard, Topic
from summbot.chat import Room
from summbot.digest.compose import rank_rooms
from summbot.digest.layout import lay_out
from tests.bot.harness import text_of


def line(text, **more):
    return Line(text, "quote", "Ben", Ref("room", text), **more)


def topic(title, size=2, importance=1.0, mark=None):
    lines = (line(f"{title} begins"), line(f"{title} ends", mark=mark))
    return Topic(title, lines, ("Ben",), tuple(map(str, range(size))), importance, details=lines)


def room(name, *topics, other=0, for_you=()):
    return RoomCard(Room(name, name), None, topics, ("id",) * other, for_you)


RELEASE = room("release", topic("Sign-off"), for_you=(line("Ana, we need your sign-off"),))
SOCIAL = room("social", topic("Ramen", 200, 4.0), topic("Tacos", 60), other=40)


def told(*rooms, length="normal"):
    return text_of(lay_out(Card(rooms), UTC, length))


def test_rooms_rank_by_need_then_decision_then_weight():
    handled = room("handled", topic("Keys", importance=2.0), for_you=(line("Ana?", handled_by="Cy"),))
    ranked = (
        RELEASE,
        room("hiring", topic("Offer", mark="decision")),
        SOCIAL,
        handled,
        room("idle", other=9),
    )
    assert rank_rooms(reversed(ranked)) == ranked


def test_beside_a_request_a_room_of_long_talk_takes_one_line():
    *_, social, notice = told(RELEASE, SOCIAL).splitlines()
    assert social == "#social · 300 messages · Ramen ↗ · Tacos ↗ + 40 messages of small talk and bot notices"
    assert "A detailed card tells them" in notice


def test_a_small_topic_is_still_told_in_such_a_room():
    text = told(RELEASE, replace(SOCIAL, topics=(*SOCIAL.topics, topic("Outage"))))
    assert ("Outage ends" in text, "Ramen ends" in text) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        told(RELEASE, SOCIAL, length="detailed"),
        told(replace(RELEASE, for_you=()), SOCIAL),
        told(RELEASE, room("social", topic("Ramen", 200, mark="decision"))),
        told(replace(SOCIAL, for_you=RELEASE.for_you)),
    ],
    ids=["detailed", "no request", "a decision", "its own request"],
)
def test_otherwise_long_talk_is_told(text):
    assert "Ramen ends" in text
    assert "only named" not in text
