"""Small BERT-like models: one embeds texts, the other scores pairs of texts."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from summbot.models import runtime
from summbot.models.cache import converted
from summbot.models.runtime import Floats

TEXT_TOKENS = 96
PAIR_TOKENS = 256
_BATCH_TOKENS = 384


class _Bert:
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


class Encoder(_Bert):
    def embed(self, texts: Sequence[str]) -> Floats:
        """Each text's mean last hidden state, [texts, width], not normalised."""
        encodings = [self._tokenizer.encode(runtime.tokenizable(text, TEXT_TOKENS)) for text in texts]
        vectors = np.empty((len(texts), self._width), np.float32)
        for batch, states, real in self._run(encodings):
            vectors[batch] = states.mean(axis=1, where=real[:, :, None])
        return vectors


class PairScorer(_Bert):
    def score(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """The classifier's logits, [pairs, labels]. The longer text of a pair is cut first."""
        cut = partial(runtime.tokenizable, max_tokens=PAIR_TOKENS)
        encodings = [self._tokenizer.encode(cut(first), cut(second)) for first, second in pairs]
        logits = np.empty((len(pairs), self._width), np.float32)
        for batch, output, _ in self._run(encodings):
            logits[batch] = output
        return logits


def load_encoder(name: str, *, threads: int = 0) -> Encoder:
    """Load a hub id, a model folder or a LoRA adapter folder."""
    return Encoder(converted(name, "encoder"), threads, TEXT_TOKENS)


def load_pair_scorer(name: str, *, threads: int = 0) -> PairScorer:
    """Load a hub id, a model folder or a LoRA adapter folder."""
    return PairScorer(converted(name, "scorer"), threads, PAIR_TOKENS)
