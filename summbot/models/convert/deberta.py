"""The graph of a DeBERTa-v3 classifier, with the same inputs as a BERT graph."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from summbot.models.convert.bert import add_and_norm
from summbot.models.convert.graph import Graph, array


def export_deberta(model: Any, folder: Path) -> dict[str, Any]:
    """Write the graph and return its manifest."""
    config, body = model.config, model.base_model
    extras = config.position_biased_input or config.type_vocab_size or body.encoder.conv
    if extras or not getattr(config, "share_att_key", False) or len(config.pos_att_type) != 2:
        raise ValueError("of the DeBERTa models, only v3 is supported")
    heads, longest = config.num_attention_heads, config.max_position_embeddings
    by_distance = body.encoder.get_rel_embedding()
    distances = body.encoder.get_rel_pos(torch.empty(longest, 1))[0].numpy()
    rows = np.clip(distances + len(by_distance) // 2, 0, len(by_distance) - 1)

    graph = Graph()
    states = graph.embed(array(body.embeddings.word_embeddings.weight), graph.input("tokens", integers=True))
    states = graph.norm(states, body.embeddings.LayerNorm)
    graph.input("segments", integers=True)
    positions, padding = graph.input("positions", integers=True), graph.input("bias")
    row = graph.op("Gather", graph.op("Gather", rows, positions), positions, axis=1)
    row = graph.op("Expand", graph.op("Expand", row, graph.op("Shape", padding)), np.array([1, heads, 1, 1]))
    for layer in tqdm(body.encoder.layer, desc="Converting", unit="layer"):
        own = layer.attention.self
        scale = (3 * own.attention_head_size) ** -0.5  # A score has three terms.
        qkv = graph.project(states, own.query_proj, own.key_proj, own.value_proj)
        of_queries = _against(graph, qkv[0], scale * own.key_proj(by_distance), heads)
        of_keys = _against(graph, qkv[1], scale * own.query_proj(by_distance), heads)
        of_keys = graph.op("Transpose", of_keys, perm=[0, 1, 3, 2])
        bias = graph.op("Add", padding, graph.op("GatherElements", of_queries, row, axis=3))
        bias = graph.op("Add", bias, graph.op("GatherElements", of_keys, row, axis=2))
        [mixed] = graph.attend(qkv, bias, heads, scale)
        states = add_and_norm(graph, states, mixed, layer.attention.output)
        inner = graph.activate(graph.linear(states, layer.intermediate.dense), config.hidden_act)
        states = add_and_norm(graph, states, inner, layer.output)
    pooler, head = model.pooler.dense, model.classifier
    first = graph.op("Gather", states, np.int64(0), axis=1)
    pooled = graph.op("Gemm", first, array(pooler.weight), array(pooler.bias), transB=1)
    pooled = graph.activate(pooled, config.pooler_hidden_act)
    graph.output(graph.op("Gemm", pooled, array(head.weight), array(head.bias), transB=1))
    graph.save(folder / "encoder.onnx")
    return {"width": config.num_labels, "positions": longest}


def _against(graph: Graph, states: str, table: Any, heads: int) -> str:
    """Each token's score for each distance, [batch, heads, tokens, distances]."""
    split = graph.op("Reshape", states, np.array([0, 0, heads, -1]))
    columns = array(table).reshape(len(table), heads, -1).transpose(1, 2, 0)
    return graph.op("MatMul", graph.op("Transpose", split, perm=[0, 2, 1, 3]), columns)
