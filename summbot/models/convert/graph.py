"""Build an int8 ONNX graph from a transformer's torch modules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from summbot.models.runtime import Floats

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


class Graph:
    """Each method adds nodes and returns the names of their results."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="summbot")

    def input(self, name: str, *, integers: bool = False) -> str:
        element = TensorProto.INT64 if integers else TensorProto.FLOAT
        self._graph.input.append(helper.make_tensor_value_info(name, element, None))
        return name

    def output(self, *names: str, integers: bool = False) -> None:
        element = TensorProto.INT64 if integers else TensorProto.FLOAT
        self._graph.output.extend(helper.make_tensor_value_info(n, element, None) for n in names)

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

    def project(self, states: str, *linears: Any) -> list[str]:
        """Apply linear layers to one input, in int8.

        Each token is scaled by its own peak. ONNX Runtime's dynamic quantisation shares one scale
        across the batch, which is less exact and makes a text's result depend on its neighbours.
        """
        weights = [array(linear.weight) for linear in linears]
        balance = _balance(array(linears[0].input_peaks), weights)
        states = self.op("Mul", states, 1 / balance)
        peak = self.op("ReduceMax", self.op("Abs", states), axes=[-1])
        step, zero = np.float32(1 / 127), np.uint8(128)
        quantized = self.op("QuantizeLinear", self.op("Div", states, peak), step, zero)
        results = []
        for linear, weight in zip(linears, weights, strict=True):
            values, scales = _quantize_rows(weight * balance)
            product = self.op("MatMulIntegerToFloat", quantized, values.T, step, scales, zero, domain=_FUSED)
            result = self.op("Mul", product, peak)
            if linear.bias is not None:
                result = self.op("Add", result, array(linear.bias))
            results.append(result)
        return results

    def linear(self, states: str, linear: Any) -> str:
        return self.project(states, linear)[0]

    def norm(self, states: str, norm: Any) -> str:
        weight = array(norm.weight)
        if hasattr(norm, "variance_epsilon"):  # T5 scales without centring
            epsilon = norm.variance_epsilon
            return self.op("SimplifiedLayerNormalization", states, weight, epsilon=epsilon)
        return self.op("LayerNormalization", states, weight, array(norm.bias), epsilon=norm.eps)

    def activate(self, states: str, function: str) -> str:
        if function not in _ACTIVATIONS:
            raise ValueError(f"its activation function, {function}, is not supported")
        operator, domain = _ACTIVATIONS[function]
        return self.op(operator, states, domain=domain)

    def attend(
        self, qkv: Sequence[str], bias: str, heads: int, scale: float, past: Sequence[str] = ()
    ) -> list[str]:
        """The attention's result, then the past keys and values with the new ones added."""
        inputs = [*qkv, "", "", bias, *past]
        attributes = {"num_heads": heads, "scale": scale, "domain": _FUSED}
        return self.node("MultiHeadAttention", *inputs, results=1 + len(past), **attributes)

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=9)
        # Weights in a file of their own are mapped into memory instead of parsed.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")
