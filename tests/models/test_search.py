import math
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from summbot.models.search import Search, Settings

START, END = 0, 1
PLAIN = Settings(start=START, end=END)


def run(model, source, *, width=1, max_tokens=12, drafts=0, stored=PLAIN):
    search, steps = Search(source, stored, width, max_tokens), 0
    while not search.done:
        for prefix in search.wanted(drafts):
            assert len(prefix) <= max_tokens
            assert prefix == (START,) or prefix[:-1] in search.scored
            search.scored[prefix] = model(prefix)
        search.advance()
        steps += 1
    return search.results(), steps


def dice(seed):
    def model(prefix):
        rolls = random.Random(f"{seed}{prefix}")
        weights = [rolls.random() ** 4 + 1e-9 for _ in range(6)]
        choices = [(token, math.log(weight / sum(weights))) for token, weight in enumerate(weights, END)]
        return sorted(choices, key=lambda choice: -choice[1])

    return model


@settings(derandomize=True, deadline=None)
@given(st.integers(), st.lists(st.integers(2, 6), max_size=20), st.integers(1, 3), st.integers(1, 12))
def test_drafts_never_change_the_result(seed, source, width, max_tokens):
    plain, _ = run(dice(seed), [*source, END], width=width, max_tokens=max_tokens)
    drafted, _ = run(dice(seed), [*source, END], width=width, max_tokens=max_tokens, drafts=12)
    assert drafted == plain
    assert len(plain) == width
    assert all(len(tokens) <= max_tokens for tokens, _ in plain)
    assert plain == sorted(plain, key=lambda result: -result[1])


def test_copying_the_source_takes_few_steps():
    source = [*range(2, 22), END]
    results, steps = run(lambda prefix: [(source[len(prefix) - 1], -0.5)], source, max_tokens=30, drafts=12)
    assert results == [(tuple(source), -0.5)]
    assert steps <= 4


def test_stored_settings_force_the_first_token_and_ban_repeats():
    stored = Settings(start=START, end=END, forced_first=9, no_repeat_ngram_size=2)
    [(tokens, _)], _ = run(lambda _: [(5, -0.1), (END, -3.0)], [END], stored=stored)
    assert tokens == (9, 5, 5, END)
