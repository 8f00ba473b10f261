import io
import json
import re
import subprocess
import sys
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from summbot.cards import Answer, Card, Line, Ref, RoomCard, Topic
from summbot.chat import Export, Message, Person, Room, UserError
from summbot.cli.card_json import to_json
from summbot.cli.demo import ROOM_FILE
from summbot.cli.period import Period
from summbot.cli.render import print_page, to_markdown
from summbot.cli.summary import find_reader, make_card
from summbot.cli.wiring import NO_WRITER
from summbot.digest.layout import lay_out
from summbot.digest.pipeline import Pipeline
from summbot.digest.quotes import one_line
from summbot.platforms.files.formats import read_chat
from summbot.platforms.files.records import read_records

[DEMO] = read_chat(ROOM_FILE)
TEXTS = {message.id: message.text for message in DEMO.messages}
REQUEST = next(id for id, text in TEXTS.items() if text.startswith("@Ana"))
HOSTILE = (
    "[bold red]x[/] \x1b[2J\x1b]0;t\x07\x9b1m <b>y</b> [z](http://a.example) ![i](u) *e* `c` :smile: &amp;"
)


def covered(room):
    return sorted([*room["other"], *(id for topic in room["topics"] for id in topic["messages"])])


def test_json_holds_every_message_once_and_quotes_only_what_was_said(summbot):
    card = summbot("summarize", ROOM_FILE, "--format", "JSON", "--user", "ana").json
    [room] = card["rooms"]
    assert (room["room"], room["message_count"], card["answer"]) == ("shop-team", len(TEXTS), None)
    assert covered(room) == sorted(TEXTS)
    assert [each["message"] for each in room["for_you"]] == [REQUEST]
    assert room["topics"]
    for topic in room["topics"]:
        assert set(topic["evidence"]) <= set(topic["messages"])
        assert all(line["text"] in TEXTS[line["messages"][0]] for line in topic["lines"])
        assert topic["summary"] == " ".join(f'{line["speaker"]}: "{line["text"]}"' for line in topic["lines"])


def test_json_lists_highlights_that_the_lines_leave_out():
    opening = Line("Kim asked about the date.", "summary", "Kim", Ref("C1", "1"))
    marked = [
        Line(mark, "quote", "Ben", Ref("C1", id), mark, owner="Sam")
        for id, mark in zip("2345", ["decision", "action", "question", "request"], strict=True)
    ]
    topic = Topic("Date", (opening,), ("Kim",), tuple("12345"), 1, tuple(marked))
    card = Card((RoomCard(Room("C1", "release"), None, (topic,), ()),), Answer((opening,)))
    document = json.loads(to_json(card, "normal", {"C1": "release"}))
    [room] = document["rooms"]
    assert room["decisions"] == [{"message": "2", "speaker": "Ben", "text": "decision"}]
    assert [(each["message"], each["owner"]) for each in room["actions"]] == [("3", "Sam")]
    assert [each["message"] for each in room["open_questions"]] == ["4"]
    assert (room["topics"][0]["kind"], room["topics"][0]["summary"]) == ("summary", opening.text)
    assert (document["answer"]["room"], document["answer"]["evidence"]) == ("release", ["1"])


def test_a_period_includes_its_start_and_not_its_end(summbot):
    period = "--since", "2026-03-02T13:24Z", "--until", "2026-03-02 13:30 UTC"
    [room] = summbot("summarize", ROOM_FILE, "--format", "json", *period).json["rooms"]
    assert covered(room) == sorted(m.id for m in DEMO.messages if "13:24" <= f"{m.time:%H:%M}" < "13:30")
    assert "no messages in that period" in summbot("summarize", ROOM_FILE, "--since", "2999-01-01").out


def test_a_log_with_no_dates_is_cut_by_the_clock_and_claims_no_day(summbot, tmp_path):
    (tmp_path / "a.log").write_text("[09:00] <kim> the build is red\n[10:00] <ben> the printer needs toner")
    assert summbot("summarize", "a.log", "--since", "9:30").out.startswith("#a · 1 message\n")
    assert "no dates" in summbot("summarize", "a.log", "--since", "2h").err


def test_an_old_thread_is_context_but_not_news():
    records = [{"author": "kim", "text": f"filler {at}", "time": 1772442840 + at} for at in range(400)]
    records.append({"author": "ben", "text": "the schema is fixed now", "time": 1772449999, "thread": "0"})
    [export] = read_records(enumerate(records), "room", "message")
    seen = []

    class Watched(Pipeline):
        def summarize(self, excerpts, memo):
            seen.extend(excerpts)
            return super().summarize(excerpts, memo)

    card = make_card(
        [export], Watched(), period=Period(export.messages[-1].time), reader=Person("kim", "kim")
    )
    [excerpt] = seen
    assert (excerpt.earlier[0].message.id, [note.message.id for note in excerpt.new]) == ("0", ["400"])
    assert card.rooms[0].message_count == 1


def test_a_query_is_answered_or_plainly_not(summbot):
    def ask(query, *more):
        return summbot("summarize", ROOM_FILE, "--query", query, *more)

    assert "DKIM key expired" in ask("why is Outlook bouncing invoice emails?").out
    answer = ask("why is Outlook bouncing invoice emails?", "--format", "json").json["answer"]
    assert any("DKIM" in TEXTS[id] for id in answer["evidence"])
    assert ask("who won the chess tournament?", "--format", "json").json["answer"] is None


def test_length_changes_how_much_is_told(summbot):
    sizes = [
        summbot("summarize", ROOM_FILE, "--length", each).out.count("↗")
        for each in ("brief", "normal", "detailed")
    ]
    assert 0 < sizes[0] < sizes[1] < sizes[2]


def test_room_picks_one(summbot, tmp_path):
    records = ({"room": room, "author": "kim", "text": "the build is red"} for room in ("Ops", "dev"))
    (tmp_path / "two.jsonl").write_text("\n".join(map(json.dumps, records)))
    rooms = summbot("summarize", "two.jsonl", "--room", "#ops", "--format", "json").json["rooms"]
    assert [room["room"] for room in rooms] == ["Ops"]


def test_finding_the_reader():
    kim, other_kim, ben = Person("U1", "Kim Lee"), Person("U2", "Kim Ray"), Person("@b.ray:x", "Ben Ray")
    messages = [
        Message(each.id, "r", each, "@Ana Roe look", mentions=("U9",)) for each in (kim, other_kim, ben)
    ]
    exports = [Export(Room("r", "r"), tuple(messages))]
    assert [find_reader(exports, typed) for typed in ("U1", "@kim lee", "ben", "@b.ray:x")] == [
        kim,
        kim,
        ben,
        ben,
    ]
    assert find_reader(exports, "ana").id == "U9"
    with pytest.raises(UserError, match=r"U1 \(Kim Lee\), U2"):
        find_reader(exports, "kim")


def test_a_reader_who_appears_nowhere_is_told_so(summbot):
    assert "Nobody called Anna" in summbot("summarize", ROOM_FILE, "--user", "Anna").out


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["nowhere\x1b[2J.txt"], "Check the path"),
        ([ROOM_FILE, "--room", "shop"], "These do: shop-team"),
        ([ROOM_FILE, "--since", "soon"], "Try 2h"),
        ([ROOM_FILE, "--since", "2026-03-02", "--until", "2026-03-02"], "earlier than --until"),
        ([ROOM_FILE, "--query", " "], "--query is empty"),
    ],
)
def test_a_mistake_exits_2_with_one_line(summbot, arguments, remedy):
    result = summbot("summarize", *arguments)
    assert (result.status, result.out) == (2, "")
    assert remedy in result.err
    assert result.err.removesuffix("\n").isprintable()


def page_of(text):
    line = Line(text, "summary", text, Ref("r", text))
    topic = Topic(text, (line,), (text,), ("1",), 1)
    return lay_out(Card((RoomCard(Room("r", text), None, (topic,), ()),)), UTC)


def test_chat_text_does_nothing_in_a_terminal():
    screen = io.StringIO()
    print_page(
        page_of(HOSTILE), Console(file=screen, force_terminal=True, color_system="standard", width=200)
    )
    shown = re.sub(r"\x1b\[[\d;]*m", "", screen.getvalue())
    assert shown.replace("\n", "").isprintable()
    assert " ".join(shown.split()).count("[bold red]x[/]") == shown.count(":smile:") == 5


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*HOSTILE.split(), *"\\*_`~#>-+=|![]()<&\n ", "1.", "a"])).map("".join))
def test_chat_text_does_nothing_in_markdown(text):
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(to_markdown(page_of(text + "z")))
    )
    blocks = [token.type for token in tokens if token.nesting == 1]
    assert blocks == [
        "heading_open",
        "paragraph_open",
        "bullet_list_open",
        "list_item_open",
        "paragraph_open",
    ]
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} <= {
        "text",
        "strong_open",
        "strong_close",
    }
    assert [child.content for child in inline[-1]] == [f"{one_line(text + 'z')} ↗{one_line(text + 'z')}"]


def test_chat_text_does_nothing_in_json(summbot, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(dict.fromkeys(["id", "room", "author", "text"], HOSTILE)))
    result = summbot("summarize", "a.jsonl", "--format", "json")
    assert result.out.replace("\n", "").isprintable()
    assert covered(result.json["rooms"][0]) == [HOSTILE]


def test_without_models_a_piped_log_gets_quotes_and_says_so(program, without_models):
    done = subprocess.run(
        [program, "summarize", "-"],
        input="Zoë: the staging database ran out of disk\n".encode(),
        capture_output=True,
        env=without_models | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.returncode == 0
    assert 'Zo?: "the staging database ran out of disk"' in done.stdout.decode()
    assert NO_WRITER in done.stdout.decode()
    assert "SUMM_MODEL_CACHE" in done.stderr.decode()


def test_a_named_model_that_cannot_be_loaded_exits_2(program, without_models):
    command = [program, "summarize", ROOM_FILE, "--model", "./nowhere"]
    done = subprocess.run(command, capture_output=True, text=True, env=without_models)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(r"summbot: .*nowhere.*Name a preset.*\n", done.stderr)


def test_help_imports_nothing_heavy(program):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", program, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "summarize" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "onnxruntime", "torch", "pydantic", "aiohttp"}
