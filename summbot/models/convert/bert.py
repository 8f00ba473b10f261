"""The graph of a BERT or RoBERTa model, with its classifier or its head for answers if it has one."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from summbot.models.convert.graph import Graph, array

_FAMILIES = ("bert", "roberta", "xlm-roberta")


def export_bert(model: Any, folder: Path, *, classify: bool, segments: bool) -> dict[str, Any]:
    """Write the graph and return its manifest."""
    config, body = model.config, model.base_model
    if config.model_type not in _FAMILIES:
        raise ValueError(f"it is a {config.model_type} model, not one of {', '.join(_FAMILIES)}")
    first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
    positions = array(body.embeddings.position_embeddings.weight)[first_position:]
    segment_table = array(body.embeddings.token_type_embeddings.weight)
    if not segments:
        segment_table = segment_table[[0, 0]]

    graph = Graph()
    words = array(body.embeddings.word_embeddings.weight)
    states = graph.embed(words, graph.input("tokens", integers=True))
    for name, table in (("positions", positions), ("segments", segment_table)):
        states = graph.op("Add", states, graph.op("Gather", table, graph.input(name, integers=True)))
    states = graph.norm(states, body.embeddings.LayerNorm)
    bias = graph.input("bias")
    for layer in tqdm(body.encoder.layer, desc="Converting", unit="layer"):
        own = layer.attention.self
        qkv = graph.project(states, own.query, own.key, own.value)
        [mixed] = graph.attend(qkv, bias, own.num_attention_heads, own.attention_head_size**-0.5)
        states = add_and_norm(graph, states, mixed, layer.attention.output)
        inner = graph.activate(graph.linear(states, layer.intermediate.dense), config.hidden_act)
        states = add_and_norm(graph, states, inner, layer.output)
    if spans := getattr(model, "qa_outputs", None):
        states = graph.op("Add", graph.op("MatMul", states, array(spans.weight.T)), array(spans.bias))
    graph.output(_classify(graph, states, model) if classify else states)
    graph.save(folder / "encoder.onnx")
    width = config.num_labels if classify else config.hidden_size
    return {"width": width, "positions": len(positions)}


def add_and_norm(graph: Graph, states: str, update: str, output: Any) -> str:
    return graph.norm(graph.op("Add", states, graph.linear(update, output.dense)), output.LayerNorm)


def _classify(graph: Graph, states: str, model: Any) -> str:
    if model.config.model_type == "bert":
        pooler, head = model.bert.pooler.dense, model.classifier
    else:
        pooler, head = model.classifier.dense, model.classifier.out_proj
    first = graph.op("Gather", states, np.int64(0), axis=1)
    pooled = graph.op("Gemm", first, array(pooler.weight), array(pooler.bias), transB=1)
    return graph.op("Gemm", graph.op("Tanh", pooled), array(head.weight), array(head.bias), transB=1)
