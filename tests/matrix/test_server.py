import json

from summbot.platforms.matrix.server import parse


def test_what_nests_too_deeply_is_dropped_and_the_rest_is_kept():
    deep, text = "[" * 50_000 + "]" * 50_000, 'a \\" [[{ \\\\'
    found = parse(f'{{"before": "{text}", "one": {deep}, "two": {deep}, "after": [1]}}'.encode())
    assert (found["before"], found["after"]) == ('a " [[{ \\', [1])
    assert json.dumps(found["one"]) == json.dumps(found["two"]) == "[" * 99 + "null" + "]" * 99
    assert parse(b"[" * 50_000) is None
