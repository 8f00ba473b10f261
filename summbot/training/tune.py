"""Teaches a seq2seq checkpoint the bot's three writing tasks: titles, sentences and answers."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import torch
from peft import PeftModel
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from summbot.chat import UserError
from summbot.digest.draft import shortened, title_job
from summbot.digest.transcript import Transcript
from summbot.digest.write import Job, acceptable, stands_alone
from summbot.models.checkpoints import adapter_base, locate, resolve_preset
from summbot.models.convert.fetch import fetch
from summbot.training.conversations import Conversation
from summbot.training.loop import DEVICE, batched, console, save_adapter, train, with_lora, without_dropout

_BATCH = 16
_EPOCHS = 2


def _targets(conversation: Conversation) -> Iterator[tuple[Job, str]]:
    messages = conversation.chat()
    if conversation.opening is None or not messages:
        return
    if conversation.title:
        yield title_job(messages[conversation.opening :]), conversation.title
    sentences = re.split(r"(?<=\.) (?=[A-Z])", conversation.summary or "")
    opening = messages[conversation.opening]
    if stands_alone(opening):
        yield (
            Job("sentence", (shortened(opening),)),
            (sentences[0] if conversation.sentence is None else conversation.sentence),
        )
    if conversation.query and (answer := conversation.answer):
        sources = [messages[at] for at in conversation.answering()]
        source = max(sources, key=lambda each: answer.startswith(each.author.name))
        if stands_alone(source):
            yield Job("answer", (shortened(source),), conversation.query), answer


def examples(conversations: Sequence[Conversation], knows: Callable[[str], bool]) -> list[tuple[str, str]]:
    """Prompts and targets. A target that the bot's own checks would reject would teach it to invent."""
    pairs = []
    for conversation in conversations:
        for job, target in _targets(conversation):
            transcript = Transcript(job.messages, knows)
            disguised = transcript.disguise(target)
            if acceptable(disguised, job, transcript) and all(map(knows, disguised)):
                pairs.append((job.prompt(transcript), disguised))
    return pairs


def tune(
    conversations: Sequence[Conversation], out: Path, model_name: str, steps: int | None = None
) -> list[float]:
    """Leaves a LoRA adapter in `out`. Conversations whose `split` is not "train" are left out."""
    source = locate(resolve_preset(model_name))
    base = adapter_base(source) or source
    folder = fetch(base).base
    tokenizer = AutoTokenizer.from_pretrained(folder)

    @cache
    def knows(character: str) -> bool:
        return bool(
            tokenizer.decode(tokenizer.encode(f"a{character}a"), skip_special_tokens=True) == f"a{character}a"
        )

    pairs = examples([each for each in conversations if each.split == "train"], knows)
    if not pairs:
        raise UserError(
            'No conversation to learn from. Each needs "messages", "evidence", and a "title" or "summary" '
            "that keeps to the words of its messages."
        )
    console.print(f"{len(pairs)} examples from {len(conversations)} conversations.")
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    if base == source:
        model = with_lora(model, 8, task_type="SEQ_2_SEQ_LM")
    else:  # An adapter goes on from what it has learned.
        model = PeftModel.from_pretrained(model, source, is_trainable=True)
    model.peft_config["default"].base_model_name_or_path = base
    without_dropout(model)
    limit = min(getattr(model.config, "max_position_embeddings", 512), 512)

    def loss_of(batch: list[tuple[str, str]]) -> torch.Tensor:
        prompts, targets = map(list, zip(*batch, strict=True))
        inputs = tokenizer(
            prompts, text_target=targets, padding=True, truncation=True, max_length=limit, return_tensors="pt"
        )
        inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
        loss: torch.Tensor = model(**inputs.to(DEVICE), use_cache=False).loss
        return loss

    epochs = math.ceil(steps / math.ceil(len(pairs) / _BATCH)) if steps else _EPOCHS
    # Titles are short, so they share batches with each other.
    batches = batched(pairs, _BATCH, epochs, lambda pair: len(pair[0]) * (1 if len(pair[1]) > 45 else 100))
    losses = train(model, batches[:steps], loss_of, rate=1e-3, folder=out)
    save_adapter(model, out)
    return losses
