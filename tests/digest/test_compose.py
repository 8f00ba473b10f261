from summbot.cards import Line, Ref, RoomCard, Topic
from summbot.chat import Room
from summbot.digest.compose import rank_rooms


def line(**more):
    return Line("text", "quote", "Ben", Ref("room", "1"), **more)


def room(name, importance=None, mark=None, for_you=()):
    topics = (Topic("Title", (line(mark=mark),), ("Ben",), ("1",), importance),) if importance else ()
    return RoomCard(Room(name, name), None, topics, (), for_you)


def test_rooms_rank_by_need_then_decision_then_weight():
    ranked = (
        room("release", 1.0, for_you=(line(),)),
        room("hiring", 1.0, mark="decision"),
        room("social", 4.0),
        room("handled", 2.0, for_you=(line(handled_by="Cy"),)),
        room("idle"),
    )
    assert rank_rooms(reversed(ranked)) == ranked
