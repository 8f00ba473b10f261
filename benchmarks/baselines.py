"""transformers and CTranslate2 as writers, with the same checkpoint and decoding settings as summbot."""

import os
from pathlib import Path

import ctranslate2
import torch
import transformers

from summbot.models.checkpoints import locate, resolve_preset
from summbot.models.convert.export import load_checkpoint
from summbot.models.convert.fetch import fetch

STOCK_BATCH = 32


def random_pegasus(data: Path, folder: Path) -> str:
    """Random weights time the shape. They never write an end token, and no draft is ever accepted."""
    if not (folder / "tokenizer.json").is_file():
        torch.manual_seed(0)
        config = transformers.AutoConfig.from_pretrained(data / "pegasus")
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(data / "pegasus").save_pretrained(folder)
    return str(folder)


class Transformers:
    """fp32, one prompt at a time."""

    def __init__(self, name: str) -> None:
        self.checkpoint = fetch(locate(resolve_preset(name)))
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.checkpoint.base)
        self.model = load_checkpoint("seq2seq", self.checkpoint)

    def generate(self, prompts: list[str], limits: list[int], candidates: int) -> list[str]:
        options = {"min_length": 0, "forced_eos_token_id": None}
        options |= {"num_beams": candidates, "num_return_sequences": candidates}
        outputs = [
            self.model.generate(**self.tokenizer(each, return_tensors="pt"), max_new_tokens=limit, **options)
            for each, limit in zip(prompts, limits, strict=True)
        ]
        return [self.tokenizer.decode(tokens[0], skip_special_tokens=True) for tokens in outputs]


class _Converter(ctranslate2.converters.TransformersConverter):
    """The stock converter, given a model with its adapter merged."""

    def __init__(self, source: Transformers) -> None:
        super().__init__(str(source.checkpoint.base))
        self._model = source.model

    def load_model(self, *_, **__):
        return self._model


class CTranslate2:
    """int8, either with all cores on one batch or with a batch on each core."""

    def __init__(self, source: Transformers, folder: Path, *, split: bool) -> None:
        if not (folder / "model.bin").is_file():
            _Converter(source).convert(str(folder), quantization="int8", force=True)
        self._workers = os.cpu_count() if split else 1
        self._translator = ctranslate2.Translator(
            str(folder),
            compute_type="int8",
            inter_threads=self._workers,
            intra_threads=os.cpu_count() // self._workers,
        )
        self._tokenizer = source.tokenizer
        self._length_penalty = source.model.generation_config.length_penalty or 1

    def generate(self, prompts: list[str], limits: list[int], candidates: int) -> list[str]:
        tokenizer = self._tokenizer
        results = self._translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(tokenizer.encode(prompt)) for prompt in prompts],
            beam_size=candidates,
            num_hypotheses=candidates,
            length_penalty=self._length_penalty,
            max_decoding_length=max(limits),  # It takes one limit. A title ends well before its own.
            max_batch_size=min(STOCK_BATCH, -(-len(prompts) // self._workers)),
        )
        tokens = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return tokenizer.batch_decode(tokens, skip_special_tokens=True)
