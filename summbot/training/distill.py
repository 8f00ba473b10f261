"""Teaches a small student to write what a tuned teacher writes."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

from summbot.chat import UserError
from summbot.digest.interfaces import PairScorer, Writer
from summbot.digest.transcript import Transcript
from summbot.digest.write import Job
from summbot.models import shipped
from summbot.models.convert.export import quieten_libraries
from summbot.models.convert.fetch import fetch
from summbot.models.runtime import padded, real_tokens
from summbot.models.student import DECODER, DESCRIPTION, Variant
from summbot.models.student.network import Decoder
from summbot.models.student.words import MAX_PIECES, START, UNKNOWN, Lexicon, forms, split, tables
from summbot.training.loop import (
    DEVICE,
    batches_for,
    console,
    resumably,
    save_adapter,
    train,
    with_lora,
    without_dropout,
)
from summbot.training.tasks import LONGEST, NONE_ACCEPTED, accepted
from summbot.training.tune import Pair, pair_length

_BATCH = 32
_EPOCHS = 6
_COMMON_WORDS = 300  # They get embeddings, even if they are always copied.
_WRITTEN_WORDS = 1500
_COVERAGE = 0.2  # The weight of its loss.
_LAST_CHARACTER = 0x3000  # The scripts that follow are not written by any of the teachers.


def lessons(jobs: Sequence[Job], teacher: Writer, verifier: PairScorer, work: Path) -> list[Pair]:
    """What the teacher writes, where the verifier accepts it."""
    transcripts = {job: Transcript(job.messages, teacher.knows) for job in jobs}

    def prompt(job: Job) -> str:
        return job.prompt(transcripts[job], instruct=teacher.follows_instructions)

    def teach(batch: Sequence[Job]) -> list[list[str]]:
        written = teacher.generate(list(map(prompt, batch)), max_tokens=LONGEST)
        return accepted(batch, [[text for text, _ in each] for each in written], teacher.knows, verifier)

    kept = resumably(
        "Teaching",
        teach,
        jobs,
        key=lambda job: (teacher.identity, job.task, prompt(job)),
        size=256,
        folder=work,
    )
    pairs = [
        (job.prompt(transcripts[job]), text) for job, texts in zip(jobs, kept, strict=True) for text in texts
    ]
    console.print(f"The verifier accepts the teacher's text for {len(pairs)} of {len(jobs)} prompts.")
    if not pairs:
        raise UserError(NONE_ACCEPTED)
    return list(dict.fromkeys(pairs))


def _vocabulary(pairs: Sequence[Pair]) -> list[str]:
    used: Counter[str] = Counter()
    written: Counter[str] = Counter()
    for prompt, target in pairs:
        copies = {form for word in split(prompt) for form in forms(word)}
        used.update(split(target))
        written.update(word for word in split(target) if word not in copies)
    often = [*used.most_common(_COMMON_WORDS), *written.most_common(_WRITTEN_WORDS)]
    return sorted({word for word, count in often if count > 1})


def distill(
    pairs: Sequence[Pair],
    teacher: Writer,
    out: Path,
    *,
    steps: int | None = None,
    diversity: Variant,
) -> list[float]:
    """Leaves a student in `out`, and returns the losses."""
    base = fetch(shipped.MEANING).base
    quieten_libraries()
    tokenizer = AutoTokenizer.from_pretrained(base).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_PIECES)
    words = _vocabulary(pairs)
    lexicon = Lexicon(words, tokenizer)
    encoder = with_lora(
        AutoModel.from_pretrained(base, dtype=torch.float32, attn_implementation="eager"), 32, 1
    )
    encoder.peft_config["default"].base_model_name_or_path = shipped.MEANING
    without_dropout(encoder)
    decoder = Decoder(len(lexicon), encoder.config.hidden_size, diversity)

    def tensor(array: object) -> Tensor:
        return torch.as_tensor(array, device=DEVICE)

    def loss_of(batch: list[Pair]) -> Tensor:
        sources = [lexicon.read(prompt) for prompt, _ in batch]
        pieces = [source.pieces.ids for source in sources]
        states = encoder(tensor(padded(pieces)), tensor(real_tokens(pieces))).last_hidden_state
        states = states.take_along_dim(tensor(padded([source.starts for source in sources]))[..., None], 1)
        texts = tensor(
            padded(
                [[START, *lexicon.encode(pair[1], each)] for pair, each in zip(batch, sources, strict=True)]
            )
        )
        read = {name: tensor(table) for name, table in tables(sources).items()}
        chances, pointer, _, _, coverage = decoder(states, previous=texts[:, :-1], **read)
        surprise = -(chances.take_along_dim(texts[:, 1:, None], 2)[..., 0] + 1e-9).log()
        repeated = torch.minimum(pointer, coverage - pointer).sum(-1)
        # Padding is UNKNOWN too.
        loss: Tensor = (surprise + _COVERAGE * repeated)[texts[:, 1:] != UNKNOWN].mean()
        return loss

    batches = batches_for(pairs, _BATCH, steps, _EPOCHS, pair_length)
    losses = train(torch.nn.ModuleList([encoder, decoder]), batches, loss_of, rate=2e-3, folder=out)
    save_adapter(encoder, out)
    save_file({name: weight.half() for name, weight in decoder.state_dict().items()}, out / DECODER)
    alphabet = "".join(filter(teacher.knows, map(chr, range(_LAST_CHARACTER))))
    (out / DESCRIPTION).write_text(json.dumps({"diversity": diversity, "words": words, "alphabet": alphabet}))
    return losses
