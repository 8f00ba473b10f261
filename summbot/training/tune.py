"""Teaches a seq2seq checkpoint the bot's three writing tasks: titles, sentences and answers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from summbot.chat import UserError
from summbot.digest.transcript import Transcript
from summbot.digest.write import acceptable
from summbot.models import student
from summbot.models.checkpoints import adapter_base, locate, resolve_preset
from summbot.models.convert.export import quieten_libraries
from summbot.models.convert.fetch import fetch
from summbot.models.vocabulary import character_test
from summbot.training.conversations import Conversation
from summbot.training.loop import (
    DEVICE,
    batches_for,
    console,
    save_adapter,
    train,
    with_lora,
    without_dropout,
)
from summbot.training.tasks import labelled

Pair = tuple[str, str]  # A prompt and its target.
IGNORED = -100  # A label that torch leaves out of the loss.
_BATCH = 16
_EPOCHS = 2


def pair_length(pair: Pair) -> int:
    """For batching. Titles are short, so they share batches with each other."""
    return len(pair[0]) * (1 if len(pair[1]) > 45 else 100)


class Trainee:
    """A T5, Pegasus or BART checkpoint, or an adapter on one."""

    def __init__(self, name: str) -> None:
        self.source = locate(resolve_preset(name))
        if Path(self.source, student.DESCRIPTION).is_file():
            raise UserError(f"{name} is a distilled student. Train its teacher, and then distill again.")
        self.checkpoint = fetch(self.source)
        quieten_libraries()
        self.tokenizer: Any = AutoTokenizer.from_pretrained(self.checkpoint.base)
        self.knows = character_test(AutoTokenizer.from_pretrained(self.checkpoint.base).backend_tokenizer)

    def inputs(self, model: Any, prompts: Sequence[str], targets: Sequence[str] | None = None) -> Any:
        limit = min(getattr(model.config, "max_position_embeddings", 512), 512)
        options = {"padding": True, "truncation": True, "max_length": limit, "return_tensors": "pt"}
        inputs = self.tokenizer(list(prompts), text_target=targets and list(targets), **options)
        if targets:
            inputs["labels"][inputs["labels"] == self.tokenizer.pad_token_id] = IGNORED
        return inputs.to(DEVICE)

    def learn(self, pairs: Sequence[Pair], out: Path, steps: int | None, rate: float) -> list[float]:
        """Leaves a LoRA adapter in `out`, and returns the losses."""
        model = AutoModelForSeq2SeqLM.from_pretrained(self.checkpoint.base, dtype=torch.float32)
        if self.checkpoint.adapter:  # An adapter goes on from what it has learned.
            model = PeftModel.from_pretrained(model, self.source, is_trainable=True)
        else:
            model = with_lora(model, 8, task_type="SEQ_2_SEQ_LM")
        model.peft_config["default"].base_model_name_or_path = adapter_base(self.source) or self.source
        without_dropout(model)

        def loss_of(batch: list[Pair]) -> torch.Tensor:
            prompts, targets = zip(*batch, strict=True)
            loss: torch.Tensor = model(**self.inputs(model, prompts, targets), use_cache=False).loss
            return loss

        batches = batches_for(pairs, _BATCH, steps, _EPOCHS, pair_length)
        losses = train(model, batches, loss_of, rate=rate, folder=out)
        save_adapter(model, out)
        for stale in (student.DESCRIPTION, student.DECODER):  # They would make it load as a student.
            (out / stale).unlink(missing_ok=True)
        return losses


def examples(conversations: Sequence[Conversation], knows: Callable[[str], bool]) -> list[Pair]:
    """A target that the bot's own checks would reject would teach it to invent."""
    pairs = []
    for conversation in conversations:
        for job, target in labelled(conversation):
            transcript = Transcript(job.messages, knows)
            disguised = transcript.disguise(target)
            if acceptable(disguised, job, transcript) and all(map(knows, disguised)):
                pairs.append((job.prompt(transcript), disguised))
    return pairs


def tune(
    conversations: Sequence[Conversation], out: Path, model_name: str, steps: int | None = None
) -> list[float]:
    """Leaves a LoRA adapter in `out`. Conversations whose `split` is not "train" are left out."""
    trainee = Trainee(model_name)
    pairs = examples([each for each in conversations if each.split == "train"], trainee.knows)
    if not pairs:
        raise UserError(
            'No conversation to learn from. Each needs "messages", "evidence", and a "title" or "summary" '
            "that keeps to the words of its messages."
        )
    console.print(f"{len(pairs)} examples from {len(conversations)} conversations.")
    return trainee.learn(pairs, out, steps, rate=1e-3)
