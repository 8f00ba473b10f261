"""Trains the verifier of sentences."""

from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from summbot.models.convert.fetch import fetch
from summbot.models.encoder import PAIR_TOKENS
from summbot.training.loop import DEVICE, batched, save_adapter, train, with_lora
from summbot.training.verdicts import Pair


def train_verifier(base: str, pairs: Sequence[Pair], out: Path, epochs: int) -> None:
    """Leaves a LoRA adapter whose first logit says yes."""
    folder = fetch(base).base
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    _put_first(model.classifier.out_proj, model.config.label2id["entailment"])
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
