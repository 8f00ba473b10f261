"""The one training loop: progress, checkpoints, and a GPU when there is one."""

import hashlib
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from peft import LoraConfig, get_peft_model
from rich.console import Console
from rich.progress import Progress
from safetensors.torch import load_file, save_file

Example = TypeVar("Example")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT = "checkpoint.pt"
_CHECKPOINT_EVERY = 50
console = Console(stderr=True, markup=False, highlight=False)


def with_lora(model: Any, rank: int, scale: float = 2, **options: Any) -> Any:
    torch.manual_seed(0)
    config = LoraConfig(r=rank, lora_alpha=int(scale * rank), target_modules="all-linear", **options)
    return get_peft_model(model, config)


def without_dropout(model: torch.nn.Module) -> None:
    """It takes a quarter of a CPU's time, and a short run on a small adapter does not need it."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0


def save_adapter(model: Any, folder: Path) -> None:
    """In half precision, which is all that survives the conversion to int8 anyway."""
    model.save_pretrained(folder, save_embedding_layers=False)
    weights = folder / "adapter_model.safetensors"
    save_file({name: tensor.half() for name, tensor in load_file(weights).items()}, weights)
    (folder / "README.md").unlink(missing_ok=True)  # PEFT's empty model card.


def batched(
    examples: Sequence[Example], size: int, epochs: int, length: Callable[[Example], int]
) -> list[list[Example]]:
    """Shuffled, with examples of similar length together, since padding costs as much as text."""
    shuffle = random.Random(0)
    batches = []
    for _ in range(epochs):
        order = sorted(examples, key=lambda example: length(example) * shuffle.uniform(0.85, 1.15))
        epoch = [order[start : start + size] for start in range(0, len(order), size)]
        batches += shuffle.sample(epoch, len(epoch))
    return batches


def train(
    model: torch.nn.Module,
    batches: Sequence[Example],
    loss_of: Callable[[Example], torch.Tensor],
    *,
    rate: float,
    folder: Path,
) -> list[float]:
    """One step a batch, resuming if the same run left a checkpoint in `folder`. Returns the losses."""
    model.to(DEVICE).train()
    learned = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(learned.values(), lr=rate, weight_decay=0.05)
    run = hashlib.sha256(
        ascii((len(batches), batches[0], [w.shape for w in learned.values()])).encode()
    ).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / CHECKPOINT
    losses: list[float] = []
    if checkpoint.exists() and (saved := torch.load(checkpoint, DEVICE, weights_only=True))["run"] == run:
        model.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        losses = saved["losses"]
        console.print(f"Resuming at step {len(losses)}.")
    quick_bf16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    with Progress(console=console) as progress:
        bar = progress.add_task("Training", total=len(batches), completed=len(losses))
        for step in range(len(losses), len(batches)):
            warmup, decay = (step + 1) / (0.05 * len(batches) + 1), 1 - step / len(batches)
            for group in optimizer.param_groups:
                group["lr"] = rate * min(warmup, decay)
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=quick_bf16):
                loss = loss_of(batches[step])
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(learned.values(), 1)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            progress.advance(bar)
            if len(losses) % _CHECKPOINT_EVERY == 0:
                state = {
                    "run": run,
                    "weights": learned,
                    "optimizer": optimizer.state_dict(),
                    "losses": losses,
                }
                torch.save(state, checkpoint.with_suffix(".tmp"))
                checkpoint.with_suffix(".tmp").replace(checkpoint)
                recent = sum(losses[-_CHECKPOINT_EVERY:]) / _CHECKPOINT_EVERY
                console.print(f"Step {len(losses)} of {len(batches)}: loss {recent:.3f}")
    checkpoint.unlink(missing_ok=True)
    model.eval()
    return losses
