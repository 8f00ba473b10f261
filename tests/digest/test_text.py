from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import Message, UserError
from summbot.digest.quotes import quote
from summbot.digest.secrets import HIDDEN, hide_secrets
from summbot.digest.times import parse_time
from summbot.digest.titles import own_title
from summbot.digest.transcript import Transcript
from summbot.digest.words import is_foreign
from tests.digest.room import chat, person

seeded = settings(derandomize=True, deadline=None)
BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 29, 12, 30, tzinfo=BERLIN)  # A Sunday. The clocks went forward at 02:00.


def knows(character):
    return character.isascii() and character not in "<{}`\\~"


def test_a_transcript_is_plain_and_comes_back_whole():
    messages = chat(
        "Mutabah: @x_y pls see https://a.io/b?c, `f()` and Rc<T> 🎉\nx_y: Sam has URL1 in 東京 👍"
    )
    transcript = Transcript(messages, knows)
    assert (
        transcript.text == "Alex: @Chris please see URL1, CODE1 and TERM1\nChris: Sam has TERM2 in TERM3 +1"
    )
    assert (
        transcript.restore("Alex told Chris and Sam: URL1 CODE1 TERM1 TERM2 TERM3")
        == "Mutabah told x_y and Sam: https://a.io/b?c `f()` Rc<T> URL1 東京"
    )
    assert transcript.restore("Alex shared URL7.") is None
    assert (
        Transcript(chat("Kim: db-2 is full"), knows).restore("Sam said DB-2 is full.")
        == "Kim said db-2 is full."
    )


@seeded
@given(st.text(), st.text(min_size=1))
def test_a_transcript_holds_only_what_the_vocabulary_knows(text, name):
    transcript = Transcript([Message("0", "room", person("x" + name), text)], knows)
    assert all(map(knows, transcript.text))
    assert "\n" not in transcript.text
    assert transcript.restore(transcript.text) is not None


def test_a_quote_keeps_the_sentence_that_takes_it_back():
    text = "Hello there, how is it going over there in the other office today? " * 3
    text += "We could migrate billing, search, checkout, inventory and reporting to the Frankfurt cluster "
    text += "during the Saturday maintenance window together with every analytics job that we own. "
    text += "But legal has not approved any of that, so hold off."
    assert quote(text).startswith("… We could migrate")
    assert quote(text).endswith("so hold off.")


@seeded
@given(
    st.lists(st.sampled_from(["one", "two.", "but", "three?", "\n", "x" * 90]), max_size=200).map(" ".join)
)
def test_a_quote_is_a_short_stretch_of_its_text(text):
    quoted = quote(text)
    assert len(quoted) < 410
    assert quoted.strip("… ") in " ".join(text.split())


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("use ", "xoxb-" + "1234567890-abcdefghij", " for now"),
        ("key ", "AKIA" + "ABCDEFGHIJKLMNOP", ""),
        ("postgres://", "app:s3cret", "@db.example.org/main"),
        ("the wifi password is ", "sunflower", ""),
        ("the password for staging is ", "Tr0ub4dor", " if you need it"),
        ("export API_KEY=", "abcdef", " and rerun"),
        ("Authorization: Bearer ", "abcdefghijklmnop1234", ""),
        ("https://example.org/feed?token=", "abc123", "&page=2"),
        ("try ", "aZ3kQ9xL2mV8pR5tW1yB7nC4dF6gH0jK", ""),
    ],
)
def test_a_credential_is_hidden(before, secret, after):
    assert hide_secrets(before + secret + after) == before + HIDDEN + after


@pytest.mark.parametrize(
    "text",
    [
        "the password is expired",
        "the token is valid for 30 days",
        "tests pass on v2.4 now",
        "we pin to 4.1.2 until then",
        "pin it to python3.11",
        "password reset emails are down since 9am",
        "reverted 3f786850e387550fdab836ed7e6dc881de23001b",
        "see AbstractSingletonProxyFactoryBean2",
    ],
)
def test_ordinary_talk_is_not_hidden(text):
    assert hide_secrets(text) == text


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("payments deploy frozen, rollback complete", False),
        ("kubectl rollout restart nginx", False),
        ("Backups now run at 03:00.", False),
        ("La mise en production est reportée à vendredi.", True),
        ("We hebben de release naar vrijdag verplaatst, dat is beter.", True),
        ("リリースは金曜日に延期します", True),
        ("تم تأجيل الإصدار إلى يوم الجمعة", True),
    ],
)
def test_language(text, foreign):
    assert is_foreign([text]) == foreign


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2h", "2026-03-29T10:30+02:00"),
        ("12 Hours ago", "2026-03-28T23:30+01:00"),
        ("yesterday", "2026-03-28T00:00+01:00"),
        ("Monday", "2026-03-23T00:00+01:00"),
        ("last sunday", "2026-03-22T00:00+01:00"),
        ("fri 4pm", "2026-03-27T16:00+01:00"),
        ("17:40", "2026-03-28T17:40+01:00"),
        ("24 dec", "2025-12-24T00:00+01:00"),
        ("25/03/2026", "2026-03-25T00:00+01:00"),
        ("2026-03-02", "2026-03-02T00:00+01:00"),
        ("2026-03-02T09:14:00Z", "2026-03-02T09:14+00:00"),
    ],
)
def test_times(text, expected):
    assert parse_time(text, NOW).isoformat(timespec="minutes") == expected


@pytest.mark.parametrize(
    ("text", "cause"), [("01/02/2026", "day first"), ("soon", "not a time"), ("5", "not a time")]
)
def test_an_unclear_time_is_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_time(text, NOW)


@seeded
@given(st.text("0123456789:-/. hdmaonTZ+", max_size=20))
def test_any_time_is_read_or_refused(text):
    try:
        assert parse_time(text, NOW).utcoffset() is not None
    except UserError as error:
        assert "2026-03-02" in str(error)


@pytest.mark.parametrize("denial", ["hasn't", "has not", "never", "has not been"])
def test_a_title_cut_from_a_message_keeps_its_negation(denial):
    opening = f"the vendor {denial} approved the quarterly security budget request"
    assert not own_title(opening, [opening, "approved budget"]).startswith("Approved")
