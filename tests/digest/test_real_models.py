"""What people reported of other summarisers, tried on the default models."""

import re
from dataclasses import replace

import pytest

from summbot.cli.wiring import load_models
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import NoMemo
from summbot.digest.pipeline import Pipeline
from summbot.digest.verify import TRUSTED, trust
from tests.digest.room import DictMemo, card, chat, marked, person, shown
from tests.e2e.scripts import long_lunch

CERTIFICATE = [
    "Ben: the TLS certificate for the api expires on Friday, can someone renew it?",
    "Cy: which certificate, the wildcard one?",
    "Ben: yes the wildcard certificate on the load balancer",
    "Cy: certbot renewal is failing because the DNS token expired",
    "Cy: rotated the DNS token and renewed the certificate, valid until June",
    "Ben: confirmed, the api serves the new certificate",
]
HIRING = [
    "Dee: we have two finalists for the designer role and need to pick one this week",
    "Eli: the second candidate had the stronger portfolio",
    "Dee: the interview panel liked the second candidate too",
    "Eli: her references came back fine",
    "Dee: then we make the offer to the second candidate",
    "Eli: I'll send the offer letter tomorrow",
]


@pytest.fixture(scope="module")
def pipeline():
    models, failures = load_models("flan-t5")
    assert not failures
    return Pipeline(models)


def one_topic(pipeline, script, position=0):
    notes = tuple(replace(note, topic="0") for note in pipeline.link(chat(script), []))
    return pipeline.summarize([Excerpt(notes[position:], notes[:position])], NoMemo())[0]


def test_long_small_talk_is_hidden_unless_work_is_buried_in_it(pipeline):
    lunch = [f"{('Ben', 'Cy')[at % 2]}: {text}" for at, text in enumerate(long_lunch())]
    assert not one_topic(pipeline, "\n".join(lunch)).lines
    assert one_topic(pipeline, "\n".join([*lunch[:150], *CERTIFICATE, *lunch[150:]])).lines


def test_one_announcement_stands_out_from_noise(pipeline):
    greetings = ["morning", "hi all", "good morning!", "hey 👋", "hello"]
    lines = [f"cibot: build {number} passed" for number in range(200)]
    for number in range(30):
        lines.insert(7 * number, f"person{number}: {greetings[number % 5]}")
    lines.insert(120, "Ben: The payments deploy is frozen until Monday.")
    result = card(pipeline, "\n".join(lines))
    assert len(result.topics) == 1
    assert "frozen until Monday" in shown(result)
    assert "passed" not in shown(result)
    assert result.message_count == 231


def test_interleaved_conversations_link_to_their_own_messages(pipeline):
    result = card(
        pipeline, "\n".join(line for pair in zip(CERTIFICATE, HIRING, strict=True) for line in pair)
    )
    assert sorted(list(map(int, topic.messages)) for topic in result.topics) == [
        [0, 2, 4, 6, 8, 10],
        [1, 3, 5, 7, 9, 11],
    ]
    assert all(line.source.message in topic.messages for topic in result.topics for line in topic.lines)
    assert any(topic.lines[0].kind == "summary" for topic in result.topics)
    assert "June" in shown(result)


def test_another_language_is_quoted(pipeline):
    messages = chat("Ben: Das Release wird auf Freitag verschoben.\nCy: Gut, ich sage dem Kunden Bescheid.")
    [topic] = card(pipeline, messages).topics
    assert topic.status == "foreign"
    assert [(line.kind, line.text) for line in topic.lines] == [("quote", each.text) for each in messages]
    assert topic.title.lower() in messages[0].text.lower()


def test_a_summary_does_not_outlive_an_edit(pipeline):
    memo = DictMemo()
    assert "12th" in shown(card(pipeline, "Ben: Launch is on the 12th.", memo))
    edited = shown(card(pipeline, "Ben: Launch is on the 19th.", memo))
    assert "19th" in edited
    assert "12th" not in edited


def test_talk_is_not_a_task(pipeline):
    result = card(pipeline, "Ben: We could try Redis some day.\nCy: Is staging up?\nBen: Yes.")
    assert not [line for mark in ("decision", "action", "question") for line in marked(result, mark)]


@pytest.mark.parametrize("other", ["Cy", "Ben#2"])
def test_words_stay_with_their_speaker(pipeline, other):
    said = "Cy owns the database and Cy usually does this, but I dropped the table."
    result = card(pipeline, f"Ben: {said}\n{other}: restoring the table from last night's backup now")
    lines = {line.source.message: line for topic in result.topics for line in topic.lines}
    assert lines["0"].text == said or re.search(r"Ben( \(Ben\))? dropped", lines["0"].text)
    assert len({line.speaker for line in lines.values()}) == 2


def test_nothing_is_made_of_nothing(pipeline):
    result = card(pipeline, "Ben: ok\nCy: +1\nDee: 🎉")
    assert (result.topics, len(result.other)) == ((), 3)


def test_numbers_and_negation_survive(pipeline):
    text = shown(card(pipeline, "Ben: The outage lasted 14 minutes.\nCy: No data was lost."))
    assert set(re.findall(r"\d+", text)) == {"14"}
    assert "no data was lost" in text.lower()


def test_a_reversed_plan_gives_way_to_the_last(pipeline):
    topic = one_topic(
        pipeline,
        """Kim: when can we run the database migration?
        Ben: let's do it Tuesday at 9
        Kim: works for me
        Lee: wait, Tuesday is the customer demo
        Ben: ugh right. scrap that, we migrate Thursday at 9 instead
        Kim: thanks""",
    )
    assert [line.source.message for line in topic.lines if line.mark == "decision"] == ["4"]
    assert "1" not in [line.source.message for line in topic.lines]


def test_a_declared_decision_stands_until_it_is_taken_back(pipeline):
    script = "Ben: Which queue do we use?\nCy: Settled: RabbitMQ."
    assert [line.mark for line in one_topic(pipeline, script).lines] == [None, "decision"]
    reversed_ = one_topic(pipeline, script + "\nBen: wait, ops won't host that one")
    assert not [line for line in reversed_.highlights if line.mark == "decision"]


def test_a_topic_that_straddles_the_position_tells_what_is_new(pipeline):
    topic = one_topic(pipeline, "\n".join(CERTIFICATE), position=4)
    assert topic.messages == ("4", "5")
    assert [line.source.message for line in topic.lines][:2] == ["0", "4"]


def test_a_request_by_bare_name_needs_its_reader(pipeline):
    script = "\n".join([*CERTIFICATE, "Ben: ana can you sign off the release notes by noon?"])
    assert [line.source.message for line in card(pipeline, script, reader=person("Ana")).for_you] == ["6"]


def test_a_question_gets_its_answer_or_silence(pipeline):
    lines = [*CERTIFICATE, "Cy: Backups now run at 03:00.", *HIRING]
    notes = pipeline.link(chat("\n".join(lines)), [])
    answer = pipeline.answer("what time do the backups happen?", notes)
    assert [line.source.message for line in answer.lines] == ["6"]
    assert "03:00" in answer.lines[0].text
    assert pipeline.answer("are we moving to Kafka?", notes).lines == ()


def test_the_verifier_sees_what_word_checks_cannot(pipeline):
    source = "Sam: the old router is faster than the new switch"
    true, swapped = trust(
        [
            (source, "Sam said the old router is faster than the new switch."),
            (source, "Sam said the new switch is faster than the old router."),
        ],
        pipeline.models.verifier,
    )
    assert swapped < TRUSTED["sentence"] <= true
