import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import MAX_MESSAGE_CHARS, Person
from summbot.platforms.slack.markup import escape, mentions, plain
from summbot.platforms.slack.translate import people_in, to_message, to_person

PEOPLE = {"U1": Person("U1", "Ana"), "W2": Person("W2", "Ben")}
seeded = settings(derandomize=True, deadline=None)


def message(**fields):
    return to_message({"type": "message", "ts": "1700000000.000100", **fields}, "C1", PEOPLE, {})


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<@U1> <@W2|old> <@U9|gone> <@U8>", "@Ana @Ben @gone @U8"),
        ("<#C1> <#C1|> <#C2|other> <#C3>", "#release #release #other #C3"),
        ("<!here> <!channel|channel> <!subteam^S1|@ops> <!subteam^S2>", "@here @channel @ops @group"),
        ("due <!date^1392734382^{date_short} at {time}|Feb 18, 2014>", "due Feb 18, 2014"),
        ("got <nil> for <b>List<String></b>", "got <nil> for <b>List<String></b>"),
        ("<https://a.org/x_y_z?a=1&amp;b=*2*>", "https://a.org/x_y_z?a=1&b=*2*"),
        ("<https://a.org|the docs> <https://b.org|>", "the docs (https://a.org) https://b.org"),
        ("<http://a.org|a.org> <mailto:a@b.org|a@b.org>", "a.org a@b.org"),
        ("&lt;@U1&gt; &amp;lt; &quot;", "<@U1> &lt; &quot;"),
        ("*bold* _it_ *_both_* _*both*_ *<@U1>*", "bold it both both @Ana"),
        ("snake_case_name __init__ 2 * 3 * 4 a*b*c", "snake_case_name __init__ 2 * 3 * 4 a*b*c"),
        ("~Tuesday~ Thursday", "~Tuesday~ Thursday"),
        ("`*a* :tada: &lt;b&gt;` ```_x_\n<http://a.org|a.org>```", "`*a* :tada: <b>` ```_x_\na.org```"),
        (":tada::+1::skin-tone-3: :flag-de: :man-shrugging: _:white_check_mark:_", "🎉👍🏼 🇩🇪 🤷‍♂️ ✅"),
        (":our_logo: at 10:30:45, ratio 1:100:2", ":our_logo: at 10:30:45, ratio 1:100:2"),
    ],
)
def test_markup(markup, text):
    assert plain(markup, PEOPLE, {"C1": "release"}) == text


_pieces = [*"<>|@#!^&;*_~`: \nU1a", "&amp;", "&lt;", "```", "<@U1>", ":tada:", "<!here>", "http://a.b", "語"]
_soup = st.lists(st.sampled_from(_pieces), max_size=30).map("".join)


@seeded
@given(_soup)
def test_markup_never_loses_a_word(markup):
    assert plain(f"{markup} > keep < {markup}", PEOPLE, {}).count("keep") == 1


@seeded
@given(_soup.map(lambda text: text.translate(dict.fromkeys(map(ord, "*_:")))))
def test_escaped_text_comes_back_as_typed_and_mentions_nobody(text):
    assert plain(escape(text), PEOPLE, {}) == text
    assert mentions(escape(text)) == ()


@seeded
@given(_soup | st.text())
def test_a_name_is_never_read_as_markup(name):
    assert plain("*hi <@U1>*", {"U1": Person("U1", name)}, {}) == f"hi @{name}"


@pytest.mark.parametrize("unit", ["*a ", "_a ", "<a", "<a|", "`", "```a\n", ":a", "<@U1|", " *", "&"])
def test_the_longest_message_of_unclosed_markup_is_read(unit):
    assert 0 < len(message(user="U1", text=unit * MAX_MESSAGE_CHARS).text) <= MAX_MESSAGE_CHARS


def _rich(*elements):
    return [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"subtype": "me_message", "text": "waves"}, "waves"),
        ({"subtype": "file_share", "text": "", "files": [{"title": "Q3 <plan>"}]}, "[file: Q3 <plan>]"),
        ({"subtype": "file_share", "files": [{"file_access": "check_file_info"}]}, "[file]"),
        ({"text": "<@U1> uploaded", "file": {"initial_comment": {"comment": "look"}}}, "look"),
        ({"text": "", "attachments": [{"text": "Disk at 97%", "fallback": "alert"}]}, "Disk at 97%"),
        ({"text": "Alert", "attachments": [{"fields": [{"title": "Free", "value": 0}]}]}, "Alert\nFree: 0"),
        ({"attachments": [{"fallback": "Deploy failed"}]}, "Deploy failed"),
        ({"text": "see", "attachments": [{"is_msg_unfurl": True, "text": "someone's secret"}]}, "see"),
        ({"attachments": [{"from_url": "https://a.org/p1", "text": "someone's secret"}]}, "https://a.org/p1"),
        ({"text": "typed", "blocks": _rich({"type": "text", "text": "typed"})}, "typed"),
        ({"blocks": _rich({"type": "user", "user_id": "W2"}, {"type": "text", "text": " a<b"})}, "@Ben a<b"),
        (
            {
                "text": "New alert",
                "blocks": [
                    {"type": "header", "text": {"type": "plain_text", "text": "db-2"}},
                    {"type": "section", "fields": [{"type": "mrkdwn", "text": "*Disk* 97%"}]},
                    {"type": "actions", "elements": [{"type": "button", "text": {"text": "Ack"}}]},
                ],
            },
            "db-2\nDisk 97%",
        ),
        ({"text": "half \ud83d a pair"}, "half ? a pair"),
    ],
)
def test_what_a_message_says(fields, text):
    assert message(user="U1", **fields).text == text


@pytest.mark.parametrize(
    "subtype", ["channel_join", "channel_topic", "ekm_access_denied", "huddle_thread", "tombstone", "novel"]
)
def test_notices_are_not_talk(subtype):
    assert message(user="U1", subtype=subtype, text="something happened") is None


@pytest.mark.parametrize(
    ("fields", "author"),
    [
        ({"subtype": "bot_message", "bot_id": "B1", "username": "ci"}, Person("B1", "ci", is_bot=True)),
        ({"user": "U7", "bot_id": "B1", "bot_profile": {"name": "Jira"}}, Person("U7", "Jira", is_bot=True)),
        ({"user": "U1", "bot_id": "B1"}, PEOPLE["U1"]),
        ({"user": "U7", "user_profile": {"real_name": "Eve"}}, Person("U7", "Eve")),
        ({"subtype": "file_comment", "comment": {"user": "W2"}}, PEOPLE["W2"]),
    ],
)
def test_who_said_it(fields, author):
    assert message(text="hello", **fields).author == author


def test_threads_mentions_and_slackbot():
    assert message(user="U1", text="root", thread_ts="1700000000.000100").thread is None
    assert (
        message(user="U1", text="both", subtype="thread_broadcast", thread_ts="1.000000").thread == "1.000000"
    )
    assert message(user="U1", text="<@W2> <!here> <@W2> <@U9>").mentions == ("W2", "U9")
    assert people_in({"user": "U1", "attachments": [{"text": "<@W2>"}]}) == {"U1", "W2"}
    assert to_person({"id": "USLACKBOT", "name": "slackbot", "is_bot": False}).is_bot
