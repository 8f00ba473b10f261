"""Generation against transformers and CTranslate2, on what the pipeline asks for a real backlog.

A topic is a title and, mostly, a sentence. The baselines slow down many times over when they share a core.
"""

import statistics
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import transformers
from platformdirs import user_cache_path

from benchmarks.baselines import CTranslate2, Transformers, random_pegasus
from benchmarks.common import BACKLOG, default_models, logs, timed
from summbot.cli.summary import make_card
from summbot.digest.draft import Draft
from summbot.digest.excerpt import Excerpt, conversations
from summbot.digest.pipeline import Pipeline, speakers_in
from summbot.digest.write import Job, drafts
from summbot.models.seq2seq import Seq2Seq, load_seq2seq

KEPT = user_cache_path("summbot") / "benchmarks"  # Converted baselines, for the next run.
RANDOM_MODEL_TOKENS = 14  # A title's limit, so that every side writes as many.
BATCH_RUNS = 3

Call = tuple[list[str], list[int], int]  # Prompts, the most tokens for each, and the beam's width.


def call_for(jobs: list[Job], ours: Seq2Seq, longest: int) -> Call:
    calls = []

    def note(prompts, *, max_tokens, candidates):
        calls.append((prompts, [min(limit, longest) for limit in max_tokens], candidates))
        return [[] for _ in prompts]

    drafts(
        jobs, SimpleNamespace(follows_instructions=ours.follows_instructions, knows=ours.knows, generate=note)
    )
    [call] = calls
    return call


def run(generate, call: Call) -> tuple[float, list[str]]:
    start = time.perf_counter()
    texts = [text.strip() for text in generate(*call)]
    return time.perf_counter() - start, texts


def compare(name: str, topics: list[list[Job]], *, alone: int, longest: int, batch_runs: int) -> float:
    """Gives transformers' seconds a topic. CTranslate2 counts with the faster of its two set-ups."""
    ours, slow = load_seq2seq(name), Transformers(name)
    folder = KEPT / f"ctranslate2-{ours.identity}"
    sides = {
        "transformers": slow.generate,
        "CTranslate2": CTranslate2(slow, folder, split=False).generate,
        "CTranslate2, split": CTranslate2(slow, folder, split=True).generate,
        "summbot": lambda prompts, limits, width: [
            best[0][0] for best in ours.generate(prompts, max_tokens=limits, candidates=width)
        ],
    }
    for generate in sides.values():
        generate(["Warm up"], [4], 3)
    single, batched, texts = defaultdict(list), defaultdict(list), defaultdict(list)
    # The sides take turns, so that a busy moment on the machine slows them alike.
    for number in range(alone):
        call = call_for(topics[number * len(topics) // alone], ours, longest)
        for side, generate in sides.items():
            seconds, written = run(generate, call)
            single[side].append(seconds)
            texts[side] += written
    call = call_for([job for jobs in topics for job in jobs], ours, longest)
    for side in list(sides)[1:] * batch_runs:
        batched[side].append(run(sides[side], call)[0] / len(topics))
    base = statistics.mean(single["transformers"])
    for label, times in ((f"One topic, mean of {alone}", single), (f"{len(topics)} topics at once", batched)):
        mean = {side: statistics.mean(each) for side, each in times.items()}
        stock, own = min(mean["CTranslate2"], mean["CTranslate2, split"]), mean["summbot"]
        listed = "; ".join(f"{side} {1000 * seconds:.0f} ms" for side, seconds in mean.items())
        print(f"  {label}: {listed}. {base / own:.1f}× transformers, {stock / own:.2f}× CTranslate2")
    for side in ("CTranslate2", "summbot"):
        same = sum(a == b for a, b in zip(texts[side], texts["transformers"], strict=True))
        print(f"  {side} wrote transformers' text for {same} of {len(texts[side])} prompts")
    return base


def main(data: Path) -> None:
    warnings.filterwarnings("ignore", module="peft")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    pipeline, log = Pipeline(default_models()), logs(data)[0]
    backlog = replace(log, messages=log.messages[:BACKLOG])
    whole = timed(lambda: make_card([backlog], pipeline))
    excerpts = [Excerpt(group) for group in conversations(pipeline.link(backlog.messages, []))]
    speakers = speakers_in(excerpts)
    topics = [jobs for each in excerpts if (jobs := Draft(each, speakers, pipeline.models.readers).jobs())]
    print("The default model")
    base = len(topics) * compare("flan-t5", topics, alone=12, longest=512, batch_runs=BATCH_RUNS)
    print(
        f"{BACKLOG} messages, {len(topics)} topics, through the whole pipeline: {whole:.1f} s. "
        f"transformers' generation alone, scaled from the sample: {base:.0f} s. {base / whole:.1f}×"
    )
    print(f"The Pegasus-large shape with random weights, at most {RANDOM_MODEL_TOKENS} tokens")
    name = random_pegasus(data, KEPT / "pegasus")
    compare(name, topics[:24], alone=4, longest=RANDOM_MODEL_TOKENS, batch_runs=1)
