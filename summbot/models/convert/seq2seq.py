"""The two graphs of a seq2seq model: one reads the prompts, one takes a decoder step."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from summbot.models.convert.graph import Graph, array, joined
from summbot.models.convert.layouts import FAMILIES, Attention, FeedForward, Stack
from summbot.models.convert.source import PARTS, attend_to_source, output_source
from summbot.models.search import Settings


def export_seq2seq(model: Any, folder: Path) -> dict[str, Any]:
    """Write the graphs and return their manifest."""
    family = FAMILIES.get(model.config.model_type)
    if family is None:
        raise ValueError(f"it is a {model.config.model_type} model, not one of {', '.join(FAMILIES)}")
    encoder, decoder = family(model.get_encoder()), family(model.get_decoder())
    with tqdm(total=len(encoder.layers) + len(decoder.layers), desc="Converting", unit="layer") as bar:
        _encoder_graph(encoder, decoder, bar).save(folder / "encoder.onnx")
        _decoder_graph(model, decoder, bar).save(folder / "decoder.onnx")
    stored = model.generation_config
    settings = Settings(
        start=stored.decoder_start_token_id,
        end=model.config.eos_token_id,
        forced_first=stored.forced_bos_token_id,
        length_penalty=1.0 if stored.length_penalty is None else stored.length_penalty,
        early_stopping=stored.early_stopping is True,
        no_repeat_ngram_size=stored.no_repeat_ngram_size or 0,
    )
    return {"positions": encoder.positions, "settings": asdict(settings)}


class _Stream:
    """The hidden states as they pass through one stack."""

    def __init__(self, graph: Graph, stack: Stack, key_positions: str) -> None:
        self._graph, self._stack = graph, stack
        self._states = graph.embed(stack.words, graph.input("tokens", integers=True))
        positions = graph.input("positions", integers=True)
        self._bias = graph.input("bias")
        if stack.by_position is not None:
            self._states = graph.op("Add", self._states, graph.op("Gather", stack.by_position, positions))
        if stack.by_distance is not None:
            keys = graph.op("Add", graph.op("Unsqueeze", key_positions, [1]), np.int64(stack.positions - 1))
            distances = graph.op("Sub", keys, graph.op("Unsqueeze", positions, [2]))
            learned = graph.op(
                "Transpose", graph.op("Gather", stack.by_distance, distances), perm=[0, 3, 1, 2]
            )
            self._bias = graph.op("Add", self._bias, learned)
        if not stack.norm_first:
            self._states = graph.norm(self._states, stack.norm)

    def attend_to_self(self, part: Attention, past: Sequence[str] = ()) -> list[str]:
        linears = [part.query, part.key, part.value]
        qkv = self._project(part, joined(*linears)) if past else self._project(part, *linears)
        mixed, *present = self._graph.attend(qkv, self._bias, part.heads, part.scale, past)
        self._add(part, mixed)
        return present

    def attend_to_source(self, part: Attention, source: Sequence[str], bias: str) -> None:
        [query] = self._project(part, part.query)
        self._add(part, attend_to_source(self._graph, query, part, source, bias))

    def feed_forward(self, part: FeedForward) -> None:
        first, *gated = self._project(part, *part.inner)
        inner = self._graph.activate(first, part.activation)
        self._add(part, self._graph.op("Mul", inner, *gated) if gated else inner)

    def result(self) -> str:
        return self._graph.norm(self._states, self._stack.norm) if self._stack.norm_first else self._states

    def _project(self, part: Attention | FeedForward, *linears: Any) -> list[str]:
        return self._graph.project(self._states, *linears, norm=part.norm if self._stack.norm_first else None)

    def _add(self, part: Attention | FeedForward, inner: str) -> None:
        self._states = self._graph.op("Add", self._states, self._graph.linear(inner, part.out))
        if not self._stack.norm_first:
            self._states = self._graph.norm(self._states, part.norm)


def _encoder_graph(encoder: Stack, decoder: Stack, bar: Any) -> Graph:
    """Gives each decoder layer's keys and values of the source."""
    graph = Graph()
    stream = _Stream(graph, encoder, key_positions="positions")
    for layer in encoder.layers:
        stream.attend_to_self(layer.own)
        stream.feed_forward(layer.feed)
        bar.update()
    output_source(graph, stream.result(), [layer.cross for layer in decoder.layers if layer.cross])
    return graph


def _decoder_graph(model: Any, decoder: Stack, bar: Any) -> Graph:
    """Gives the likeliest tokens' log-probabilities, those tokens, and the grown past."""
    graph = Graph()
    stream = _Stream(graph, decoder, key_positions=graph.input("slot_positions", integers=True))
    source_bias = graph.input("source_bias")
    filling = [graph.input(name, np.int32) for name in ("last_slots", "slots", "added")]
    present = []
    for number, layer in enumerate(decoder.layers):
        assert layer.cross
        past = [graph.input(f"past_{2 * number + n}") for n in (0, 1)]
        source = [graph.input(f"source_{len(PARTS) * number + n}", kind) for n, kind in enumerate(PARTS)]
        present += stream.attend_to_self(layer.own, [*past, *filling])
        stream.attend_to_source(layer.cross, source, source_bias)
        stream.feed_forward(layer.feed)
        bar.update()
    states = stream.result()
    if getattr(model.config, "scale_decoder_outputs", False):
        states = graph.op("Mul", states, np.float32(model.config.d_model**-0.5))
    logits = graph.linear(states, model.lm_head)
    if hasattr(model, "final_logits_bias") and model.final_logits_bias.any():
        logits = graph.op("Add", logits, array(model.final_logits_bias)[0])
    choices = graph.input("choices", integers=True)
    scores, tokens = graph.node("TopK", graph.op("LogSoftmax", logits), choices, results=2)
    graph.output(scores)
    graph.output(tokens, element=np.int64)
    graph.output(*present)
    return graph
