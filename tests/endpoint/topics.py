from dataclasses import replace

import numpy as np

from summbot.digest.excerpt import Excerpt, Wish
from summbot.digest.interfaces import NoMemo
from summbot.digest.support import _DICTATION
from tests.digest.room import chat

EXPORT = """Kim: the nightly export has been failing since we upgraded to postgres 16
Lee: the export job runs out of disk because the temp files are never deleted"""
FAILING = "Kim reported that the nightly export has failed since the upgrade to Postgres 16."
DISK = "Lee said the export job runs out of disk because the temp files are never deleted."


class Gullible:
    """A checker that believes any sentence, to show what the rules do alone."""

    identity = "gullible"

    def score(self, pairs):
        return np.float32([[0, 20, 0] if claim == _DICTATION else [20, 0, 0] for _, claim in pairs]).reshape(
            -1, 3
        )


def excerpt(pipeline, messages, audience="standard"):
    messages = chat(messages) if isinstance(messages, str) else messages
    notes = tuple(replace(note, topic="0") for note in pipeline.link(messages, []))
    return Excerpt(notes, wish=Wish(audience))


def tell(pipeline, messages=EXPORT, memo=None, audience="standard", **options):
    memo = NoMemo() if memo is None else memo
    return pipeline.summarize([excerpt(pipeline, messages, audience)], memo, **options)[0]


def written(topic):
    return [line.text for line in topic.details if line.kind == "summary"]
