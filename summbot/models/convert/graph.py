"""Build an int8 ONNX graph from a transformer's torch modules."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from summbot.models.runtime import Floats

ZERO = np.uint8(128)  # The byte that stands for a quantised activation of zero.

_FUSED = "com.microsoft"
_ACTIVATIONS = {
    "gelu": ("Gelu", _FUSED),
    "gelu_new": ("FastGelu", _FUSED),
    "gelu_pytorch_tanh": ("FastGelu", _FUSED),
    "relu": ("Relu", ""),
}


def array(parameter: Any) -> Floats:
    return np.asarray(parameter.detach().numpy(), np.float32)


def _quantize_rows(matrix: Floats) -> tuple[Any, Floats]:
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


def _balance(input_peaks: Floats, weights: Sequence[Floats]) -> Floats:
    """Factors that move part of each loud input channel's range into the weights (SmoothQuant)."""
    weight_peaks = np.max([np.abs(weight).max(axis=0) for weight in weights], axis=0)
    # A channel that was quiet in the samples may not be quiet in use, so it counts as average.
    inputs, columns = (np.maximum(peaks / peaks.mean(), 1) for peaks in (input_peaks, weight_peaks))
    return np.asarray(np.sqrt(inputs / columns), np.float32)


def joined(*linears: Any) -> Any:
    """One layer that gives the results of these, which share an input, side by side."""
    return SimpleNamespace(
        weight=torch.cat([linear.weight for linear in linears]),
        bias=None if linears[0].bias is None else torch.cat([linear.bias for linear in linears]),
        input_peaks=linears[0].input_peaks,
    )


def _declared(name: str, element: type) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(element)), None)


class Graph:
    """Each method adds nodes and returns the names of their results."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="summbot")
        self._zeros: dict[str, str] = {}

    def input(self, name: str, element: type = np.float32, *, integers: bool = False) -> str:
        self._graph.input.append(_declared(name, np.int64 if integers else element))
        return name

    def output(self, *names: str, element: type = np.float32) -> None:
        self._graph.output.extend(_declared(name, element) for name in names)

    def node(self, operator: str, *inputs: Any, results: int, **attributes: Any) -> list[str]:
        """An input is a result's name, an empty string to leave it out, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{operator}_{len(self._graph.node)}_{index}" for index in range(results)]
        self._graph.node.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.node(operator, *inputs, results=1, **attributes)[0]

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def embed(self, table: Floats, tokens: str) -> str:
        values, scales = _quantize_rows(table)
        rows = self.op("Cast", self.op("Gather", values, tokens), to=TensorProto.FLOAT)
        return self.op("Mul", rows, self.op("Gather", scales[:, None], tokens))

    def quantize(self, states: str, width: int, *, rows: str) -> tuple[str, str]:
        """Bytes, and for each row what a step of one is worth. Equal `rows` promise an equal shape of rows.

        ONNX Runtime's dynamic quantisation shares one scale across the batch, which is less exact
        and makes a text's result depend on its neighbours.
        """
        steps = self.op("Mul", self.op("ReduceMax", self.op("Abs", states), [-1]), np.float32(1 / 127))
        if rows not in self._zeros:
            self._zeros[rows] = self.op("Expand", ZERO, self.op("Shape", steps))
        return self.op("QuantizeLinear", states, steps, self._zeros[rows], axis=-1, block_size=width), steps

    def multiply(self, *inputs: Any) -> str:
        """Takes two matrices of bytes, then the steps of each, then the zero of each."""
        return self.op("MatMulIntegerToFloat", *inputs, domain=_FUSED)

    def project(self, states: str, *linears: Any, norm: Any = None) -> list[str]:
        """Apply linear layers to all the tokens, in int8, after the norm if there is one."""
        weights = [array(linear.weight) for linear in linears]
        balance = _balance(array(linears[0].input_peaks), weights)
        factors = np.reciprocal(balance)
        states = self.norm(states, norm, factors) if norm else self.op("Mul", states, factors)
        quantized, steps = self.quantize(states, len(balance), rows="tokens")
        results = []
        for linear, weight in zip(linears, weights, strict=True):
            values, scales = _quantize_rows(weight * balance)
            result = self.multiply(quantized, values.T, steps, scales, ZERO)
            if linear.bias is not None:
                result = self.op("Add", result, array(linear.bias))
            results.append(result)
        return results

    def linear(self, states: str, linear: Any) -> str:
        return self.project(states, linear)[0]

    def norm(self, states: str, norm: Any, factors: Floats | int = 1) -> str:
        weight = array(norm.weight) * factors
        if hasattr(norm, "variance_epsilon"):  # T5 scales without centring
            epsilon = norm.variance_epsilon
            return self.op("SimplifiedLayerNormalization", states, weight, epsilon=epsilon)
        return self.op("LayerNormalization", states, weight, array(norm.bias) * factors, epsilon=norm.eps)

    def activate(self, states: str, function: str) -> str:
        if function not in _ACTIVATIONS:
            raise ValueError(f"its activation function, {function}, is not supported")
        operator, domain = _ACTIVATIONS[function]
        return self.op(operator, states, domain=domain)

    def attend(
        self, qkv: Sequence[str], bias: str, heads: int, scale: float, past: Sequence[str] = ()
    ) -> list[str]:
        """The attention's result, then the past keys and values with the new ones added.

        With a past, `qkv` is one joined result. The past is the keys, the values, each row's last slot
        after this step, the number of slots, and how many tokens each row adds.
        """
        attributes = {"num_heads": heads, "scale": scale, "domain": _FUSED}
        if not past:
            return self.node("MultiHeadAttention", *qkv, "", "", bias, results=1, **attributes)
        *kept, added = past
        inputs = [*qkv, "", "", *kept, "", "", "", bias, "", "", "", "", "", added]
        # This operator can add to the past in place.
        return self.node("GroupQueryAttention", *inputs, results=3, kv_num_heads=heads, **attributes)

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10)
        # Weights in a file of their own are mapped into memory instead of parsed.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")
