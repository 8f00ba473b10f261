from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.chat import Message, Note
from summbot.digest.retrieve import as_line, pages
from tests.digest.room import person

said = st.tuples(st.integers(0, 5), st.integers(1, 900), st.floats(0, 1))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(said, min_size=1, max_size=80))
def test_pages_are_bounded_and_keep_each_conversation_in_order(rows):
    scores = {
        Note(Message(str(at), "room", person("Kim"), "x" * size), str(topic)): score
        for at, (topic, size, score) in enumerate(rows)
    }
    laid_out = pages(scores)
    read = [note for page in laid_out for note in page]
    assert all(0 < sum(len(as_line(note)) for note in page) <= 1250 for page in laid_out)
    assert sum(len(as_line(note)) for note in read) <= 3000
    assert max(scores[note] for note in read) == max(scores.values())
    for topic in {note.topic for note in read}:
        order = [int(note.message.id) for note in read if note.topic == topic]
        assert order == sorted(set(order))
