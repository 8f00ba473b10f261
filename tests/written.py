"""A card as it would be if a model's output had passed every check."""

from zoneinfo import ZoneInfo

from summbot.cards import Card, Line, Ref, RoomCard, Topic
from summbot.chat import Room
from summbot.digest.layout import lay_out


def page_written(output):
    """With `output` as a title and as a sentence."""
    topic = Topic(output, (Line(output, "summary", "Ben", Ref("r", "1.0")),), ("Ben",), ("1.0", "2.0"), 1.0)
    return lay_out(Card((RoomCard(Room("r", "ops"), None, (topic,), ()),)), ZoneInfo("UTC"), "normal")
