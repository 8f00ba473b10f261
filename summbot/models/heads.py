"""The small networks that ship with summbot, as ONNX files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from summbot.models.runtime import Floats


class Head:
    def __init__(self, path: Path) -> None:
        self.identity = hashlib.sha256(path.read_bytes()).hexdigest()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Too small to gain from threads.
        options.enable_mem_pattern = False
        self._graph = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Floats:
        output: Floats = self._graph.run(None, inputs)[0]
        return output
