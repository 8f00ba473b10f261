from datetime import UTC, datetime

import pytest

import summbot

TALK = [
    {
        "author": "Kim",
        "text": "The staging database ran out of disk again",
        "time": datetime(2026, 3, 2, tzinfo=UTC),
    },
    {
        "author": "Ben",
        "text": "@Ana can you approve a bigger volume for the staging database?",
        "reply_to": 0,
    },
]


def test_messages_in_and_a_card_out_with_the_default_models():
    card = summbot.summarize(iter(TALK), user="Ana")
    [room] = card.rooms
    assert [topic.messages for topic in room.topics] == [("0", "1")]
    assert [line.source.message for line in room.for_you] == ["1"]
    assert card.notices == ()


def test_no_messages_make_an_empty_card():
    assert summbot.summarize([]) == summbot.Card()


def test_a_malformed_message_is_named():
    with pytest.raises(summbot.UserError, match='message 2 has no "text"'):
        summbot.summarize([*TALK, {"author": "Kim"}])
