"""Trains the linker on IRC reply links, and on team conversations woven into new rooms."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from summbot.chat import Note
from summbot.digest.interfaces import Encoder, Floats, Head
from summbot.digest.timeline import LINK_WINDOW, Timeline, Window
from summbot.digest.topics import likeliest
from summbot.digest.vectors import embed, unpack
from summbot.models import heads
from summbot.training.conversations import Conversation
from summbot.training.irc import LinkedRoom
from summbot.training.loop import DEVICE, console, train
from summbot.training.networks import Linker, export
from summbot.training.weaving import team_rooms

_ROWS = LINK_WINDOW + 1


@dataclass
class _Choices:
    """For each message, its candidates, padded at the front, and which of them are right."""

    rows: Tensor
    room: Tensor
    window: Tensor  # Rows of the vector table. Row 0 is padding.
    right: Tensor  # 1 in the same conversation, 2 for the very message that it answers.


def _choices(room: LinkedRoom, notes: Sequence[Note], offset: int, linker: Head | None) -> _Choices:
    """Given a linker, the earlier topics are its own guesses, so that it learns to live with its mistakes."""
    timeline = Timeline(notes)
    ids = np.array([message.id for message in room.messages])
    truth = np.array([room.topic.get(each, each) for each in ids])
    labelled = [
        at for at, m in enumerate(room.messages) if not m.thread and m.id in (room.parent or room.topic)
    ]
    first: dict[str, int] = {}
    found = {}
    for at, message in enumerate(room.messages):
        window = Window(timeline, at)
        found[at] = window.inputs()
        if message.thread:
            timeline.topic[at] = timeline.topic[np.flatnonzero(ids == message.thread)[0]]
        elif linker:
            timeline.topic[at] = likeliest(window, linker.run(found[at]))
        else:
            timeline.topic[at] = first.setdefault(truth[at], at)
    rows = np.zeros((len(labelled), _ROWS, found[0]["rows"].shape[1]), dtype=np.float16)
    places, right = np.zeros((2, len(labelled), _ROWS), dtype=np.int32)
    for number, at in enumerate(labelled):
        span = np.arange(max(0, at - LINK_WINDOW), at + 1)
        same = (truth[span] == truth[at]) & (span < at)
        same[-1] = not same.any()
        rows[number, -len(span) :] = found[at]["rows"]
        places[number, -len(span) :] = offset + span
        right[number, -len(span) :] = same * (1 + (ids[span] == room.parent.get(ids[at])))
    around = np.stack([found[at]["room"] for at in labelled])
    return _Choices(*(torch.from_numpy(array) for array in (rows, around, places, right)))


def train_linker(
    logs: Sequence[LinkedRoom],
    conversations: Sequence[Conversation],
    meaning: Encoder,
    out: Path,
    rounds: Sequence[int] = (2, 6),
) -> None:
    """Leaves `linker.onnx` in `out`. Each round trains for its epochs on the topics of the round before."""
    chance = random.Random(0)
    vectors: dict[str, bytes] = {}
    network: Linker | None = None
    for round_number, epochs in enumerate(rounds):
        console.print(f"Round {round_number + 1} of {len(rounds)}: reading the rooms.")
        rooms = [*logs, *team_rooms(conversations, chance), *team_rooms(conversations, chance)]
        texts = list({message.text for room in rooms for message in room.messages} - vectors.keys())
        vectors |= zip(texts, embed(meaning, texts), strict=True)
        guesser = heads.Head(out / "linker.onnx") if network else None
        parts, table = [], [Note(rooms[0].messages[0], "")]
        for room in rooms:
            notes = [Note(message, "", vectors[message.text]) for message in room.messages]
            parts.append(_choices(room, notes, len(table), guesser if chance.random() < 0.7 else None))
            table += notes
        example = Window(Timeline(table[:3]), 2).inputs()
        network = network or Linker(example["rows"].shape[1], len(example["room"]))
        _fit(network, parts, unpack([note.meaning for note in table]), epochs, out)
        export(network, example, out / "linker.onnx")


def _fit(network: Linker, parts: Sequence[_Choices], table: Floats, epochs: int, out: Path) -> None:
    rows, room, window, right = (
        torch.cat([getattr(part, name) for part in parts]).to(DEVICE) for name in vars(parts[0])
    )
    vectors = torch.from_numpy(table).to(DEVICE)

    def loss_of(batch: Tensor) -> Tensor:
        real, answers = window[batch] > 0, right[batch]
        chances = (
            network(rows[batch].float(), room[batch], vectors[window[batch]], real)
            .masked_fill(~real, -1e4)
            .log_softmax(-1)
        )
        conversation = chances.masked_fill(answers == 0, -1e4).logsumexp(-1)
        loss: Tensor = -(conversation + 0.3 * (chances * (answers == 2)).sum(-1)).mean()
        return loss

    order = torch.Generator().manual_seed(0)
    batches = [
        batch for _ in range(epochs) for batch in torch.split(torch.randperm(len(rows), generator=order), 128)
    ]
    train(network, batches, loss_of, rate=3e-3, folder=out)
