"""Write text through torch and transformers, for a GPU. The converted graphs suit only a CPU."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from summbot.chat import UserError
from summbot.models import runtime
from summbot.models.checkpoints import locate
from summbot.models.convert.export import load_checkpoint
from summbot.models.convert.fetch import fetch
from summbot.models.vocabulary import Vocabulary

_BATCH_TOKENS = 4096


def require_gpu() -> None:
    if not torch.cuda.is_available():
        raise UserError(
            f"model.device is cuda, but torch {torch.__version__} finds no GPU. Install NVIDIA's driver "
            "and a CUDA build of torch, or set model.device to cpu."
        )


class TorchWriter(Vocabulary):
    """Stands in for `Seq2Seq`. The folder gives it the same identity, which names the workers' queue."""

    def __init__(self, folder: Path, source: str, device: str) -> None:
        super().__init__(folder)
        if "student" in runtime.read_manifest(folder):
            raise UserError("A distilled student runs only on a CPU. Set model.device to cpu.")
        # In fp32, since T5 overflows in fp16.
        self._model = load_checkpoint("seq2seq", fetch(locate(source))).to(device).eval()
        stored = self._settings  # Only these: a checkpoint's own may sample, or pad to a least length.
        self._model.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=stored.start,
            eos_token_id=stored.end,
            pad_token_id=stored.end,
            forced_bos_token_id=stored.forced_first,
            no_repeat_ngram_size=stored.no_repeat_ngram_size,
        )
        self._turn = threading.Lock()  # One batch at a time bounds the GPU's memory.

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        """As `Seq2Seq.generate`."""
        sources, limits = self._read(prompts, max_tokens, candidates)
        written = {}
        for limit in set(limits):  # transformers takes one limit for a batch.
            alike = [at for at, each in enumerate(limits) if each == limit]
            for batch in runtime.batches_by_length([len(sources[at]) for at in alike], _BATCH_TOKENS):
                with self._turn:
                    texts = self._search([sources[alike[at]] for at in batch], limit, candidates)
                for row, at in enumerate(batch):
                    written[alike[at]] = texts[row * candidates : (row + 1) * candidates]
        return [written[at] for at in range(len(prompts))]

    def _search(self, sources: list[list[int]], limit: int, width: int) -> list[tuple[str, float]]:
        model, stored = self._model, self._settings
        beams: dict[str, Any] = {"num_beams": width, "num_return_sequences": width}
        if width > 1:
            beams |= {"length_penalty": stored.length_penalty, "early_stopping": stored.early_stopping}
        output = model.generate(
            torch.tensor(runtime.padded(sources), device=model.device),
            attention_mask=torch.tensor(runtime.real_tokens(sources), device=model.device).long(),
            max_new_tokens=limit,
            output_scores=True,
            return_dict_in_generate=True,
            **beams,
        )
        # A beam search's scores are log-probabilities already.
        scores = model.compute_transition_scores(
            output.sequences, output.scores, output.get("beam_indices"), normalize_logits=width == 1
        )
        texts = []
        for tokens, chances in zip(output.sequences[:, 1:].tolist(), scores.tolist(), strict=True):
            count = tokens.index(stored.end) + 1 if stored.end in tokens else len(tokens)
            texts.append((self._decode(tokens[:count]), sum(chances[:count]) / count))
        return texts
