"""Time generation against transformers in fp32 and stock CTranslate2 in int8, side by side.

    python benchmarks/generation.py DATA

DATA holds chats/team.jsonl (one conversation a line, as {"messages": [{"author", "text"}]}) and
pegasus/ (the configuration and tokenizer of google/pegasus-cnn_dailymail, without weights).
The Pegasus rows use random weights: they time the shape, and no draft is ever accepted.
Run it on an idle machine: the baselines slow down many times over when they share a core.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import torch
import transformers

from summbot.models.cache import CACHE_VARIABLE
from summbot.models.checkpoints import locate, resolve_preset
from summbot.models.convert.export import load_checkpoint
from summbot.models.convert.fetch import Checkpoint, fetch
from summbot.models.seq2seq import load_seq2seq

MAX_TOKENS = 35
RANDOM_MODEL_TOKENS = 20  # random weights never write an end token
STOCK_BATCH = 32

Generate = Callable[[list[str], int], list[str]]


def read_prompts(data: Path) -> list[str]:
    """A request to summarise each conversation's longest message."""
    lines = (data / "chats" / "team.jsonl").read_text(encoding="utf-8").splitlines()
    longest = [max(json.loads(line)["messages"], key=lambda each: len(each["text"])) for line in lines]
    wordy = [message for message in longest if len(message["text"].split()) >= 20]
    return [f"Summarize: {message['author']}: {message['text']}" for message in wordy]


def random_pegasus(data: Path, folder: Path) -> str:
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(data / "pegasus")
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(data / "pegasus").save_pretrained(folder)
    return str(folder)


class AdapterConverter(ctranslate2.converters.TransformersConverter):
    """The stock converter, given a model with its adapter merged."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(str(checkpoint.base))
        self._checkpoint = checkpoint

    def load_model(self, *_: Any, **__: Any) -> Any:
        return load_checkpoint("seq2seq", self._checkpoint)


def engines(name: str, folder: Path, threads: int, max_tokens: int) -> dict[str, Generate]:
    checkpoint = fetch(locate(resolve_preset(name)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.base)
    AdapterConverter(checkpoint).convert(str(folder), quantization="int8")
    model = load_checkpoint("seq2seq", checkpoint)
    stock = ctranslate2.Translator(str(folder), compute_type="int8", intra_threads=threads)
    ours = load_seq2seq(name, threads=threads)

    def with_transformers(prompts: list[str], beams: int) -> list[str]:
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        tokens = model.generate(**inputs, max_new_tokens=max_tokens, min_length=0, num_beams=beams)
        return [text.strip() for text in tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def with_ctranslate2(prompts: list[str], beams: int) -> list[str]:
        pieces = [tokenizer.convert_ids_to_tokens(tokenizer.encode(prompt)) for prompt in prompts]
        results = stock.translate_batch(
            pieces, beam_size=beams, max_decoding_length=max_tokens, max_batch_size=STOCK_BATCH
        )
        tokens = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return [text.strip() for text in tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def with_summbot(prompts: list[str], beams: int) -> list[str]:
        return [best[0][0] for best in ours.generate(prompts, max_tokens=max_tokens, candidates=beams)]

    return {"transformers": with_transformers, "CTranslate2": with_ctranslate2, "summbot": with_summbot}


def timed(generate: Generate, prompts: list[str], beams: int) -> tuple[float, list[str]]:
    start = time.perf_counter()
    texts = generate(prompts, beams)
    return 1000 * (time.perf_counter() - start) / len(prompts), texts


def compare(title: str, sides: dict[str, Generate], *, prompts: list[str], singles: int) -> None:
    print(f"\n{title}\n")
    print("| Beams | Prompts a call | transformers, one at a time | CTranslate2 | summbot | Speed-ups |")
    print("|---|---|---|---|---|---|")
    agreement = []
    for generate in sides.values():
        generate(prompts[-1:], 1)  # warm up
    for beams in (1, 3):
        # The sides take turns, so that a busy moment on the machine slows them alike.
        runs = [{side: timed(sides[side], [prompt], beams) for side in sides} for prompt in prompts[:singles]]
        alone = {side: sum(run[side][0] for run in runs) / len(runs) for side in sides}
        batched = {side: timed(sides[side], prompts, beams)[0] for side in ("CTranslate2", "summbot")}
        for size, times in ((1, alone), (len(prompts), batched)):
            slow, stock, ours = alone["transformers"], times["CTranslate2"], times["summbot"]
            print(
                f"| {beams} | {size} | {slow:.0f} ms | {stock:.0f} ms | {ours:.0f} ms "
                f"| {slow / ours:.1f}×, {stock / ours:.1f}× |"
            )
        agreement += runs
    for side in ("CTranslate2", "summbot"):
        same = sum(run[side][1] == run["transformers"][1] for run in agreement)
        print(f"{side} wrote the same text as transformers in {same} of {len(agreement)} runs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="google/flan-t5-base", help="a preset, hub id or folder")
    parser.add_argument("--prompts", type=Path, help="a JSON list of prompts, to use instead of DATA's")
    parser.add_argument("--singles", type=int, default=12, help="prompts to run one at a time")
    parser.add_argument("--batch", type=int, default=32, help="prompts to run in one call")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--no-pegasus", action="store_true")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    prompts = json.loads(options.prompts.read_bytes()) if options.prompts else read_prompts(options.data)
    report = partial(compare, prompts=prompts[: options.batch], singles=options.singles)
    with tempfile.TemporaryDirectory() as scratch:
        report(options.model, engines(options.model, Path(scratch, "model"), options.threads, MAX_TOKENS))
        if not options.no_pegasus:
            os.environ[CACHE_VARIABLE] = str(Path(scratch, "cache"))
            name = random_pegasus(options.data, Path(scratch, "pegasus"))
            sides = engines(name, Path(scratch, "stock"), options.threads, RANDOM_MODEL_TOKENS)
            report("Pegasus-large shape, random weights", sides)


if __name__ == "__main__":
    main()
