"""The decoder's memory for one batch of prompts.

Each prompt has one row of slots that only grows. A slot holds the keys and values of one scored
prefix's last token, and a prefix attends to the slots of its own ancestors. So beams and drafts
share a row, and nothing is reordered or undone when one of them is dropped.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnxruntime import InferenceSession

from summbot.models import runtime
from summbot.models.runtime import Floats
from summbot.models.search import Choices, Prefix

# The encoder is at full speed with this many tokens, and a larger batch only adds padding.
_ENCODER_TOKENS = 192


def _encode(encoder: InferenceSession, sources: Sequence[Sequence[int]]) -> list[Floats]:
    """Each decoder layer's keys and values, as [sources, heads, tokens, width]."""
    lengths = [len(source) for source in sources]
    whole: list[Floats] = []
    for batch in runtime.batches_by_length(lengths, _ENCODER_TOKENS):
        tokens, length = [sources[index] for index in batch], lengths[batch[-1]]
        inputs = {
            "tokens": runtime.padded(tokens),
            "positions": np.arange(length, dtype=np.int64)[None],
            "bias": runtime.padding_bias(runtime.real_tokens(tokens), length),
        }
        parts = encoder.run(None, inputs)
        _, heads, _, width = parts[0].shape
        whole = whole or list(np.zeros((len(parts), len(sources), heads, max(lengths), width), np.float32))
        for table, part in zip(whole, parts, strict=True):
            table[batch, :, :length] = part
    return whole


class Decoding:
    def __init__(
        self, encoder: InferenceSession, decoder: InferenceSession, sources: Sequence[Sequence[int]]
    ) -> None:
        self._decoder = decoder
        self._real = runtime.real_tokens(sources)
        self._source = _encode(encoder, sources)
        self._past = [part[:, :, :0] for part in self._source]
        self._slot_positions = np.zeros((len(sources), 0), np.int64)
        self._ancestry: list[dict[Prefix, list[int]]] = [{(): []} for _ in sources]

    def score(self, wanted: Sequence[Sequence[Prefix]], choices: int) -> list[dict[Prefix, Choices]]:
        """For each row, the likeliest tokens after each of its prefixes. Parents must come first."""
        positions = runtime.padded([[len(prefix) - 1 for prefix in row] for row in wanted])
        rows, width = positions.shape
        first_slot = self._slot_positions.shape[1]
        self._slot_positions = np.concatenate([self._slot_positions, positions], axis=1)
        bias = np.full((rows, 1, width, first_slot + width), runtime.HIDDEN)
        for row, (prefixes, ancestry) in enumerate(zip(wanted, self._ancestry, strict=True)):
            for column, prefix in enumerate(prefixes):
                ancestry[prefix] = [*ancestry[prefix[:-1]], first_slot + column]
                bias[row, 0, column, ancestry[prefix]] = 0
        inputs = {
            "tokens": runtime.padded([[prefix[-1] for prefix in row] for row in wanted]),
            "positions": positions,
            "slot_positions": self._slot_positions,
            "bias": bias,
            "source_bias": runtime.padding_bias(self._real, width),
            "choices": np.array([choices], np.int64),
            **{f"source_{index}": part for index, part in enumerate(self._source)},
            **{f"past_{index}": part for index, part in enumerate(self._past)},
        }
        scores, tokens, *self._past = self._decoder.run(None, inputs)
        return [
            {
                prefix: list(zip(tokens[row, column].tolist(), scores[row, column].tolist(), strict=True))
                for column, prefix in enumerate(prefixes)
            }
            for row, prefixes in enumerate(wanted)
        ]

    def drop(self, row: int) -> None:
        """Forget a row. The last one takes its place, so that no other is copied."""

        def without(rows: Any) -> Any:
            rows[row] = rows[-1]
            return rows[:-1]

        self._source, self._past = list(map(without, self._source)), list(map(without, self._past))
        self._real, self._slot_positions = without(self._real), without(self._slot_positions)
        self._ancestry = without(self._ancestry)
