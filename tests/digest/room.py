from datetime import UTC, datetime, timedelta

from summbot.chat import Message, Person, Room
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.interfaces import NoMemo

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def person(name):
    """ "Ben#2" is a second person displayed as Ben."""
    return Person(name, name.split("#")[0], is_bot=name.endswith("bot"))


def chat(script, seconds=40):
    lines = [line.strip().split(": ", 1) for line in script.strip().splitlines()]
    return [
        Message(str(at), "room", person(name), text, START + timedelta(seconds=seconds * at))
        for at, (name, text) in enumerate(lines)
    ]


def card(pipeline, messages, memo=None, **options):
    messages = chat(messages) if isinstance(messages, str) else messages
    excerpts = [Excerpt(notes) for notes in conversations(pipeline.link(messages, []))]
    topics = pipeline.summarize(excerpts, memo or NoMemo())
    return pipeline.compose(Room("room", "room"), excerpts, topics, **options)


def shown(room_card):
    return "\n".join(
        text for topic in room_card.topics for text in (topic.title, *(line.spoken for line in topic.lines))
    )


def marked(room_card, mark):
    return [line for topic in room_card.topics for line in topic.highlights if line.mark == mark]


class DictMemo(dict):
    def put(self, key, value, room, topic):
        self[key] = value
