import json
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import Active, Command, Deleted, Edited, Posted
from summbot.platforms.matrix.markup import plain
from summbot.platforms.matrix.translate import SPOKEN, translate

NAMES = {"@ana:x": "Ana", "@ben:x": "Ben"}
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def told(content, kind="m.room.message", **more):
    event = {"event_id": "$1", "sender": "@ana:x", "type": kind, "origin_server_ts": 1, "content": content}
    return translate(event | more, "!r", NAMES)


def html(markup):
    return {
        "msgtype": "m.text",
        "body": "fallback",
        "format": "org.matrix.custom.html",
        "formatted_body": markup,
    }


REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$0"}}}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            html('<a href="https://matrix.to/#/%40ben%3Ax">benny</a>: run <code>a &lt; b</code>'),
            "@Ben: run `a < b`",
        ),
        (html("<mx-reply><blockquote>old</blockquote></mx-reply>new") | REPLY, "new"),
        (html("<p>on <del>Monday</del> <b>Friday</b></p><ul><li>a</li><li>b"), "on ~~Monday~~ Friday\na\nb"),
        (html("<pre><code>if x:\n  y\n</code></pre>"), "```\nif x:\n  y\n```"),
        (html("<blockquote><p>ship?</p></blockquote>no"), "> ship?\nno"),
        (html('see <a href="https://example.org/a">this</a>'), "see this (https://example.org/a)"),
        (html("it was <span data-mx-spoiler>the butler</span>"), "it was [spoiler]"),
        (html("<b>" * 10_000 + "deep"), "deep"),
        ({"msgtype": "m.text", "body": "> <@ben:x> old\n> older\n\nnew"} | REPLY, "new"),
        ({"msgtype": "m.text", "body": "> my own quote\nyes"} | REPLY, "> my own quote\nyes"),
        ({"msgtype": "m.emote", "body": "restarts it"}, "Ana restarts it"),
        ({"msgtype": "m.image", "body": "the graph", "filename": "a.png"}, "the graph"),
        ({"msgtype": "m.image", "body": "a.png"}, "[image: a.png]"),
        ({"msgtype": "m.text", "body": "half \ud83d"}, "half ?"),
        ({"msgtype": "m.text", "body": "!summarizer is a word"}, "!summarizer is a word"),
    ],
)
def test_text(content, text):
    assert told(content).message.text == text


@pytest.mark.parametrize(
    ("kind", "key", "label"),
    [
        ("m.poll.start", "m.poll", lambda text: {"m.text": [{"body": text}]}),
        ("org.matrix.msc3381.poll.start",) * 2 + (lambda text: {"org.matrix.msc1767.text": text},),
    ],
)
def test_polls(kind, key, label):
    poll = {"question": label("When?"), "answers": [label("Mon"), label("Tue")]}
    assert told({key: poll}, kind).message.text == "Poll: When? (Mon / Tue)"


def test_links_are_mentions_only_for_clients_that_list_none():
    pill = html('<a href="https://matrix.to/#/@ben:x">Ben</a>')
    assert told(pill).message.mentions == ("@ben:x",)
    assert told(pill | {"m.mentions": {}}).message.mentions == ()


def test_a_redaction_names_its_target_in_either_place():
    assert (
        told({"redacts": "$0"}, "m.room.redaction")
        == told({}, "m.room.redaction", redacts="$0")
        == Deleted("!r", "$0")
    )


WORDS = st.sampled_from(
    [
        *("m.replace", "m.thread", "m.annotation", "m.text", "m.notice", "m.image", "org.matrix.custom.html"),
        *("!summarize 2h", "$0", "@ben:x", "\ud800", "<a href><![x", "> <@a", ""),
    ]
)
JUNK = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner),
    max_leaves=3,
)


def shaped(**fields):
    optional = {
        key.replace("m_", "m.", 1) if key.startswith("m_") else key: value for key, value in fields.items()
    }
    return st.fixed_dictionaries({}, optional={key: value | JUNK for key, value in optional.items()})


BODY = {"msgtype": WORDS, "body": WORDS, "format": WORDS, "formatted_body": WORDS, "filename": WORDS}
CONTENT = shaped(
    **BODY,
    m_mentions=shaped(user_ids=st.lists(JUNK)),
    m_new_content=shaped(**BODY),
    m_poll=shaped(question=shaped(m_text=st.lists(JUNK)), answers=st.lists(JUNK)),
    m_relates_to=shaped(rel_type=WORDS, event_id=WORDS, m_in_reply_to=shaped(event_id=WORDS)),
)


@seeded
@given(CONTENT | JUNK, st.sampled_from([*SPOKEN, "m.room.encrypted", "m.room.redaction"]), st.just(1) | JUNK)
def test_any_shape_gives_storable_text_or_nothing(content, kind, time):
    result = told(content, kind, origin_server_ts=time)
    assert result is None or isinstance(result, Posted | Edited | Deleted | Command | Active)
    if isinstance(result, Posted):
        message = result.message
        assert bool(message.text) != message.unreadable
        fields = [message.text, message.thread or "", message.reply_to or "", *message.mentions]
        assert json.loads(json.dumps(fields, ensure_ascii=False).encode()) == fields


@seeded
@given(st.lists(st.text("ab<>&\"' ;#").map(str.strip).filter(bool), min_size=1), st.data())
def test_styling_changes_no_text(pieces, data):
    tags = [data.draw(st.sampled_from(["b", "em", "span", "u", "unknown"])) for _ in pieces]
    markup = "".join(f"<{tag}>{escape(piece)}</{tag}>" for tag, piece in zip(tags, pieces, strict=True))
    assert plain(markup, {}) == ("".join(pieces), [])


@seeded
@given(
    st.lists(
        st.sampled_from(
            ["<a href='https://matrix.to/#/@ben:x'>", "</a>", "<pre>", "</p>", "<li>", "<![", "<", "&#", "x"]
        )
    )
)
def test_broken_markup_after_a_word_keeps_the_word(pieces):
    assert told(html("word " + "".join(pieces)) | {"body": "word"}).message.text.startswith("word")
