from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.cards import Card
from summbot.chat import Message, Note
from summbot.digest.excerpt import Excerpt, Wish, conversations
from summbot.digest.interfaces import Models
from summbot.digest.layout import lay_out
from summbot.digest.pipeline import LINK_WINDOW, Pipeline
from summbot.digest.select import select
from summbot.digest.tags import Tag
from tests.digest.room import START, DictMemo, card, chat, person, shown

OPENING = "Kim: the nightly export does not finish since the upgrade to 4.2"
TRUE = "Sam said the nightly export does not finish since the upgrade."


class Scripted:
    identity = "scripted"
    follows_instructions = True

    def __init__(self, sentence, fails_on="\0"):
        self.sentence, self.fails_on, self.prompts = sentence, fails_on, []

    def knows(self, character):
        return character.isascii()

    def generate(self, prompts, *, max_tokens, candidates=1):
        self.prompts += prompts
        if any(self.fails_on in prompt for prompt in prompts):
            raise RuntimeError(self.fails_on)
        return [[("Nightly export" if "title" in prompt else self.sentence, 0.0)] for prompt in prompts]


class Trusting:
    identity = "trusting"

    def score(self, pairs):
        return np.full((len(pairs), 1), 9, dtype=np.float32)


def writing(writer):
    return Pipeline(Models(writer=writer, verifier=Trusting()))


def test_a_true_sentence_gets_its_real_speaker():
    text = shown(card(writing(Scripted(TRUE)), OPENING))
    assert text == "Nightly export\nKim said the nightly export does not finish since the upgrade."


@pytest.mark.parametrize(
    "sentence",
    [
        TRUE.replace("does not finish", "finishes"),
        TRUE.replace("upgrade", "upgrade to 4.3"),
        TRUE.replace("upgrade", "upgrade to 2.4"),
        TRUE.replace("Sam", "Alex"),
        TRUE.replace("the nightly", "his nightly"),
        TRUE.replace("export", "backup"),
        TRUE.replace("finish", "finish, does not finish"),
        TRUE.removesuffix("."),
        "Sam said the export is nightly.",
    ],
)
def test_a_false_sentence_gives_way_to_the_quote(sentence):
    [topic] = card(writing(Scripted(sentence)), OPENING).topics
    assert [(line.kind, line.text) for line in topic.lines] == [("quote", OPENING.removeprefix("Kim: "))]


def test_nothing_is_trusted_without_a_verifier():
    pipeline = Pipeline(Models(writer=Scripted(TRUE)))
    assert card(pipeline, OPENING).topics[0].lines[0].kind == "quote"


def test_a_failure_spoils_one_topic_and_is_neither_kept_nor_logged(caplog):
    messages = chat(f"{OPENING}\nLee: the parking garage closes early tonight for repairs", seconds=9000)
    memo = DictMemo()
    result = card(writing(Scripted("", fails_on="garage")), messages, memo)
    assert {topic.messages: topic.status for topic in result.topics} == {("0",): "final", ("1",): "failed"}
    assert "garage" not in caplog.text
    assert {topic.status for topic in card(writing(Scripted("")), messages, memo).topics} == {"final"}


def test_a_growing_topic_is_written_once():
    writer, memo = Scripted(TRUE), DictMemo()
    opening = OPENING + " and fills the scratch disk"
    notes = tuple(Note(each, "0") for each in chat(f"{opening}\nLee: pinned the exporter to 4.1 for now"))
    assert writing(writer).summarize([Excerpt(notes[:1])], memo, write=False)[0].status == "pending"
    assert not writer.prompts
    writing(writer).summarize([Excerpt(notes[:1])], memo)
    [grown] = writing(writer).summarize([Excerpt(notes)], memo, write=False)
    assert (grown.status, [line.kind for line in grown.lines]) == ("final", ["summary", "quote"])


def test_the_outcome_is_found_at_the_end_of_a_very_long_topic():
    lines = [
        OPENING,
        *(f"Lee: looking {n}" for n in range(900)),
        "Lee: export fixed, the upgrade broke the nightly cron",
    ]
    notes = tuple(Note(each, "0") for each in chat("\n".join(lines)))
    [topic] = Pipeline().summarize([Excerpt(notes)], DictMemo())
    assert topic.lines[-1].source.message == "901"


def test_a_thread_takes_its_root_out_of_a_guessed_topic():
    first, root, reply = chat(f"{OPENING}\nLee: the export upgrade notes are ready\nKim: where?")
    known = Pipeline().link([first, root], [])
    assert [note.topic for note in known] == ["0", "0"]
    moved = Pipeline().link([replace(reply, thread="1")], known)
    assert [(note.message.id, note.topic) for note in moved] == [("1", "1"), ("2", "1")]


def test_mentions_and_replies_need_the_reader_but_thanks_do_not():
    messages = chat(
        "Ana: is the export fixed?\nKim: yes\nLee: thanks @Ana!\nLee: @Ana\nKim: banana export is done"
    )
    messages[1] = replace(messages[1], reply_to="0")
    assert {line.source.message for line in card(Pipeline(), messages, reader=person("Ana")).for_you} == {
        "1",
        "3",
    }


@pytest.mark.parametrize(
    ("name", "called"), [("Ana Silva", "ana"), ("priya.n", "Priya"), ("p.novak", "novak")]
)
def test_a_request_finds_its_reader_by_a_short_name(name, called):
    script = f"Kim: {called} can you restart the exporter\nLee: {called} was in Lisbon last week"
    assert [line.source.message for line in card(Pipeline(), script, reader=person(name)).for_you] == ["0"]


def test_a_request_that_somebody_took_up_says_so():
    ask, reply = chat("Kim: @Ana can you restart the exporter?\nLee: I restarted the exporter for you")
    assert [line.handled_by for line in card(Pipeline(), [ask], reader=person("Ana")).for_you] == [None]
    result = card(Pipeline(), [ask, replace(reply, reply_to="0")], reader=person("Ana"))
    assert [line.handled_by for line in result.for_you] == ["Lee"]


def test_a_mention_of_a_namesake_is_not_for_the_reader():
    [message] = chat("Kim: @Ben the deploy is waiting for approval")
    assert not card(Pipeline(), [replace(message, mentions=("Ben#2",))], reader=person("Ben")).for_you


def test_a_credential_reaches_neither_the_card_nor_the_model():
    writer = Scripted("")
    result = card(
        writing(writer), "Kim: @Ana the staging database password is hunter2x", reader=person("Ana")
    )
    assert "staging database" in shown(result)
    assert "hunter2x" not in repr(result) + repr(writer.prompts)


texts = st.one_of(
    st.text(max_size=60),
    st.lists(
        st.sampled_from(["deploy", "failed", "ok", "@Ana", "?", "URL1", "`x`", "\n", "\x1b[2J", "東京"])
    ).map(" ".join),
)
parents = st.none() | st.integers(0, 12).map(str)
rooms = st.lists(
    st.tuples(st.sampled_from(["Ana", "Ben", "Ben#2", "cibot", ""]), texts, parents, parents), max_size=14
).map(
    lambda rows: [
        Message(str(at), "room", person(name), text, START, thread, reply_to)
        for at, (name, text, thread, reply_to) in enumerate(rows)
    ]
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(rooms)
def test_every_message_is_counted_once_and_every_span_is_one_plain_line(messages):
    result = card(writing(Scripted("Sam said deploy failed.")), messages, reader=person("Ana"))
    counted = [*result.other, *(each for topic in result.topics for each in topic.messages)]
    assert sorted(counted) == sorted(message.id for message in messages)
    page = lay_out(Card((result,)), START.tzinfo, "detailed")
    spans = [span.text for section in page.sections for line in section.lines for span in line]
    assert not [text for text in spans if "\n" in text or "\x1b" in text]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(rooms)
def test_linking_one_at_a_time_equals_linking_at_once(messages):
    past = [replace(m, thread=m.thread if int(m.thread or 0) < int(m.id) else None) for m in messages]
    notes = {}
    for message in past:
        notes |= {
            note.message.id: note for note in Pipeline().link([message], [*notes.values()][-LINK_WINDOW:])
        }
    assert conversations(notes.values()) == conversations(Pipeline().link(past, []))


def selected(script, outcome):
    notes = [Note(each, "0") for each in chat(script)]
    tags = np.zeros((len(notes), len(Tag)), dtype=np.float32)
    tags[0, Tag.OPENING] = tags[outcome, Tag.OUTCOME] = 1
    return select(notes, tags, 0, words=40)


@pytest.mark.parametrize(
    ("script", "outcome", "expected"),
    [
        ("Lee: shall we roll back to 4.1?\nBen: lunch time for me\nKim: yes, do it", 3, [0, 1, 3]),
        ("Kim: also, where are the logs kept?\nLee: the logs go to the shared audit bucket", 2, [0, 1, 2]),
        ("Lee: I'll rerun the export on the 12th\nKim: thanks\nLee: *the 14th", 1, [0, 1, 3]),
        ("Kim: anyone?\nLee: the export needs a bigger disk", 2, [0, 2]),
    ],
)
def test_a_quote_comes_with_what_it_needs(script, outcome, expected):
    assert selected(f"{OPENING}\n{script}", outcome) == expected


def test_a_bare_link_is_titled_by_its_address():
    [topic] = card(Pipeline(), "Kim: https://www.example.org/2026/why-exports-fail.html?ref=3").topics
    assert topic.title == "Why exports fail"


def test_no_title_is_asked_for_where_a_link_gives_one():
    writer = Scripted(TRUE)
    card(writing(writer), "Kim: https://www.example.org/2026/why-exports-fail.html")
    assert writer.prompts == []


def test_details_are_chosen_only_for_a_reader_who_wants_them():
    notes = tuple(Note(each, "0") for each in chat(f"{OPENING}\nLee: pinned the exporter to 4.1 for now"))
    writer, memo = Scripted(TRUE), DictMemo()
    [normal] = writing(writer).summarize([Excerpt(notes, wish=Wish(detailed=False))], memo)
    [detailed] = writing(writer).summarize([Excerpt(notes)], memo, write=False)
    assert detailed.details
    assert normal == replace(detailed, details=())
