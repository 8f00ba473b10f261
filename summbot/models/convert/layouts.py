"""Where each seq2seq family keeps its parts, told in one vocabulary."""

from dataclasses import dataclass
from typing import Any

import torch

from summbot.models.convert.graph import array
from summbot.models.runtime import Floats

_T5_POSITIONS = 512  # its positions are relative; this is the length it was trained on


@dataclass(frozen=True)
class Attention:
    norm: Any
    query: Any
    key: Any
    value: Any
    out: Any
    heads: int
    scale: float


@dataclass(frozen=True)
class FeedForward:
    norm: Any
    inner: list[Any]  # the activated layer, then the one that it gates, if any
    out: Any
    activation: str


@dataclass(frozen=True)
class Layer:
    own: Attention
    cross: Attention | None
    feed: FeedForward


@dataclass(frozen=True)
class Stack:
    """An encoder or a decoder."""

    words: Floats
    layers: list[Layer]
    norm: Any
    norm_first: bool  # before each sublayer and at the end; otherwise at the start and after each
    positions: int
    by_position: Floats | None = None  # [position, width], added to the words
    by_distance: Floats | None = None  # [key position - query position + positions - 1, heads]


def t5_stack(stack: Any) -> Stack:
    def attention(norm: Any, part: Any) -> Attention:
        return Attention(norm, part.q, part.k, part.v, part.o, part.n_heads, scale=1.0)

    def layer(block: Any) -> Layer:
        own, *cross, feed = block.layer
        dense = feed.DenseReluDense
        inner = [dense.wi_0, dense.wi_1] if stack.config.is_gated_act else [dense.wi]
        return Layer(
            attention(own.layer_norm, own.SelfAttention),
            attention(cross[0].layer_norm, cross[0].EncDecAttention) if cross else None,
            FeedForward(feed.layer_norm, inner, dense.wo, stack.config.dense_act_fn),
        )

    bias = stack.block[0].layer[0].SelfAttention.compute_bias(_T5_POSITIONS, _T5_POSITIONS)[0]
    return Stack(
        words=array(stack.embed_tokens.weight),
        layers=[layer(block) for block in stack.block],
        norm=stack.final_layer_norm,
        norm_first=True,
        positions=_T5_POSITIONS,
        by_distance=array(torch.cat([bias[:, -1, :-1], bias[:, 0, :]], dim=1).T),
    )


def bart_stack(stack: Any) -> Stack:
    """BART, and Pegasus, which differs only in where it normalises."""
    config = stack.config

    def attention(norm: Any, part: Any) -> Attention:
        projections = part.q_proj, part.k_proj, part.v_proj, part.out_proj
        return Attention(norm, *projections, part.num_heads, part.scaling)

    def layer(block: Any) -> Layer:
        decodes = hasattr(block, "encoder_attn")
        return Layer(
            attention(block.self_attn_layer_norm, block.self_attn),
            attention(block.encoder_attn_layer_norm, block.encoder_attn) if decodes else None,
            FeedForward(block.final_layer_norm, [block.fc1], block.fc2, config.activation_function),
        )

    pegasus = config.model_type == "pegasus"
    return Stack(
        words=array(stack.embed_tokens.weight) * (config.d_model**0.5 if config.scale_embedding else 1),
        layers=[layer(block) for block in stack.layers],
        norm=stack.layer_norm if pegasus else stack.layernorm_embedding,
        norm_first=pegasus,
        positions=config.max_position_embeddings,
        by_position=array(stack.embed_positions.weight)[-config.max_position_embeddings :],
    )


FAMILIES = {"bart": bart_stack, "pegasus": bart_stack, "t5": t5_stack}
