"""The one training loop, and the work before it: progress, checkpoints, and a GPU when there is one."""

import hashlib
import json
import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import torch
from peft import LoraConfig, get_peft_model
from rich.console import Console
from rich.progress import Progress
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from summbot.chat import UserError

Example = TypeVar("Example")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
QUICK_BF16 = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
CHECKPOINT = "checkpoint.safetensors"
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


def make_folder(folder: Path) -> None:
    """Fails now if the result could not be saved later."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None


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


def batches_for(
    examples: Sequence[Example], size: int, steps: int | None, epochs: int, length: Callable[[Example], int]
) -> list[list[Example]]:
    """That many steps, or else that many epochs."""
    needed = math.ceil(steps / math.ceil(len(examples) / size)) if steps else epochs
    return batched(examples, size, needed, length)[:steps]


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
    learned = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(learned, lr=rate, weight_decay=0.05, fused=True)
    run = _digest((rate, len(batches), batches[0], batches[-1], [w.shape for w in learned]))
    make_folder(folder)
    checkpoint = folder / CHECKPOINT
    if losses := _restore(checkpoint, run, learned, optimizer):
        console.print(f"Resuming at step {len(losses)}.")
    with Progress(console=console) as progress:
        bar = progress.add_task("Training", total=len(batches), completed=len(losses))
        for step in range(len(losses), len(batches)):
            warmup, decay = (step + 1) / (0.05 * len(batches) + 1), 1 - step / len(batches)
            for group in optimizer.param_groups:
                group["lr"] = rate * min(warmup, decay)
            with torch.autocast(DEVICE.type, torch.bfloat16, enabled=QUICK_BF16):
                loss = loss_of(batches[step])
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(learned, 1)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            progress.advance(bar)
            if len(losses) % _CHECKPOINT_EVERY == 0:
                _save(checkpoint, run, learned, optimizer, losses)
                recent = sum(losses[-_CHECKPOINT_EVERY:]) / _CHECKPOINT_EVERY
                console.print(f"Step {len(losses)} of {len(batches)}: loss {recent:.3f}")
    checkpoint.unlink(missing_ok=True)
    model.eval()
    return losses


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _save(
    path: Path,
    run: str,
    weights: Sequence[torch.Tensor],
    optimizer: torch.optim.Optimizer,
    losses: list[float],
) -> None:
    tensors = {
        f"{at} {name}": tensor.detach()
        for at, weight in enumerate(weights)
        for name, tensor in {"weight": weight, **optimizer.state[weight]}.items()
    }
    save_file(tensors, path.with_suffix(".tmp"), {"run": run, "losses": json.dumps(losses)})
    path.with_suffix(".tmp").replace(path)


def _restore(
    path: Path, run: str, weights: Sequence[torch.Tensor], optimizer: torch.optim.Optimizer
) -> list[float]:
    """The losses so far, if the checkpoint is of this run."""
    if not path.exists():
        return []
    with safe_open(path, "pt") as file:
        notes = file.metadata()
    if notes["run"] != run:
        return []
    for key, tensor in load_file(path, DEVICE.type).items():
        at, name = key.split()
        if name == "weight":
            weights[int(at)].data.copy_(tensor)
        else:
            optimizer.state[weights[int(at)]][name] = tensor.clone()
    return list(json.loads(notes["losses"]))


def resumably(
    label: str,
    work: Callable[[Sequence[Example]], Sequence[Any]],
    items: Sequence[Example],
    *,
    key: Callable[[Example], object],
    size: int,
    folder: Path,
) -> list[Any]:
    """A JSON value for each item, worked out `size` at a time. What `folder` holds is not redone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / "results.jsonl"
    path.touch(0o600)
    done = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # An interruption can cut a line short.
            done.update(json.loads(line))
    keys = [_digest((label, key(item))) for item in items]
    waiting = list({each: item for each, item in zip(keys, items, strict=True) if each not in done}.items())
    with Progress(console=console) as progress, path.open("a", encoding="ascii") as file:
        bar = progress.add_task(label, total=len(items), completed=len(items) - len(waiting))
        for start in range(0, len(waiting), size):
            names, batch = zip(*waiting[start : start + size], strict=True)
            results = dict(zip(names, work(batch), strict=True))
            print("\n" + json.dumps(results), end="", file=file, flush=True)
            done.update(results)
            progress.advance(bar, len(batch))
            if not console.is_terminal:  # A log gets no bar.
                console.print(f"{label}: {progress.tasks[0].percentage:.0f}%")
    return [done[each] for each in keys]
