import json
from dataclasses import replace

import pytest

from summbot.chat import Note, UserError
from summbot.digest.excerpt import Excerpt
from summbot.digest.pipeline import Pipeline
from summbot.training.conversations import team_conversations
from summbot.training.irc import LinkedRoom, read_logs
from summbot.training.judging import Entry, judged, write_sheets
from summbot.training.measures import linking
from tests.digest.room import chat


def test_linking_is_scored_by_overlap_and_by_exact_conversations():
    threads = dict(zip("012345", "002225", strict=True))
    messages = [replace(each, thread=threads[each.id]) for each in chat("a: x\n" * 6)]
    room = LinkedRoom("room", messages, dict(zip("012345", "aabbcc", strict=True)), {})
    assert linking(Pipeline(), [room]) == {"one-to-one": 83.3, "exact F1": 40.0}


def test_reply_links_join_into_conversations(tmp_path):
    folder = tmp_path / "irc" / "dev"
    folder.mkdir(parents=True)
    (folder / "a.ascii.txt").write_text(
        "[12:59] <x> one\n=== y joined\n[01:00] <y> two\n[01:01] <z> x: three\n"
    )
    (folder / "a.annotation.txt").write_text("0 0 -\n1 1 -\n2 2 -\n0 3 -\n")
    [room] = read_logs(tmp_path, "dev")
    assert [[each.text for each in talk] for talk in room.conversations().values()] == [
        ["one", "x: three"],
        ["two"],
    ]
    assert (room.messages[1].time - room.messages[0].time).seconds == 60


def test_sheets_are_blind_and_marks_find_their_system(tmp_path):
    cases = [
        ("team", Excerpt(tuple(Note(each, "0") for each in chat(f"Kim: {text}")))) for text in ("ship", "hi")
    ]
    systems = {
        "good": [Entry("Kim will ship.", True), Entry("", False)],
        "bad": [Entry("Ben will ship it now.", True), Entry("", False)],
    }
    write_sheets(cases, systems, tmp_path)
    sheet = (tmp_path / "sheet-00.txt").read_text()
    assert "good" not in sheet
    ids = {row["text"]: row["id"] for row in json.loads((tmp_path / "key.json").read_text())}
    marks = f"{ids['Kim will ship.']} none 2\r\n{ids[''][:-1]} chatter\r\n"
    (tmp_path / "marks-00.txt").write_text(marks)
    with pytest.raises(UserError, match=ids["Ben will ship it now."]):
        judged(tmp_path)
    (tmp_path / "marks-01.txt").write_text(f"{ids['Ben will ship it now.'].lower()} Misattribution 0 not Ben")
    figures = {system: list(kinds["all"].values()) for system, kinds in judged(tmp_path).items()}
    assert figures == {"good": [1, 0, 0, 100, 100, 3], "bad": [1, 100, 100, 0, 100, 5]}


def test_no_test_conversation_is_in_the_training_rooms():
    def openings(split):
        return {each.messages[each.opening].text for each in team_conversations(split) if not each.is_chatter}

    assert len(openings("test")) >= 75
    assert not openings("test") & (openings("train") | openings("dev"))
