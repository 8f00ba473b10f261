import re

from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.cards import Page, Ref, Section, Span
from summbot.platforms.matrix.markup import plain
from summbot.platforms.matrix.render import REACTIONS, button_for, fits, render
from tests.matrix.harness import page


def via(_room):
    return ["a.org", "b.org:8448"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(["<b>", "</p>", "&amp;", '"', "@room", "<a href=x>", "*", "猫", "ש"]), min_size=1
    )
)
def test_text_stays_text(pieces):
    text = "".join(pieces)
    content = render(page(text), via)
    assert content["body"] == plain(content["formatted_body"], {})[0] == text
    assert re.findall("<[^>]*>", content["formatted_body"]) == ["<p>", "</p>"]
    assert content["m.mentions"] == {}


def test_links_and_the_legend_are_in_both_forms():
    line = (Span("Ben: ", "strong"), Span("↗", link=Ref("!r:a.org", '$e/"+')))
    content = render(Page("", (Section((line,)),), ("caught_up", "more")), via)
    link = "https://matrix.to/#/!r%3Aa.org/$e%2F%22%2B?via=a.org&via=b.org%3A8448"
    assert content["body"].split() == f"Ben: ↗ {link} React with ✅ caught up · ➕ more".split()
    assert f'<a href="{link.replace("&", "&amp;")}">↗</a>' in content["formatted_body"]


def test_every_button_has_its_own_reaction():
    assert [button_for(emoji + "\ufe0f") for emoji, _ in REACTIONS.values()] == list(REACTIONS)
    assert button_for("🎉") is None


def test_size_is_counted_as_it_is_encrypted():
    assert fits(render(page("a" * 10_000), via))
    assert not fits(render(page("猫" * 10_000), via))
