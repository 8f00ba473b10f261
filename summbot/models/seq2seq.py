"""Write text with a T5, Pegasus or BART checkpoint."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from summbot.models import runtime
from summbot.models.cache import converted
from summbot.models.checkpoints import resolve_preset
from summbot.models.decoding import Decoding
from summbot.models.search import Search, Settings

# The decoder's memory grows with the batch's prompt tokens and with the slots that it will fill.
_BATCH_TOKENS = 2048
# About this many tokens pass through the decoder in the time it takes to read its weights.
_STEP_TOKENS = 12
# Batches that run side by side. Two cores do more with a batch each than by sharing every operator.
_STREAMS = 2


class Vocabulary:
    """All that can be known of a model without its weights."""

    def __init__(self, folder: Path) -> None:
        manifest = runtime.read_manifest(folder)
        self.identity: str = manifest["identity"]
        self.follows_instructions: bool = manifest["follows_instructions"]
        self._positions: int = manifest["positions"]
        self._settings = Settings(**manifest["settings"])
        self._tokenizer = runtime.open_tokenizer(folder, self._positions)
        self._survives = lru_cache(maxsize=4096)(lambda text: self._decode(self._encode(text)) == text)

    def knows(self, character: str) -> bool:
        """Whether the character survives the vocabulary unchanged. Of white space, only a space does."""
        return bool(self._survives(f"a{character}a"))

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(runtime.tokenizable(text, self._positions)).ids)

    def _decode(self, tokens: Sequence[int]) -> str:
        # Pegasus writes <n> between sentences.
        return " ".join(self._tokenizer.decode(list(tokens)).replace("<n>", " ").split())


class Seq2Seq(Vocabulary):
    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(folder)
        threads = threads or os.cpu_count() or 1
        self._streams = min(threads, _STREAMS)
        threads -= self._streams - 1  # A session counts one calling thread among its own.
        self._encoder = runtime.open_graph(folder / "encoder.onnx", threads)
        self._decoder = runtime.open_graph(folder / "decoder.onnx", threads)

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        """For each prompt, best first: a text and its tokens' mean log-probability.

        One candidate is greedy decoding, and more are a beam search of that width. A prompt is cut
        at the model's position limit, and a text that has not ended by `max_tokens` is cut there.
        `max_tokens` is one number for all the prompts, or one for each.
        """
        limits = [max_tokens] * len(prompts) if isinstance(max_tokens, int) else max_tokens
        if min([candidates, *limits]) < 1:
            raise ValueError("max_tokens and candidates must be at least 1")
        limits = [min(limit, self._positions) for limit in limits]
        sources = [self._encode(prompt) for prompt in prompts]
        jobs = list(zip(sources, limits, strict=True))
        searches = [Search(source, self._settings, candidates, limit) for source, limit in jobs]
        sizes = [len(source) + candidates * limit for source, limit in jobs]

        def run(batch: list[int]) -> None:
            decoding = Decoding(self._encoder, self._decoder, [sources[index] for index in batch])
            self._finish([searches[index] for index in batch], decoding, candidates)

        # Each group is dealt out, so that the streams get equal work. The longest go first.
        groups = reversed(list(runtime.batches_by_length(sizes, self._streams * _BATCH_TOKENS)))
        batches = [group[at :: self._streams] for group in groups for at in range(self._streams)]
        with ThreadPoolExecutor(self._streams) as pool:
            list(pool.map(run, filter(None, batches)))
        return [[(self._decode(tokens), score) for tokens, score in each.results()] for each in searches]

    def _finish(self, searches: list[Search], decoding: Decoding, width: int) -> None:
        while searches:
            wanted = [search.wanted(_STEP_TOKENS // len(searches)) for search in searches]
            answers = decoding.score(wanted, self._settings.choices_needed(width))
            for search, scored in zip(searches, answers, strict=True):
                search.scored.update(scored)
                search.advance()
            for row in reversed(range(len(searches))):
                if searches[row].done:
                    decoding.drop(row)
                    searches[row] = searches[-1]
                    searches.pop()


def seq2seq_folder(name: str) -> Path:
    return converted(resolve_preset(name), "seq2seq")


def load_seq2seq(name: str, *, threads: int = 0) -> Seq2Seq:
    """Load a preset, a hub id, a model folder or a LoRA adapter folder."""
    return Seq2Seq(seq2seq_folder(name), threads)
