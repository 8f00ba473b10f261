"""Which conversations are judged, and which systems tell them."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from summbot.chat import Export, Note
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.interfaces import Floats, NoMemo, PairScorer, Writer
from summbot.digest.pipeline import Pipeline
from summbot.digest.verify import TRUSTED
from summbot.training.conversations import corpus, team_conversations
from summbot.training.irc import FIRST_LABELLED, LinkedRoom, read_logs
from summbot.training.judging import Entry, entry
from summbot.training.measures import excerpt_of
from summbot.training.public import retell

HELD_BACK = slice(None, None, 15)  # The training logs that the linker is tuned on, not trained on.
_REAL = 45  # From IRC, and as many from Slack.
_LONG = 15
_THRESHOLDS = (0.01, 0.8, 0.97)


def unseen_logs(data: Path, split: str) -> list[LinkedRoom]:
    """The corpus's dev logs are our test set."""
    return list(read_logs(data, "dev")) if split == "test" else list(read_logs(data, "train"))[HELD_BACK]


def cases(data: Path, slack: Sequence[Export], pipeline: Pipeline, split: str) -> list[tuple[str, Excerpt]]:
    """IRC and team conversations as labelled. Slack has no labels, so the linker splits it."""
    chance = random.Random(0)
    trained = {each.id for each in corpus(data) if each.split == "train"}
    irc = [
        [Note(message, topic) for message in messages]
        for log in unseen_logs(data, split)
        for topic, messages in log.conversations().items()
        if int(topic) >= FIRST_LABELLED and 3 <= len(messages) <= 60 and f"{log.name}:{topic}" not in trained
    ]
    largest, *others = sorted(slack, key=lambda export: -len(export.messages))
    rooms = others if split == "test" else [largest]
    talks = [
        each for room in rooms for each in conversations(pipeline.link(room.messages, [])) if len(each) > 1
    ]
    team = [each for each in team_conversations(split) if not each.is_chatter and len(each.messages) >= _LONG]
    return [
        *(("IRC", Excerpt(tuple(pipeline.reread(notes)))) for notes in chance.sample(irc, _REAL)),
        *(("Slack", Excerpt(notes)) for notes in chance.sample(talks, min(_REAL, len(talks)))),
        *(("team", excerpt_of(pipeline, each)) for each in chance.sample(team, min(2 * _REAL, len(team)))),
    ]


@dataclass(frozen=True)
class _Shifted:
    """The same verifier, as if it trusted from another score."""

    verifier: PairScorer
    threshold: float
    identity: str = "shifted"

    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        usual = TRUSTED["sentence"]
        odds = usual / (1 - usual) * (1 - self.threshold) / self.threshold
        return self.verifier.score(pairs) + math.log(odds)


def systems(excerpts: Sequence[Excerpt], pipeline: Pipeline, plain: Writer) -> dict[str, list[Entry]]:
    models = pipeline.models
    variants = {"summbot": models, "quotes only": replace(models, writer=None)}
    if models.verifier:
        variants |= {
            f"trusting {each}": replace(models, verifier=_Shifted(models.verifier, each))
            for each in _THRESHOLDS
        }
    told = {
        name: [entry(topic) for topic in Pipeline(each).summarize(excerpts, NoMemo())]
        for name, each in variants.items()
    }
    retold = retell([[note.message for note in excerpt.notes] for excerpt in excerpts], plain)
    return told | {"plain model": [Entry(text, True) for text in retold]}
