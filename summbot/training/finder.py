"""Teaches a question-answering model to point at the message that answers, or at none."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from summbot.chat import Note
from summbot.digest.interfaces import Floats, Head, Models, Readers
from summbot.digest.pipeline import Pipeline
from summbot.digest.retrieve import as_line, pages, relevance
from summbot.models.convert.fetch import fetch
from summbot.models.encoder import OUTSIDE, PAGE_TOKENS, encode_page
from summbot.training.conversations import Conversation, Question, as_written, by_room, questions
from summbot.training.loop import DEVICE, batched, save_adapter, train, with_lora, without_dropout
from summbot.training.measures import excerpt_of

_LINKER_NOISE = 2.2
_PAGES_WITHOUT_THE_ANSWER = 0.1
_FROZEN_LAYERS = 3


@dataclass(frozen=True, slots=True)
class Page:
    query: str
    lines: list[str]
    answering: list[bool]


class _Erring:
    """The linker knows its training rooms by heart. With noise it errs about as it does on others."""

    def __init__(self, linker: Head) -> None:
        self.identity, self._linker, self._chance = linker.identity, linker, np.random.default_rng(0)

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Floats:
        scores = self._linker.run(inputs)
        return scores + self._chance.gumbel(0, _LINKER_NOISE, scores.shape).astype(np.float32)


def _rooms(
    conversations: Sequence[Conversation], readers: Readers
) -> Iterator[tuple[list[Note], list[Question]]]:
    pipeline = Pipeline(Models(replace(readers, linker=_Erring(readers.linker))))
    for name, members in by_room(conversations).items():
        yield pipeline.link(as_written(name, members).messages, []), questions(members)
    loose = [each for each in conversations if each.query and not each.room]
    for members in (loose[start : start + 2] for start in range(0, len(loose), 4)):
        yield [note for each in members for note in excerpt_of(pipeline, each).new], questions(members)


def labelled_pages(conversations: Sequence[Conversation], readers: Readers) -> Iterator[Page]:
    """For each question, the page that answers it, or else the one that comes nearest."""
    chance = random.Random(0)
    for notes, asked in _rooms(conversations, readers):
        for query, answering in asked:
            read = [
                Page(query, [as_line(note) for note in page], [note.message.id in answering for note in page])
                for page in pages(relevance(query, notes, readers.meaning))
            ]
            yield from [page for page in read if any(page.answering)][:1]
            if not answering or chance.random() < _PAGES_WITHOUT_THE_ANSWER:
                yield from [page for page in read if not any(page.answering)][:1]


def train_finder(base: str, examples: Sequence[Page], out: Path, epochs: int) -> None:
    folder = fetch(base).base
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    tokenizer.backend_tokenizer.enable_truncation(PAGE_TOKENS)
    model = AutoModelForQuestionAnswering.from_pretrained(
        folder, dtype=torch.bfloat16, attn_implementation="eager"
    )
    model.name_or_path = base
    tuned = "|".join(map(str, range(_FROZEN_LAYERS, model.config.num_hidden_layers)))
    model = with_lora(model, 8, exclude_modules=rf"(?!.*\.layer\.({tuned})\.).*")
    without_dropout(model)

    def loss_of(batch: list[Page]) -> torch.Tensor:
        encoded = [encode_page(tokenizer.backend_tokenizer, page.query, page.lines) for page in batch]
        tokens = {"input_ids": [encoding.ids for encoding, _ in encoded]}
        # The CPU's kernels are compiled anew for each shape.
        output = model(**tokenizer.pad(tokens, pad_to_multiple_of=16, return_tensors="pt").to(DEVICE))
        losses = []
        for page, (_, inside), *ends in zip(
            batch, encoded, output.start_logits, output.end_logits, strict=True
        ):
            logits = torch.stack(ends, dim=1)[: inside.shape[1]].float()
            of_lines = (logits - logits[0]).where(torch.tensor(inside, device=DEVICE)[:, :, None], OUTSIDE)
            odds = torch.nn.functional.pad(of_lines.logsumexp(dim=1).mean(dim=1), (0, 1))
            right = [*page.answering, not any(page.answering)]
            losses.append(odds.logsumexp(dim=0) - odds[right].logsumexp(dim=0))
        return torch.stack(losses).mean()

    batches = batched(examples, 6, epochs, lambda page: sum(map(len, page.lines)))
    train(model, batches, loss_of, rate=4e-4, folder=out)
    save_adapter(model, out)
