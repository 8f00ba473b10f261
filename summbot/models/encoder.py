"""Small BERT-like models: one embeds texts, one scores pairs of texts, and one finds answers."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from summbot.models import runtime
from summbot.models.cache import converted
from summbot.models.runtime import Floats

TEXT_TOKENS = 96
PAIR_TOKENS = 256
PAGE_TOKENS = 512
OUTSIDE = -1e4  # The logit of a token that does not count.
_BATCH_TOKENS = 384


class Bert:
    def __init__(self, folder: Path, threads: int, max_tokens: int) -> None:
        manifest = runtime.read_manifest(folder)
        self.identity: str = manifest["identity"]
        self._width: int = manifest["width"]
        self._tokenizer = runtime.open_tokenizer(folder, min(max_tokens, manifest["positions"]))
        self._graph = runtime.open_graph(folder / "encoder.onnx", threads)

    def _run(self, encodings: Sequence[Encoding]) -> Iterator[tuple[list[int], Floats, NDArray[np.bool_]]]:
        """For each batch: its indices, the graph's output, and which tokens are real."""
        for batch in runtime.batches_by_length([len(each) for each in encodings], _BATCH_TOKENS):
            tokens = [encodings[index].ids for index in batch]
            real = runtime.real_tokens(tokens)
            inputs = {
                "tokens": runtime.padded(tokens),
                "segments": runtime.padded([encodings[index].type_ids for index in batch]),
                "positions": np.arange(real.shape[1], dtype=np.int64),
                "bias": runtime.padding_bias(real, real.shape[1]),
            }
            yield batch, self._graph.run(None, inputs)[0], real


class Encoder(Bert):
    def embed(self, texts: Sequence[str]) -> Floats:
        """Each text's mean last hidden state, [texts, width], not normalised."""
        encodings = [self._tokenizer.encode(runtime.tokenizable(text, TEXT_TOKENS)) for text in texts]
        vectors = np.empty((len(texts), self._width), np.float32)
        for batch, states, real in self._run(encodings):
            vectors[batch] = states.mean(axis=1, where=real[:, :, None])
        return vectors


class PairScorer(Bert):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """The classifier's logits, [pairs, labels]. The longer text of a pair is cut first."""
        cut = partial(runtime.tokenizable, max_tokens=PAIR_TOKENS)
        encodings = [self._tokenizer.encode(cut(first), cut(second)) for first, second in pairs]
        logits = np.empty((len(pairs), self._width), np.float32)
        for batch, output, _ in self._run(encodings):
            logits[batch] = output
        return logits


class Finder(Bert):
    def find(self, query: str, pages: Sequence[Sequence[str]]) -> list[Floats]:
        """For each line of each page, the log odds that it answers, against the page holding no answer."""
        encoded = [encode_page(self._tokenizer, query, lines) for lines in pages]
        odds = {}
        for batch, output, _ in self._run([encoding for encoding, _ in encoded]):
            for index, logits in zip(batch, output, strict=True):
                inside = encoded[index][1]
                # The logits say where an answer starts and ends. The first token stands for no answer.
                of_lines = np.where(inside[:, :, None], logits[: inside.shape[1]] - logits[0], OUTSIDE)
                odds[index] = np.logaddexp.reduce(of_lines, axis=1).mean(axis=1)
        return [odds[index] for index in range(len(pages))]


def encode_page(tokenizer: Tokenizer, query: str, lines: Sequence[str]) -> tuple[Encoding, NDArray[np.bool_]]:
    """The tokens, and which of them belong to which line: [lines, tokens]."""
    asked, *said = (runtime.tokenizable(text, TEXT_TOKENS * 2) for text in (query, *lines))
    encoding = tokenizer.encode([asked], [f"{line}\n" for line in said], is_pretokenized=True)
    owners = [
        line if part == 1 else -1 for line, part in zip(encoding.word_ids, encoding.sequence_ids, strict=True)
    ]
    return encoding, np.arange(len(lines))[:, None] == owners


def load_encoder(name: str, *, threads: int = 0) -> Encoder:
    """Load a hub id, a model folder or a LoRA adapter folder."""
    return Encoder(converted(name, "encoder"), threads, TEXT_TOKENS)


def load_pair_scorer(name: str, *, threads: int = 0) -> PairScorer:
    """Load a hub id, a model folder or a LoRA adapter folder."""
    return PairScorer(converted(name, "scorer"), threads, PAIR_TOKENS)


def load_finder(name: str, *, threads: int = 0) -> Finder:
    """Load a hub id, a model folder or a LoRA adapter folder."""
    return Finder(converted(name, "finder"), threads, PAGE_TOKENS)
