"""Trains the two cross-encoders: the verifier of sentences and the reranker of answers."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from summbot.digest import answer
from summbot.digest.pipeline import Pipeline
from summbot.models.convert.fetch import fetch
from summbot.models.encoder import PAIR_TOKENS
from summbot.training.conversations import Conversation, as_written, by_room
from summbot.training.loop import DEVICE, batched, save_adapter, train, with_lora
from summbot.training.measures import excerpt_of
from summbot.training.verdicts import Pair


def answer_pairs(conversations: Sequence[Conversation], pipeline: Pipeline) -> Iterator[Pair]:
    """Each query against its answer and its nearest misses, with the context that the linker gives them."""
    chance = random.Random(0)
    rooms = [
        (members, pipeline.link(as_written(name, members).messages, []))
        for name, members in by_room(conversations).items()
    ]
    loose = [each for each in conversations if each.query and not each.room]
    for members in (loose[start : start + 5] for start in range(0, len(loose), 5)):
        rooms.append((members, [note for each in members for note in excerpt_of(pipeline, each).new]))
    for members, notes in rooms:
        for each in members:
            asked = [(query, set[str]()) for query in each.unanswerable]
            if each.query:
                asked.append((each.query, {each.chat()[at].id for at in each.answering()}))
            for query, answering in asked:
                hits = answer.shortlist(answer.retrieve(query, notes, pipeline.models))
                misses = [hit for hit in hits if hit.note.message.id not in answering]
                # Only the rooms label every message that answers, so only their near misses are sure.
                pool, count = (misses[:12], 6) if each.room else (misses[2:], 2)
                chosen = chance.sample(pool, min(count, len(pool)))
                chosen += (2 if each.room else 1) * [hit for hit in hits if hit.note.message.id in answering]
                yield from ((query, hit.passage(), hit.note.message.id in answering) for hit in chosen)


def train_scorer(base: str, pairs: Sequence[Pair], out: Path, epochs: int) -> None:
    """Leaves a LoRA adapter whose first logit says yes."""
    folder = fetch(base).base
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    if entailment := model.config.label2id.get("entailment"):
        _put_first(model.classifier.out_proj, entailment)
    model.name_or_path = base
    model = with_lora(model, 8, task_type="SEQ_CLS")

    def loss_of(batch: list[Pair]) -> torch.Tensor:
        firsts, seconds, labels = map(list, zip(*batch, strict=True))
        inputs = tokenizer(
            firsts, seconds, padding=True, truncation=True, max_length=PAIR_TOKENS, return_tensors="pt"
        )
        logits = model(**inputs.to(DEVICE)).logits[:, 0].float()
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.tensor(labels).to(logits))

    batches = batched(pairs, 24, epochs, lambda pair: len(pair[0]) + len(pair[1]))
    train(model, batches, loss_of, rate=6e-4, folder=out)
    save_adapter(model, out)


def _put_first(classifier: torch.nn.Linear, label: int) -> None:
    with torch.no_grad():
        classifier.weight[0] = classifier.weight[label]
        classifier.bias[0] = classifier.bias[label]
