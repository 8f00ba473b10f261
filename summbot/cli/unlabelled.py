"""What `adapt` and `distill` do before and after training."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from summbot.chat import UserError
from summbot.cli.chats import read_rooms
from summbot.cli.wiring import load_models
from summbot.digest.interfaces import Encoder, PairScorer, Writer
from summbot.digest.pipeline import Pipeline
from summbot.models.checkpoints import locate, resolve_preset
from summbot.models.seq2seq import load_seq2seq

if TYPE_CHECKING:
    from summbot.training.tasks import Task

WORK = "summbot-work"  # In the output folder, until the run has finished.
_MESSAGES_A_PROMPT = 3


@dataclass(frozen=True)
class Run:
    tasks: "list[Task]"
    writer: Writer
    verifier: PairScorer
    encoder: Encoder
    work: Path


@contextmanager
def self_training(data: Path, out: Path, model: str, prompts: int, *, all_rooms: bool) -> Iterator[Run]:
    if locate(resolve_preset(model)) == str(out.resolve()):
        raise UserError("--out is the folder of --model, which must stay as it is. Choose another.")
    rooms = read_rooms(data, _MESSAGES_A_PROMPT * prompts, all_rooms=all_rooms)
    # Only now, so that a bad file is reported without waiting for torch.
    from summbot.training import tasks
    from summbot.training.loop import console, make_folder

    make_folder(out)
    models, failures = load_models(model, answering=False)
    if not (models.writer and models.verifier and models.readers):
        raise failures[0]
    conversations = tasks.linked(rooms, Pipeline(models), out / WORK)
    learned, held_back = tasks.hold_back(tasks.unlabelled(conversations, prompts))
    console.print(f"{len(learned)} prompts from {len(rooms)} rooms, and {len(held_back)} held back.")
    yield Run(learned, models.writer, models.verifier, models.readers.meaning, out / WORK)
    trained = load_seq2seq(str(out))
    with console.status("Comparing…"):
        verdict = tasks.compare(held_back, models.writer, trained, models.verifier)
    shutil.rmtree(out / WORK)
    print(f"{verdict}\nTo use it, pass --model {out}, or set model.name in the config.")
