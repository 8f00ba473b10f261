"""Write text with a distilled student, in ONNX Runtime."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from summbot.models import runtime
from summbot.models.encoder import Bert
from summbot.models.search import Prefix, Search
from summbot.models.student.words import MAX_PIECES, Lexicon, Source, tables
from summbot.models.vocabulary import Vocabulary

ENCODER_FOLDER = "encoder"
STATES = ("own", "diverse", "coverage")
_BATCH_WORDS = 640


class _Encoder(Bert):
    def lexicon(self, words: Sequence[str]) -> Lexicon:
        return Lexicon(words, self._tokenizer)

    def states(self, sources: Sequence[Source]) -> runtime.Floats:
        """Of each word's first piece, as [source, word, width]."""
        table = np.zeros((len(sources), max(len(each.starts) for each in sources), self._width), np.float32)
        for batch, output, _ in self._run([source.pieces for source in sources]):
            for at, pieces in zip(batch, output, strict=True):
                table[at, : len(sources[at].starts)] = pieces[sources[at].starts]
        return table


class Student(Vocabulary):
    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(folder)
        student = runtime.read_manifest(folder)["student"]
        self._width: int = student["state_width"]
        # Each thread takes a batch of its own, as the products are too small to share.
        self._threads = threads or os.cpu_count() or 1
        self._encoder = _Encoder(folder / ENCODER_FOLDER, 1, MAX_PIECES)
        self._decoder = runtime.open_graph(folder / "decoder.onnx", 1)
        self._lexicon = self._encoder.lexicon(student["words"])

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        """As `Seq2Seq.generate`. A token is a word or a mark."""
        _, limits = self._read(prompts, max_tokens, candidates)
        sources = [self._lexicon.read(prompt) for prompt in prompts]
        searches = [Search((), self._settings, candidates, limit) for limit in limits]

        def run(batch: list[int]) -> None:
            self._finish([sources[at] for at in batch], [searches[at] for at in batch], candidates)

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(run, runtime.batches_by_length([len(s.starts) for s in sources], _BATCH_WORDS)))
        return [
            [(self._lexicon.decode(words, source), score) for words, score in search.results()]
            for source, search in zip(sources, searches, strict=True)
        ]

    def _finish(self, sources: Sequence[Source], searches: list[Search], width: int) -> None:
        read: dict[str, NDArray[Any]] = {"states": self._encoder.states(sources), **tables(sources)}
        sizes = self._width, self._width, read["parts"].shape[1]
        states = [np.zeros((len(sources), 1, size), np.float32) for size in sizes]
        beams: list[list[Prefix]] = [[()] for _ in sources]  # The prefixes that `states` belong to.
        while rows := [row for row, search in enumerate(searches) if not search.done]:
            if len(rows) < len(searches):
                searches = [searches[row] for row in rows]
                read = {name: table[rows] for name, table in read.items()}
            wanted = [search.wanted(0) for search in searches]
            parents = runtime.padded(
                [[beams[row].index(each[:-1]) for each in new] for row, new in zip(rows, wanted, strict=True)]
            )
            inputs = read | {
                name: state[np.c_[rows], parents] for name, state in zip(STATES, states, strict=True)
            }
            inputs["previous"] = runtime.padded([[prefix[-1] for prefix in new] for new in wanted])
            inputs["choices"] = np.array(self._settings.choices_needed(width))
            # With no diversity, the graph has dropped that state.
            used = {each.name: inputs[each.name] for each in self._decoder.get_inputs()}
            scores, words, *states = self._decoder.run(None, used)
            for search, new, best, chances in zip(
                searches, wanted, words.tolist(), scores.tolist(), strict=True
            ):
                for beam, prefix in enumerate(new):
                    search.scored[prefix] = list(zip(best[beam], chances[beam], strict=True))
                search.advance()
            beams = wanted
