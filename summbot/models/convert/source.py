"""Attention to the prompt, in bytes. Every step reads all its keys and values, so their size is its cost."""

from collections.abc import Sequence

import numpy as np

from summbot.models.convert.graph import ZERO, Graph
from summbot.models.convert.layouts import Attention

# What the encoder gives for each layer: keys, their steps, values, their steps.
PARTS = (np.uint8, np.float32, np.uint8, np.float32)
# From [batch, tokens, heads, width].
_TOKENS_BY_WIDTH, _WIDTH_BY_TOKENS = (0, 2, 1, 3), (0, 2, 3, 1)
_WHOLE_ROW = 2**20


def _by_head(
    graph: Graph, states: str, part: Attention, order: Sequence[int], step_order: Sequence[int]
) -> list[str]:
    split = graph.op("Reshape", states, [0, 0, part.heads, -1])
    # Before transposing, or ONNX Runtime's optimiser swaps the two and forgets to transpose the steps.
    quantized, steps = graph.quantize(split, part.key.out_features // part.heads, rows="heads")
    return [graph.op("Transpose", quantized, perm=order), graph.op("Transpose", steps, perm=step_order)]


def output_source(graph: Graph, states: str, readers: Sequence[Attention]) -> None:
    linears = [linear for reader in readers for linear in (reader.key, reader.value)]
    orders = [_WIDTH_BY_TOKENS, _TOKENS_BY_WIDTH] * len(readers)
    for projected, order in zip(graph.project(states, *linears), orders, strict=True):
        quantized, steps = _by_head(graph, projected, readers[0], order, _WIDTH_BY_TOKENS)
        graph.output(quantized, element=np.uint8)
        graph.output(steps)


def attend_to_source(graph: Graph, query: str, part: Attention, source: Sequence[str], bias: str) -> str:
    keys, key_steps, values, value_steps = source
    query, steps = _by_head(graph, query, part, _TOKENS_BY_WIDTH, _TOKENS_BY_WIDTH)
    scores = graph.multiply(query, keys, steps, np.float32(part.scale), ZERO, ZERO)
    shares = graph.op("Softmax", graph.op("Add", graph.op("Mul", scores, key_steps), bias))
    # None is negative, so they have the whole range of a byte.
    shares = graph.op("Mul", shares, value_steps)
    steps = graph.op("Mul", graph.op("ReduceMax", shares, [-1]), np.float32(1 / 255))
    shares = graph.op("QuantizeLinear", shares, steps, axis=-1, block_size=_WHOLE_ROW)
    mixed = graph.multiply(shares, values, steps, np.float32(1), "", ZERO)
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=_TOKENS_BY_WIDTH), [0, 0, -1])
