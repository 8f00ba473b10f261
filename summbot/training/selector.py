"""Trains the role encoder together with the selector that reads its vectors."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from summbot.chat import Note
from summbot.digest.interfaces import Floats
from summbot.digest.tags import Tag, features
from summbot.digest.vectors import as_read, embed
from summbot.models import shipped
from summbot.training.conversations import Conversation, by_room
from summbot.training.loop import DEVICE, save_adapter, train
from summbot.training.networks import Selector, TunableEncoder, export

_UNKNOWN = -1
_SELECTOR_ALONE = 120  # Steps.
_WEIGHTS = {Tag.OPENING: 0, Tag.OUTCOME: 0, Tag.CHATTER: 0, Tag.SUPERSEDED: 5}


@dataclass(frozen=True)
class _Example:
    notes: list[Note]
    labels: Floats


def _labels(conversation: Conversation) -> Floats:
    actions = conversation.actions
    tagged = {
        Tag.OPENING: [] if conversation.is_chatter else [conversation.opening or 0],
        Tag.OUTCOME: conversation.outcome,
        Tag.EVIDENCE: conversation.evidence,
        Tag.SUPERSEDED: conversation.superseded,
        Tag.DECISION: conversation.decisions,
        Tag.ACTION: None if actions is None else [at for at, _ in actions],
        Tag.QUESTION: conversation.open_questions,
    }
    labels = np.full((len(conversation.messages), len(Tag)), _UNKNOWN, dtype=np.float32)
    for tag, positions in tagged.items():
        if positions is not None:
            labels[:, tag] = np.isin(range(len(labels)), positions)
    labels[:, Tag.CHATTER] = conversation.is_chatter
    return labels


def _as_linked(example: _Example, strangers: Sequence[Note], chance: random.Random) -> _Example:
    """With the faults that the linker makes: lost messages, strays, and a late start or an early end."""
    rows = [
        (note, labels)
        for note, labels in zip(example.notes, example.labels.copy(), strict=True)
        if labels[Tag.OPENING] == 1 or labels[Tag.OUTCOME] == 1 or chance.random() > 0.08
    ] or [(example.notes[0], example.labels[0])]
    stray = np.where(rows[0][1] == _UNKNOWN, _UNKNOWN, 0).astype(np.float32)
    stray[Tag.SUPERSEDED : Tag.CHATTER], stray[Tag.CHATTER] = _UNKNOWN, rows[0][1][Tag.CHATTER]
    if not stray[Tag.CHATTER]:
        for stranger in chance.sample(strangers, min(len(strangers), chance.randint(0, 1 + len(rows) // 8))):
            rows.insert(chance.randint(0, len(rows)), (stranger, stray))
        if chance.random() < 0.1:  # An opening that nobody has answered yet is still worth telling.
            rows = rows[
                : 1 + max(at for at, (_, labels) in enumerate(rows) if at == 0 or labels[Tag.OPENING] == 1)
            ]
            for _, labels in rows:
                labels[Tag.SUPERSEDED : Tag.CHATTER] = _UNKNOWN
    notes = [note for note, _ in rows]
    if chance.random() < 0.5:
        notes = [
            replace(n, message=replace(n.message, text=re.sub(r"^@(\w+)", r"\1:", n.message.text)))
            for n in notes
        ]
    return _Example(notes, np.stack([labels for _, labels in rows]))


def _loss(scores: Tensor, labels: Tensor, real: Tensor) -> Tensor:
    known = (labels != _UNKNOWN) & real[..., None]
    weights = torch.tensor([_WEIGHTS.get(tag, 4) for tag in Tag], device=DEVICE)
    each = binary_cross_entropy_with_logits(scores, labels.clamp(min=0).expand_as(scores), reduction="none")
    loss = (each * known * weights).sum((2, 3)) / 12
    for tag, weight in ((Tag.OPENING, 0.6), (Tag.OUTCOME, 1.0)):
        right = labels[..., tag] == 1
        options = torch.nn.functional.pad(scores[..., tag].masked_fill(~real, -1e4), (0, 1))
        right = torch.cat([right, ~right.any(1, keepdim=True)], 1)
        surprise = options.logsumexp(-1) - options.masked_fill(~right, -1e4).logsumexp(-1)
        loss = loss + weight * surprise * known[:, 0, tag]
    chatter = (scores[..., Tag.CHATTER] * real).sum(-1) / real.sum(-1)
    return (
        loss
        + binary_cross_entropy_with_logits(
            chatter, labels[:, 0, Tag.CHATTER].expand_as(chatter), reduction="none"
        )
    ).mean()


def train_selector(
    conversations: Sequence[Conversation], out: Path, epochs: int = 4, rate: float = 1.5e-3
) -> None:
    """Leaves `role/` and `selector.onnx` in `out`."""
    messages = [message for conversation in conversations for message in conversation.chat()]
    vectors = embed(TunableEncoder(shipped.MEANING), [message.text for message in messages])
    notes = {message.id: Note(message, "", vector) for message, vector in zip(messages, vectors, strict=True)}
    idle = {
        room: [notes[m.id] for each in members for at, m in enumerate(each.chat()) if at not in each.evidence]
        for room, members in by_room(conversations).items()
    }
    chance = random.Random(0)
    examples = []
    for conversation in conversations:
        whole = _Example([notes[message.id] for message in conversation.chat()], _labels(conversation))
        examples += [
            _as_linked(whole, idle.get(conversation.room or "", []), chance) for _ in range(epochs - 1)
        ]
        examples.append(whole)
    encoder = TunableEncoder(shipped.MEANING, rank=16)
    sample = features(examples[0].notes)
    selector = Selector(sample["rows"].shape[1])

    def loss_of(step: int) -> Tensor:
        batch = batches[step]
        lengths = torch.tensor([len(each.notes) for each in batch])
        # Against an untrained selector, the encoder's best move is to say nothing, and it never recovers.
        with torch.set_grad_enabled(step >= _SELECTOR_ALONE):
            role = encoder([as_read(note.message.text) for each in batch for note in each.notes])
        rows = pad_sequence([torch.from_numpy(features(each.notes)["rows"]) for each in batch], True)
        labels = pad_sequence([torch.from_numpy(each.labels) for each in batch], True, _UNKNOWN)
        scores = selector.members(
            rows.to(DEVICE), pad_sequence(list(role.split(lengths.tolist())), True), lengths
        )
        return _loss(scores, labels.to(DEVICE), (torch.arange(rows.shape[1]) < lengths[:, None]).to(DEVICE))

    chance.shuffle(examples)
    batches = [examples[start : start + 16] for start in range(0, len(examples), 16)]
    train(
        torch.nn.ModuleList([encoder, selector]), range(len(batches)), loss_of, rate=rate, folder=out / "role"
    )
    save_adapter(encoder.model, out / "role")
    export(selector, sample, out / "selector.onnx")
