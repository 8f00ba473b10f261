"""The decoder's memory for one batch of prompts.

Each prompt has one row of slots that only grows. A slot holds the keys and values of one scored
prefix's last token, and a prefix attends to the slots of its own ancestors. So beams and drafts
share a row, and nothing is reordered or undone when one of them is dropped.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession, IOBinding, OrtValue

from summbot.models import runtime
from summbot.models.search import Choices, Prefix

Tables = dict[str, NDArray[Any]]

# The encoder is at full speed with this many tokens, and a larger batch only adds padding.
_ENCODER_TOKENS = 192
# Each step writes into free slots. When they run out, the rows are copied with room for this many more steps.
_SPARE_STEPS = 13
# The int8 kernel is fastest on a multiple of this many columns.
_COLUMNS = 16


def _encode(encoder: InferenceSession, sources: Sequence[Sequence[int]], room: int) -> Tables:
    """For each decoder layer: keys, their steps, values and their steps, padded to `room` tokens."""
    lengths = [len(source) for source in sources]
    tables: Tables = {}
    for batch in runtime.batches_by_length(lengths, _ENCODER_TOKENS):
        tokens, length = [sources[index] for index in batch], lengths[batch[-1]]
        inputs = {
            "tokens": runtime.padded(tokens),
            "positions": np.arange(length, dtype=np.int64)[None],
            "bias": runtime.padding_bias(runtime.real_tokens(tokens), length),
        }
        for index, part in enumerate(encoder.run(None, inputs)):
            name, (_, heads, height, width) = f"source_{index}", part.shape
            if name not in tables:  # Values have a line for each token, and the others a column.
                sides = (room, width) if index % 4 == 2 else (height, room)
                tables[name] = np.zeros((len(sources), heads, *sides), part.dtype)
            tables[name][batch, :, :height, :width] = part
    return tables


class Decoding:
    def __init__(
        self,
        encoder: InferenceSession,
        decoder: InferenceSession,
        sources: Sequence[Sequence[int]],
        beams: int,
    ) -> None:
        self._spare_slots = beams * _SPARE_STEPS
        self._decoder = decoder
        self._outputs = [output.name for output in decoder.get_outputs()]
        lengths = np.array([len(source) for source in sources])
        room = -(-lengths.max() // _COLUMNS) * _COLUMNS
        self._source = _encode(encoder, sources, room)
        self._source["source_bias"] = runtime.padding_bias(np.arange(room) < lengths[:, None], 1)
        empty = self._source["source_2"][:, :, :0].astype(np.float32)
        self._past = {f"past_{index}": empty for index in range(len(self._outputs) - 2)}
        self._slot_positions = np.zeros((len(sources), 0), np.int64)
        self._ancestry: list[dict[Prefix, list[int]]] = [{(): []} for _ in sources]
        self._binding: IOBinding | None = None

    def score(self, wanted: Sequence[Sequence[Prefix]], choices: int) -> list[dict[Prefix, Choices]]:
        """For each row, the likeliest tokens after each of its prefixes. Parents must come first."""
        positions = runtime.padded([[len(prefix) - 1 for prefix in row] for row in wanted])
        rows, width = positions.shape
        lacking = max(map(self._filled, range(rows))) + width - self._slot_positions.shape[1]
        if lacking > 0:
            self._slot_positions = np.pad(self._slot_positions, [(0, 0), (0, lacking + self._spare_slots)])
        slots = self._slot_positions.shape[1]
        bias = np.full((rows, 1, width, slots), runtime.HIDDEN)
        for row, (prefixes, ancestry) in enumerate(zip(wanted, self._ancestry, strict=True)):
            for column, prefix in enumerate(prefixes):
                slot = self._filled(row)
                ancestry[prefix] = [*ancestry[prefix[:-1]], slot]
                self._slot_positions[row, slot] = positions[row, column]
                bias[row, 0, column, ancestry[prefix]] = 0
        inputs: Tables = {
            "tokens": runtime.padded([[prefix[-1] for prefix in row] for row in wanted]),
            "positions": positions,
            "slot_positions": self._slot_positions,
            "bias": bias,
            "last_slots": np.array([self._filled(row) - 1 for row in range(rows)], np.int32),
            "slots": np.array(slots, np.int32),
            "added": np.array([len(row) for row in wanted], np.int32),
            "choices": np.array([choices], np.int64),
        }
        scores, tokens = self._run_and_grow(inputs) if lacking > 0 else self._run_in_place(inputs)
        return [
            {
                prefix: list(zip(tokens[row][column], scores[row][column], strict=True))
                for column, prefix in enumerate(prefixes)
            }
            for row, prefixes in enumerate(wanted)
        ]

    def _filled(self, row: int) -> int:
        return len(self._ancestry[row]) - 1

    def _run_and_grow(self, inputs: Tables) -> list[Any]:
        scores, tokens, *grown = self._decoder.run(None, inputs | self._source | self._past)
        self._past, self._binding = dict(zip(self._past, grown, strict=True)), None
        return [scores.tolist(), tokens.tolist()]

    def _run_in_place(self, inputs: Tables) -> list[Any]:
        binding = self._binding or self._decoder.io_binding()
        for name in self._outputs[:2]:  # Each time, as their shapes change.
            binding.bind_output(name)
        if binding is not self._binding:
            self._binding, inputs = binding, inputs | self._source
            for (name, table), output in zip(self._past.items(), self._outputs[2:], strict=True):
                shared = OrtValue.ortvalue_from_numpy(table)
                binding.bind_ortvalue_input(name, shared)
                binding.bind_ortvalue_output(output, shared)
        for name, table in inputs.items():
            binding.bind_cpu_input(name, table)
        self._decoder.run_with_iobinding(binding)
        return [output.numpy().tolist() for output in binding.get_outputs()[:2]]

    def drop(self, row: int) -> None:
        """Forget a row. The last one takes its place, so that no other is copied."""

        def without(rows: Any) -> Any:
            rows[row] = rows[-1]
            return rows[:-1]

        self._source = {name: without(table) for name, table in self._source.items()}
        self._past = {name: without(table) for name, table in self._past.items()}
        self._slot_positions, self._ancestry = without(self._slot_positions), without(self._ancestry)
        self._binding = None
